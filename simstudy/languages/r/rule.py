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
            one
            for one in self.statements
            if one.binds == function or not self._is_plain(one) or _is_called_unnamed(one.binds)
        }
        return self._reach(counted, strings)

    def _reach(self, start: Iterable[Statement], strings: set[str]) -> set[Statement]:
        counted = set(start)
        while not any(statement.reaches_by_name for statement in counted):
            names = set[str]().union(*(statement.names for statement in counted))
            words = _words_in(strings.union(*(statement.strings for statement in counted)))
            found = {
                one
                for one in self.statements
                if one not in counted and (one.binds in names or _may_be_made_of(one.binds, words))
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
        """Outline a step, given the file that each `source` statement loads.

        Each file has a process of its own, so what it does on loading reaches no other file's step.
        """
        files = {one: file for file, statements in self._files.items() for one in statements}
        named = [one for one in self.statements if one.binds == function]
        is_whole = any(one.alters_the_process or one.reaches_by_name for one in counted)
        if is_whole or len(named) != 1:
            return Outline()
        own = named[0]
        is_named = own.is_recursive or _is_called_unnamed(function)
        is_named |= own in self._reach(counted - {own}, strings | own.strings)
        digests = {one: one.digest for one in counted}
        digests[own] = own.digest if is_named or not self._is_plain(own) else own.value_digest
        # Only a global that was computed on loading can be an object that changes in place.
        computed = {one for one in counted if one.binds and not self._is_plain(one)}
        unnamed = {one for one in counted if one.binds and _is_called_unnamed(one.binds)}
        state = computed if computed & self._reach({own, *unnamed}, strings) else set()
        return Outline(
            function=f"{files[own]}:{function}",
            function_digest=digests[own],
            wiring=self._wiring(digests, sourced),
            passed_on={files[one] for one in sourced},
            state={f"{files[one]} {one.digest}": one.digest for one in state},
        )

    def _wiring(self, digests: dict[Statement, str], sourced: Mapping[Statement, str]) -> str:
        """Digest the counted statements as if they stood in one file, or give "" if they cannot."""
        names = [one.binds for one in digests if one.binds]
        running = {one for one in digests if not self._is_plain(one)}
        calls = {name for one in running for name in one.calls}
        may_draw = not calls <= _DRAWS_NOTHING - self._own
        knows_place = any((one.names | one.strings) & _KNOWS_ITS_PLACE for one in digests)
        if may_draw or knows_place or len(set(names)) < len(names):
            return ""
        waiting = dict(self._files)

        def in_order(file: str) -> Iterator[Statement]:
            for one in waiting.pop(file, []):
                yield from in_order(sourced[one]) if one in sourced else [one]

        # A definition's place matters only if something that runs on loading uses it.
        placed = self._reach(running - sourced.keys(), set())
        wiring: list[object] = [sorted(digests[one] for one in digests.keys() - sourced.keys())]
        for file in self._files:
            if run := [digests[one] for one in in_order(file) if one in placed]:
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
