"""This module reads a YAML file as plain Python values, with the line that each came from."""

import itertools
import re
import unicodedata
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from simstudy.config.document import MAX_DEPTH, MAX_VALUES, Document, Place, Problem, commas_between
from simstudy.config.keys import NUMERAL
from simstudy.core.errors import InputError

MAX_BYTES = 1_000_000
_ODD_SPACE = re.compile(r"(?:^ *|^ *-|[:,])([\xa0\u2000-\u200b\u202f\u3000])")  # as a separator
_TAG = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> tuple[Document, list[Problem]]:
    """Read a file into a document, and list the mistakes that did not stop the reading."""
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the config: {error.strerror}") from None
    if len(source) > MAX_BYTES:
        raise InputError(f"{path}: a config may have at most {MAX_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            root = yaml.compose(source)
            if root is None:
                raise InputError(f"{path}:1: the file is empty. `simstudy new NAME` writes a study")
            read = _Converter(path, yaml)
            content = read.convert(root, ())
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        _refuse_odd_spaces(path, source.decode(errors="replace").split("\n")[: mark.line + 1], 1)
        raise InputError(_syntax_message(path, error)) from None
    except ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: {error.reason}. Save the file as UTF-8 text") from None
    except (YAMLError, AssertionError) as error:
        raise InputError(f"{path}:1: this is not valid YAML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: values are nested more than {MAX_DEPTH} deep") from None
    unquoted = frozenset(read.unquoted)
    return Document(path, content, read.lines, unquoted, read.numerals, read.phrases), read.problems


def _refuse_odd_spaces(path: Path, lines: list[str], first: int) -> None:
    """Refuse Unicode spaces, such as the no-break space, which YAML takes for letters.

    They come with text that is copied from a web page or a PDF.
    """
    for number, line in enumerate(lines, first):
        if found := _ODD_SPACE.search(line):
            name = unicodedata.name(found[1]).lower()
            raise InputError(f"{path}:{number}: this line has a {name}. Type an ordinary space")


def _syntax_message(path: Path, error: MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    message = f"{path}:{mark.line + 1}: this is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    if "'\\t'" in str(error.problem):
        message += ". Use spaces, not tabs"
    elif "'`'" in str(error.problem):
        message += ". Remove the backticks that came with text copied from Markdown"
    elif "mapping values are not allowed" in str(error.problem):
        message += ". Check the indentation, and quote text that has a colon"
    return message


@dataclass
class _Converter:
    """This turns YAML nodes into plain values, and records where and how each was typed."""

    path: Path
    yaml: YAML
    lines: dict[Place, int] = field(default_factory=dict)
    unquoted: set[Place] = field(default_factory=set)
    numerals: dict[Place, str] = field(default_factory=dict)
    phrases: dict[Place, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    values_seen: int = 0

    def refuse(self, node: Node, message: str) -> InputError:
        return InputError(f"{self.path}:{node.start_mark.line + 1}: {message}")

    def convert(self, node: Node, place: Place) -> Any:
        self.values_seen += 1
        if self.values_seen > MAX_VALUES:
            raise self.refuse(
                node, f"with its aliases expanded, the config has more than {MAX_VALUES:,} values"
            )
        if len(place) > MAX_DEPTH:
            raise self.refuse(node, f"values are nested more than {MAX_DEPTH} deep")
        self.lines.setdefault(place, node.start_mark.line + 1)
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and kind == "map":
            return self.mapping(node, place)
        if isinstance(node, SequenceNode) and kind == "seq":
            return self.sequence(node, place)
        if isinstance(node, ScalarNode) and kind in ("str", "timestamp", "value", "merge"):
            if not node.style:
                _refuse_odd_spaces(self.path, [node.value[:1]], node.start_mark.line + 1)
                self.unquoted.add(place)
            return str(node.value)
        if isinstance(node, ScalarNode) and kind in ("int", "float", "bool", "null"):
            if kind == "float":
                self.numerals.setdefault(place, node.value)
            return self.scalar(node)
        raise self.refuse(node, f'the tag "{node.tag}" is not supported. Write a plain value')

    def scalar(self, node: ScalarNode) -> Any:
        try:
            value = self.yaml.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError):
            raise self.refuse(node, f'cannot read the value "{node.value[:40]}"') from None
        # 1e3 is how statisticians write a count.
        is_count = isinstance(value, float) and "e" in node.value.lower() and value.is_integer()
        return int(value) if is_count and abs(value) < 2**53 else value

    def sequence(self, node: SequenceNode, place: Place) -> list[Any]:
        for left, right in itertools.pairwise(node.value):
            joined = right.start_mark.index == left.end_mark.index + 1
            if joined and isinstance(right, ScalarNode) and re.fullmatch(r"0\d+", right.value):
                raise self.refuse(
                    right,
                    f'"{left.value},{right.value}" reads as two numbers. '
                    "Write thousands with no comma, and decimals with a point",
                )
        for index, item in enumerate(node.value if node.flow_style else ()):
            if isinstance(item, ScalarNode) and not item.style and " " in item.value:
                self.refuse_spaced_numbers(item)
                if len(node.value) == 1:
                    self.phrases[*place, index] = item.value
        return [self.convert(item, (*place, index)) for index, item in enumerate(node.value)]

    def refuse_spaced_numbers(self, node: ScalarNode) -> None:
        """Refuse [10 30], which YAML reads as one text. Words, as in [model 1], may be meant so."""
        if all(NUMERAL.fullmatch(word) or word in ("true", "false") for word in node.value.split()):
            cure = f"{commas_between(node.value)}. If it is one text, put it in quotes"
            raise self.refuse(node, f'"{node.value}" reads as one text. {cure}')

    def mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        merged: list[Node] = []
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise self.refuse(key, "a key must be a name, not a list or a mapping")
            if not key.style:  # it has no quotes
                _refuse_odd_spaces(self.path, [key.value], line)
            if str(key.tag) == _TAG + "merge":
                merged += value.value if isinstance(value, SequenceNode) else [value]
            elif key.value in values:
                first = self.lines[*place, key.value]
                message = f'duplicate key "{key.value}", first given on line {first}'
                again = (*place, f"{key.value} on line {line}")
                self.lines[again] = line
                self.problems.append(Problem(again, message))
            else:
                self.lines.setdefault((*place, key.value), line)
                values[key.value] = self.convert(value, (*place, key.value))
        for source in merged:
            if not isinstance(source, MappingNode):
                raise self.refuse(source, '"<<" can merge only a mapping')
            values = self.convert(source, place) | values
        return values
