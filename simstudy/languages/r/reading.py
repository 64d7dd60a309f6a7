"""Parse R's binary serialisation, version 2, as "R Internals" describes it.

Each object is an integer of flags, whose lowest byte is its `Type`, then its content, then any
attributes. So `c(a = 1.5)` is: real with attributes, the length 1, 1.5, and a chain with the names.
Symbols and environments are numbered as they come, and a later mention gives only that number.
Code and environments mean nothing to Python, and are read only to find where they end.
"""

import struct
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

NA_INTEGER = -(2**31)
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, IN_LATIN1, IN_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 14, 1 << 15
_TYPE_BITS = 0xFF


class Type:
    """Names the codes that R's serialisation gives to kinds of object. An enum would be slow."""

    symbol = 1
    pairs = 2
    environment = 4
    text = 9
    logical = 10
    integer = 13
    real = 14
    complex = 15
    strings = 16
    list = 19
    expression = 20
    bytecode = 21
    pointer = 22
    weak = 23
    raw = 24
    persistent = 247  # a name, for which `unserialize` asks its `refhook`
    global_environment = 253
    null = 254
    reference = 255


_DTYPES: dict[int, str] = {
    Type.logical: "i4",
    Type.integer: "i4",
    Type.real: "f8",
    Type.complex: "c16",
}
_LINKED = (2, 3, 5, 6, 17)  # pairs, closures, promises, calls and dots
_PRIMITIVES = (7, 8)  # R's built-in functions
_NAMED_ENVIRONMENTS = (247, 248, 249)  # persistent names, packages and namespaces
# Within bytecode, a cell of a chain is bare or has attributes, and may be defined for a repeat.
_CODE_CELLS, _CODE_WITH_ATTRIBUTES, _CODE_DEFINED, _CODE_REPEATED = (2, 6), (239, 240), 244, 243
_integer = struct.Struct("i").unpack_from


@dataclass(slots=True)
class Node:
    """Holds one parsed R object. Code and environments have no `content`."""

    kind: int
    content: Any
    attributes: dict[str, "Node"]

    def attribute(self, name: str) -> Any:
        return self.attributes[name].content if name in self.attributes else None


def parsed(data: bytes) -> Node:
    return _Reader(data).item()


def without_floats(data: bytes) -> tuple[bytearray, list[Any]]:
    """Split a serialised value into its bytes with the doubles zeroed, and those doubles."""
    reader, rest = _Reader(data), bytearray(data)
    reader.item()
    for start, values in reader.reals:
        rest[start : start + values.nbytes] = bytes(values.nbytes)
    return rest, [values for _, values in reader.reals]


def rehomed(data: bytes, name: str) -> bytes | None:
    """Replace each reference to the global environment by `name`, or return None if none occurs.

    Another R process can then resolve the name to its copy of those globals.
    """
    if struct.pack("i", Type.global_environment) not in data:
        return None
    reader, encoded = _Reader(data), name.encode()
    reader.item()
    stand_in = struct.pack("5i", Type.persistent, 0, 1, Type.text | IN_UTF8, len(encoded)) + encoded
    # Each stand-in takes a number among the references, which moves the later ones up.
    before = [count for _, _, count in reader.globals]
    edits = [(start, end, stand_in) for start, end, _ in reader.globals]
    for start, end, number in reader.mentions:
        edits.append(
            (start, end, struct.pack("2i", Type.reference, number + bisect_left(before, number)))
        )
    parts, at = [], 0
    for start, end, replacement in sorted(edits):
        parts += [data[at:start], replacement]
        at = end
    return b"".join([*parts, data[at:]]) if before else None


class _Reader:
    """Parses a serialised value, and notes where its doubles and references lie."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 14  # past the header
        self._references: list[Node] = []
        # Where each starts and ends, with the count of references before it, or with its number.
        self.globals: list[tuple[int, int, int]] = []
        self.mentions: list[tuple[int, int, int]] = []
        self.reals: list[tuple[int, Any]] = []  # each vector of doubles, after where it starts

    def item(self) -> Node:
        flags = self._integer()
        kind = flags & _TYPE_BITS
        node = Node(kind, None, {})
        if kind in _DTYPES:
            node.content = np.frombuffer(self._data, _DTYPES[kind], self._integer(), self._at)
            if kind == Type.real:
                self.reals.append((self._at, node.content))
            self._at += node.content.nbytes
        elif kind == Type.strings:
            node.content = [self._text(self._integer()) for _ in range(self._integer())]
        elif kind in (Type.list, Type.expression):
            node.content = [self.item() for _ in range(self._integer())]
        elif kind == Type.raw:
            node.content = self._bytes(self._integer())
        elif kind == Type.symbol:
            node.content = self._text(self._integer())
            self._references.append(node)
        elif kind == Type.reference:
            start = self._at - 4
            number = flags >> 8 or self._integer()  # which follows, if the flags have no room
            self.mentions.append((start, self._at, number))
            return self._references[number - 1]
        elif kind == Type.global_environment:
            self.globals.append((self._at - 4, self._at, len(self._references)))
        elif kind in _LINKED:
            return Node(kind, None, self._linked(flags))
        else:
            self._skip(node)
        if flags & HAS_ATTRIBUTES:
            node.attributes = self.item().attributes
        return node

    def _integer(self) -> int:
        value: int = _integer(self._data, self._at)[0]
        self._at += 4
        return value

    def _bytes(self, size: int) -> bytes:
        self._at += size
        return self._data[self._at - size : self._at]

    def _text(self, flags: int) -> str | None:
        if (size := self._integer()) < 0:
            return None
        return self._bytes(size).decode("latin-1" if flags & IN_LATIN1 else "utf-8", "replace")

    def _linked(self, flags: int) -> dict[str, Node]:
        """The tagged items of a chain, which is how attributes are kept."""
        tagged = {}
        while flags & _TYPE_BITS in _LINKED:
            if flags & HAS_ATTRIBUTES:
                self.item()
            tag = self.item().content if flags & HAS_TAG else None
            tagged[str(tag)] = self.item()
            flags = self._integer()
        if flags != Type.null:  # which ends nearly every chain
            self._at -= 4
            self.item()
        return tagged

    def _skip(self, node: Node) -> None:
        kind = node.kind
        if kind in (Type.environment, Type.pointer, Type.weak, *_NAMED_ENVIRONMENTS):
            self._references.append(node)
        if kind == Type.environment:
            self._integer()  # whether it is locked
            self._items(4)  # its parent, its variables as a chain and as a table, its attributes
        elif kind == Type.pointer:
            self._items(2)  # what it protects, and its tag
        elif kind in _NAMED_ENVIRONMENTS:
            self._integer()
            for _ in range(self._integer()):
                self._text(self._integer())
        elif kind in _PRIMITIVES:
            self._bytes(self._integer())
        elif kind == Type.bytecode:
            self._integer()
            self._skip_bytecode()

    def _items(self, count: int) -> None:
        for _ in range(count):
            self.item()

    def _skip_bytecode(self) -> None:
        self.item()  # its instructions
        for _ in range(self._integer()):  # its constants
            if (kind := self._integer()) == Type.bytecode:
                self._skip_bytecode()
            else:
                self._skip_constant(kind)

    def _skip_constant(self, kind: int) -> None:
        while kind in (*_CODE_CELLS, *_CODE_WITH_ATTRIBUTES, _CODE_DEFINED):
            if kind == _CODE_DEFINED:
                self._integer()
                kind = self._integer()
            self._items(2 if kind in _CODE_WITH_ATTRIBUTES else 1)  # any attributes, and the tag
            self._skip_constant(self._integer())  # the cell's value
            kind = self._integer()  # of the next cell
        if kind == _CODE_REPEATED:
            self._integer()
        else:
            self.item()
