"""Which of a study's statements a step depends on, so that an edit elsewhere recomputes nothing.

It errs towards more: where reach cannot be told, it takes everything.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from simstudy.engine.staleness.statements import Dotted, Import, Statement
from simstudy.store.files import digest

# Given the importing file, a level and a dotted module: its file, and if it may be a library.
Resolve = Callable[[str, int, str], tuple[str | None, bool]]

_MOST_HOPS = 20  # of a name from one file to another


@dataclass(frozen=True)
class Reach:
    parts: dict[str, str]  # a digest for each definition, and for the rest of each file
    imports: set[str]
    strings: set[str]
    keeping: dict[str, list[range]]  # by file, the lines of what may keep data that it reads


class Program:
    """The files that one module imports, as a graph of their statements."""

    def __init__(self, files: Mapping[str, list[Statement]], resolve: Resolve) -> None:
        self._files, self._resolve = files, cache(resolve)
        self._file_of = {one: name for name, statements in files.items() for one in statements}
        self._binding: dict[tuple[str, str], list[Statement]] = defaultdict(list)
        for statement, name in self._file_of.items():
            for bound in {*statement.binds, *(i.name for i in statement.imports if i.name == "*")}:
                self._binding[name, bound].append(statement)
        self._needs = {one: self._named(one, one.uses) for one in self._file_of}
        rebound = {(self._file_of[one], name) for one in self._file_of for name in one.rebinds}
        self._mutable = {one for one in self._file_of if one.kind == "other"}
        self._mutable |= {one for key in rebound for one in self._binding[key]}
        self._for_all = {one for one in self._file_of if self._acts_on_all(one)}
        self._touches = {one: self._touched(one) for one in self._file_of}

    def reach(self, file: str | None, function: str) -> Reach:
        start = self._lookup(file, (function,)) if file else set()
        reached = self._closure(start | self._for_all)
        while (
            more := {one for one, touched in self._touches.items() if touched & reached} - reached
        ):
            reached = self._closure(reached | more)
        if not start or any(statement.is_dynamic for statement in reached):
            reached = set(self._file_of)
        ordered = [statement for statement in self._file_of if statement in reached]
        keeping = defaultdict(list)
        for one in ordered:
            if (
                one.kind != "function"
                or one.is_decorated
                or one.rebinds
                or self._needs[one] & self._mutable
            ):
                keeping[self._file_of[one]].append(one.lines)
        strings = {text for statement in ordered for text in statement.strings}
        return Reach(self._parts(ordered), self._libraries(ordered), strings, dict(keeping))

    def _parts(self, ordered: list[Statement]) -> dict[str, str]:
        """Order counts only among statements that can change what another one sees."""
        parts: dict[str, list[str]] = defaultdict(list)
        for one in ordered:
            file = self._file_of[one]
            own = parts[f"{file}:{one.binds[0]}" if one.binds else file]
            if one.kind != "import" or one.digest not in own:
                own.append(one.digest)
        in_flux = any(self._touches[one] or one in self._for_all for one in ordered) or any(
            len(digests) > 1 for digests in parts.values()
        )
        for one in ordered if in_flux else ():
            if one.kind != "import" and (one.kind != "function" or one.called or one.is_decorated):
                parts[self._file_of[one]].append(one.digest if not one.binds else one.binds[0])
        return {name: digest(" ".join(digests).encode()) for name, digests in parts.items()}

    def _libraries(self, ordered: list[Statement]) -> set[str]:
        return {
            one.whole_path or f"{one.module}.{one.attribute}"
            for statement in ordered
            for one in statement.imports
            if self._resolve(self._file_of[statement], one.level, one.module)[1]
        }

    def _closure(self, start: Iterable[Statement]) -> set[Statement]:
        found, waiting = set[Statement](), list(start)
        while waiting:
            if (statement := waiting.pop()) not in found:
                found.add(statement)
                waiting += self._needs[statement]
        return found

    def _named(self, statement: Statement, names: Iterable[Dotted]) -> set[Statement]:
        file, found = self._file_of[statement], set()
        for name in names:
            found |= self._lookup(file, name)
            for one in statement.imports:  # inside a function
                if one.name == name[0]:
                    found |= self._through(file, one, name[1:], 0)
        return found

    def _lookup(self, file: str, name: Dotted, hops: int = 0) -> set[Statement]:
        found = set()
        for statement in self._binding[file, name[0]] + self._binding[file, "*"]:
            found.add(statement)
            for one in statement.imports if hops < _MOST_HOPS else ():
                if one.name == "*":
                    found |= self._through(
                        file, one._replace(attribute=name[0]), name[1:], hops + 1
                    )
                elif one.name == name[0]:
                    found |= self._through(file, one, name[1:], hops + 1)
        return found

    def _through(self, file: str, one: Import, attributes: Dotted, hops: int) -> set[Statement]:
        """What an imported name with those attributes stands for, in the local files."""
        module, rest, found = (
            one.module,
            (*filter(None, [one.attribute]), *attributes),
            set[Statement](),
        )
        while True:
            local = self._resolve(file, one.level, module)[0]
            if not rest or rest[0] == "__dict__":  # the module itself is passed around
                return set(self._file_of) if local in self._files else found
            if local in self._files:
                found |= self._lookup(str(local), rest, hops)
            module, rest = f"{module}.{rest[0]}".lstrip("."), rest[1:]

    def _acts_on_all(self, statement: Statement) -> bool:
        """Like `np.seterr(...)` or `configure()`, and unlike `TABLE[key] = value`."""
        for name in statement.altered:
            binders = self._named(statement, [name])
            local = [one for one in binders if one.kind != "import"]
            if not local or (not statement.binds and all(one.kind == "function" for one in local)):
                return True
        return False

    def _touched(self, statement: Statement) -> set[Statement]:
        """The definitions whose values importing `statement` may change."""
        called = self._closure(self._named(statement, statement.called))
        touched = self._closure(self._named(statement, statement.altered))
        touched = {one for one in touched if one.kind != "import"} | (called & self._mutable)
        for name in statement.called:  # as in @function.register
            if len(name) > 1:
                touched |= {
                    one
                    for one in self._binding[self._file_of[statement], name[0]]
                    if one.kind != "import"
                }
        if self._draws(statement):  # which moves the generator on for those after it
            touched |= {one for one in self._file_of if self._draws(one)}
        return touched - {statement}

    def _draws(self, statement: Statement) -> bool:
        if not statement.called or statement.kind != "other":
            return False
        if any(name[-1] in ("default_rng", "RandomState", "Random") for name in statement.called):
            return False
        return any(one.may_draw for one in self._closure([statement]))
