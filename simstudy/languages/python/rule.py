"""Decide which Python statements count for a step, so that editing one makes its rows stale.

A plain statement, such as `def clip` or `LIMIT = 3`, counts only if counted code names it. Any
other, such as `np.seterr(all="raise")`, counts for every step that loads its file.

A name occurs as a global, as an attribute of one of the user's modules, or as a word in a string,
as in the formula "clip(y) ~ x". If code can reach a definition unnamed, as by `eval`, all counts.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Protocol

from simstudy.languages.python.statements import Dotted, Import, Statement
from simstudy.languages.sources import ORDER
from simstudy.store.files import digest

_WORD = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_MOST_HOPS = 20  # of a name from one file to another, which ends a circle of imports
# Stands among the statements for a module that is handed on whole, as to `getattr`.
ANY_NAME = Statement("", [], [], reaches_by_name=True)


class Files(Protocol):
    """Gives the rule the user's own files. `file` is the one that holds the import."""

    def statements(self, file: str) -> list[Statement]: ...
    def loaded_by(self, file: str, imported: Import) -> list[str]: ...
    def file_of(self, file: str, level: int, module: str) -> str | None: ...


def names_in(strings: Iterable[str]) -> set[Dotted]:
    """Find the dotted names in some strings, and each attribute in them on its own."""
    words = {tuple(word.split(".")) for text in strings for word in _WORD.findall(text)}
    return words | {(part,) for word in words for part in word[1:]}


def _annotations_in_reach(statements: list[Statement], counted: set[Statement]) -> set[Statement]:
    """Find the annotations that the counted code may read, or may let a library read."""
    functions = {name for statement in counted for name in statement.binds}
    if not any(statement.reads_annotations for statement in counted):
        functions &= {name for statement in counted for name in statement.hands_on}
    return {statement for statement in statements if statement.annotates in functions}


class Rule:
    """Follows names from a step's function to every statement that it may depend on."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._file_of: dict[Statement, str] = {}
        self._bindings, self.named_by = cache(self._find_bindings), cache(self._find_named)

    def apply(
        self, start: list[str], function: str, strings: set[str]
    ) -> tuple[list[str], dict[Statement, str]]:
        """Find the files that a step loads, and the statements that count, each with its file.

        Importing the step runs the files in `start`, and its arguments hold `strings`.
        """
        counted = self.lookup(start[-1], (function,)) or {ANY_NAME}
        while True:  # what counts may name more, and import more files
            loaded: list[str] = []
            in_order = list(self._run(start, counted, loaded))
            if any(statement.may_use_any_name for statement in counted):
                found = set(in_order)
            else:
                found = {statement for statement in in_order if not self.is_plain(statement)}
                found = found.union(*map(self.named_by, counted))
                found |= _annotations_in_reach(in_order, counted)
                for name in names_in(strings.union(*(statement.strings for statement in counted))):
                    found = found.union(*(self.lookup(file, name) for file in loaded))
            if found <= counted:
                kept = [statement for statement in in_order if statement in counted]
                return loaded, {statement: self._file_of[statement] for statement in kept}
            counted = counted | found

    def parts(self, counted: dict[Statement, str]) -> dict[str, str]:
        """Digest each name and the rest of each file separately, so that a change can be named."""
        parts: dict[str, list[str]] = defaultdict(list)
        for statement, file in counted.items():
            defined = statement.binds[0] if statement.binds else statement.annotates
            name = f"{file}:{defined}" if defined else file
            if statement.is_import and parts[name][-1:] == [statement.digest]:
                continue  # `import a.b` and `import a.c` bind the same module
            parts[name].append(statement.digest)
            if self.has_a_place(statement, file):
                parts[ORDER].append(name)
        return {name: digest(" ".join(digests).encode()) for name, digests in parts.items()}

    def _run(
        self, files: list[str], counted: set[Statement], loaded: list[str]
    ) -> Iterator[Statement]:
        """The statements of those files and of what they load, in the order of running."""
        for file in files:
            if file in loaded:
                continue
            loaded.append(file)
            self._bindings(file)  # which also fills in `_file_of`
            for statement in self._files.statements(file):
                if statement.is_import or statement in counted:
                    for imported in statement.imports:
                        yield from self._run(self._files.loaded_by(file, imported), counted, loaded)
                yield statement

    def is_plain(self, statement: Statement) -> bool:
        names = statement.plain_unless_own
        return names is not None and self.are_libraries(self._file_of[statement], names)

    def are_libraries(self, file: str, names: set[str]) -> bool:
        """Whether none of those globals of a file is the user's own."""
        binders = (binder for name in names for binder in self._binders(file, name))
        return all(binder.is_import and not self.is_own_import(binder) for binder in binders)

    def is_own_import(self, statement: Statement) -> bool:
        return statement.is_import and bool(
            self._files.loaded_by(self._file_of[statement], statement.imports[0])
        )

    def has_a_place(self, statement: Statement, file: str) -> bool:
        """Whether moving the statement could change what another one sees."""
        if statement.reads_on_import or not self.is_plain(statement):
            return True
        binders = [binder for name in statement.binds for binder in self._binders(file, name)]
        return any(binder.digest != statement.digest for binder in binders)

    def _find_bindings(self, file: str) -> dict[str, list[Statement]]:
        bindings = defaultdict(list)
        for statement in self._files.statements(file):
            self._file_of[statement] = file
            for name in statement.binds:
                bindings[name].append(statement)
        return dict(bindings)

    def _binders(self, file: str, name: str) -> list[Statement]:
        bindings = self._bindings(file)
        return bindings.get(name, []) + bindings.get("*", [])

    def _find_named(self, statement: Statement) -> set[Statement]:
        return set[Statement]().union(*(found for _, found in self.meanings(statement, set())))

    def meanings(
        self, statement: Statement, words: set[Dotted]
    ) -> Iterator[tuple[Dotted, set[Statement]]]:
        """Yield the statement's names and some other `words`, each with what it stands for."""
        file, names = self._file_of[statement], statement.uses | names_in(statement.strings)
        if statement.annotates:
            names.add((statement.annotates,))
        for name in sorted(names | words):
            imported = self._imported(file, statement, name, hops=0) if name in names else set()
            yield name, self.lookup(file, name) | imported

    def lookup(self, file: str, name: Dotted, hops: int = 0) -> set[Statement]:
        """The statements that give a global of `file` its value, also in other files."""
        binders = self._binders(file, name[0])
        if hops > _MOST_HOPS:
            return set(binders)
        elsewhere = (self._imported(file, binder, name, hops + 1) for binder in binders)
        return set(binders).union(*elsewhere)

    def _imported(self, file: str, statement: Statement, name: Dotted, hops: int) -> set[Statement]:
        """The definitions in other files that `name` stands for, by the statement's imports."""
        found = set()
        for imported in statement.imports:
            if imported.name == "*":
                for attributes in (name, ("__all__",)):
                    found |= self._attribute(file, imported, attributes, hops)
            elif imported.name == name[0]:
                attributes = (imported.attribute, *name[1:]) if imported.attribute else name[1:]
                found |= self._attribute(file, imported, attributes, hops)
        return found

    def _attribute(self, file: str, imported: Import, rest: Dotted, hops: int) -> set[Statement]:
        """Each attribute in turn may be a definition in a module, or a module within it."""
        module, found = imported.module, set[Statement]()
        while True:
            module_file = self._files.file_of(file, imported.level, module)
            if not rest or rest[0] == "__dict__":
                return {ANY_NAME} if module_file else found
            if module_file:
                found |= self.lookup(module_file, rest, hops)
            module, rest = f"{module}.{rest[0]}".lstrip("."), rest[1:]
