"""Define and check the config's `numbers`: the estimates that a manuscript quotes by name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from simstudy.config.claim_keys import Claim
from simstudy.config.conclusion_checks import covers_a_cell, selection_problems
from simstudy.config.document import Problem, under
from simstudy.config.entries import Entry
from simstudy.config.entry_checks import design_of
from simstudy.config.keys import MeasureName, Model, Names
from simstudy.core.design import Design
from simstudy.core.errors import listing, suggest

_NAME = re.compile(r"[\w-]{1,100}")


class Quoted(Model):
    """A quoted number is one cell of an entry, or the range of several."""

    entry: str
    """The `name` of the entry that has the number."""
    measure: MeasureName = ""
    """The measure to quote. An entry with only one need not name it."""
    method: Names = []
    """The method to quote. Several give the range of their values."""
    at: dict[str, Any] = {}
    """The levels to quote, such as {n: 50}. Several give the range of their values."""

    def cells(self, entry: Entry) -> Claim:
        """Choose the cells as a claim with no bounds would."""
        return Claim(measure=self.measure or entry.reported[0], method=self.method, at=self.at)


def number_problems(
    numbers: Mapping[str, Quoted], entries: Sequence[Entry], design: Design
) -> Iterator[Problem]:
    named = {entry.name: entry for entry in entries if entry.name}
    for name, quoted in numbers.items():
        if not _NAME.fullmatch(name):
            yield Problem(("numbers", name), "a number's name has only letters, digits, - and _")
        yield from under(("numbers", name), _problems(quoted, named, design))


def _problems(quoted: Quoted, named: Mapping[str, Entry], design: Design) -> Iterator[Problem]:
    if not (entry := named.get(quoted.entry)):
        cure = suggest(quoted.entry, named) if named else ' Give one a "name"'
        yield Problem(("entry",), f'no entry is named "{quoted.entry}".{cure}')
        return
    if not quoted.measure and len(entry.reported) != 1:
        yield Problem((), f'say which "measure" is meant: {listing(entry.reported, most=20)}')
        return
    cells, design = quoted.cells(entry), design_of(entry, design)
    if problems := list(selection_problems(cells, entry, design)):
        yield from problems
    elif not covers_a_cell(cells, entry, design):
        yield Problem((), "the entry has no such cell")
