"""Decide which R statements a step's rows depend on.

All that the step loads counts, except plain statements (see `statements`) that nothing names.
R can call a function without naming it, and by a string, so "names" is meant widely here.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby
from pathlib import Path

from simstudy.languages.r.statements import Statement
from simstudy.languages.sources import ORDER, Outline
from simstudy.store.files import digest

_WORD = re.compile(r"[\w.]+")
_ESCAPE_OR_FORMAT = re.compile(r"\\.|%[\d.$]*[a-z]")  # as in "\n" and "%02d"
_SHORTEST_PIECE = 3  # of a name, since nearly every name contains some shorter string
# With one of these, code can learn the name of its file or of its function.
_KNOWS_ITS_PLACE = {
    *("sys.call", "sys.calls", "match.call", "sys.function", "sys.status", "conditionCall"),
    *("getSrcFilename", "getSrcDirectory", "getSrcref", "srcref", "traceback", "caller_call"),
}
# Any other call on loading may draw, and the seed then has the file's name.
_DRAWS_NOTHING = {
    *("source", "library", "require", "suppressPackageStartupMessages", "suppressMessages"),
    *("options", "c", "list", "rep", "seq", "matrix", "diag", "sqrt", "log", "exp", "qnorm"),
}


class Rule:
    """Follows names from a step's function to every statement that it may depend on."""

    def __init__(self, files: Mapping[str, list[Statement]]) -> None:
        self._files = files
        self.statements = [statement for file in files.values() for statement in file]
        self._own = {statement.binds for statement in self.statements}

    def apply(self, function: str, strings: set[str]) -> set[Statement]:
        """Find the statements that count for a step whose arguments hold `strings`."""
        if any(statement.alters_the_process for statement in self.statements):
            return set(self.statements)
        counted = {
            statement
            for statement in self.statements
            if statement.binds == function
            or not self._is_plain(statement)
            or _is_called_unnamed(statement.binds)
        }
        return self._reach(counted, strings)

    def _reach(self, start: Iterable[Statement], strings: set[str]) -> set[Statement]:
        counted = set(start)
        while not any(statement.reaches_by_name for statement in counted):
            names = set[str]().union(*(statement.names for statement in counted))
            words = _words_in(strings.union(*(statement.strings for statement in counted)))
            found = {
                statement
                for statement in self.statements
                if statement not in counted
                and (statement.binds in names or _may_be_made_of(statement.binds, words))
            }
            if not found:
                return counted
            counted |= found
        return set(self.statements)

    def parts(self, counted: set[Statement]) -> dict[str, str]:
        """Digest each name and the rest of each file separately, so that a change can be named."""
        parts: dict[str, list[str]] = defaultdict(list)
        for file, statements in self._files.items():
            for are_plain, run in groupby(filter(counted.__contains__, statements), self._is_plain):
                names = []
                for statement in run:
                    names.append(f"{file}:{statement.binds}" if statement.binds else file)
                    parts[names[-1]].append(statement.digest)
                # Plain statements may change places, so long as nothing runs between them.
                parts[ORDER] += sorted(names) if are_plain else names
        return {name: digest(repr(digests).encode()) for name, digests in parts.items()}

    def outline(
        self,
        function: str,
        counted: set[Statement],
        strings: set[str],
        sourced: Mapping[Statement, str],
    ) -> Outline:
        """Outline a step as `python/outline.py` does. `sourced` has the file of each `source`.

        Each file has a process of its own, so what it does on loading reaches no other file's step.
        """
        files = {
            statement: file for file, statements in self._files.items() for statement in statements
        }
        named = [statement for statement in self.statements if statement.binds == function]
        is_whole = any(
            statement.alters_the_process or statement.reaches_by_name for statement in counted
        )
        if is_whole or len(named) != 1:
            return Outline()
        definition = named[0]
        is_named = definition.is_recursive or _is_called_unnamed(function)
        is_named |= definition in self._reach(counted - {definition}, strings | definition.strings)
        digests = {statement: statement.digest for statement in counted}
        digests[definition] = (
            definition.digest
            if is_named or not self._is_plain(definition)
            else definition.value_digest
        )
        # Only a global that was computed on loading can be an object that changes in place.
        computed = {
            statement for statement in counted if statement.binds and not self._is_plain(statement)
        }
        unnamed = {
            statement
            for statement in counted
            if statement.binds and _is_called_unnamed(statement.binds)
        }
        state = computed if computed & self._reach({definition, *unnamed}, strings) else set()
        return Outline(
            function=f"{files[definition]}:{function}",
            function_digest=digests[definition],
            wiring=self._wiring(digests, sourced),
            passed_on={files[statement] for statement in sourced},
            state={
                f"{files[statement]} {statement.digest}": statement.digest for statement in state
            },
        )

    def _wiring(self, digests: dict[Statement, str], sourced: Mapping[Statement, str]) -> str:
        """Digest the counted statements as if they stood in one file, or give "" if they cannot."""
        names = [statement.binds for statement in digests if statement.binds]
        running = {statement for statement in digests if not self._is_plain(statement)}
        calls = {name for statement in running for name in statement.calls}
        may_draw = not calls <= _DRAWS_NOTHING - self._own
        knows_place = any(
            (statement.names | statement.strings) & _KNOWS_ITS_PLACE for statement in digests
        )
        if may_draw or knows_place or len(set(names)) < len(names):
            return ""
        waiting = dict(self._files)

        def in_order(file: str) -> Iterator[Statement]:
            for statement in waiting.pop(file, []):
                yield from in_order(sourced[statement]) if statement in sourced else [statement]

        # A definition's place matters only if something that runs on loading uses it.
        placed = self._reach(running - sourced.keys(), set())
        wiring: list[object] = [
            sorted(digests[statement] for statement in digests.keys() - sourced.keys())
        ]
        for file in self._files:
            if run := [digests[statement] for statement in in_order(file) if statement in placed]:
                wiring.append(run)
        return digest(repr(wiring).encode())

    def _is_plain(self, statement: Statement) -> bool:
        needed = statement.plain_unless_own
        return needed is not None and needed.isdisjoint(self._own)


def _is_called_unnamed(name: str) -> bool:
    """Whether it may be an S3 method, an operator or a replacement function, or masks R's own.

    Modelling functions evaluate calls, such as one to `list`, among the user's definitions.
    """
    return not name.isidentifier() or name in _names_in_r()


@cache
def _names_in_r() -> frozenset[str]:
    lines = Path(__file__).with_name("names.txt").read_text("utf-8").splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())


def _words_in(strings: Iterable[str]) -> set[str]:
    texts = [form for text in strings for form in (text, _ESCAPE_OR_FORMAT.sub(" ", text))]
    return {word.lower() for text in texts for word in _WORD.findall(text)}


def _may_be_made_of(name: str, words: set[str]) -> bool:
    """Whether code could paste the name together, as in `paste0("fit_", m)` or `paste0("f", 1)`."""
    name = name.lower()
    pieces = [word for word in words if word in name]
    if any(len(piece) >= _SHORTEST_PIECE for piece in pieces):
        return True
    covered = {at for at, letter in enumerate(name) if letter.isdigit() or letter == "_"}
    for piece in pieces:
        starts = [at for at in range(len(name)) if name.startswith(piece, at)]
        covered.update(at for start in starts for at in range(start, start + len(piece)))
    return len(covered) == len(name)
