"""This module gives an entry its view of the rows: its own columns, and the rows that count."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.analysis.cell_origins import Key, Origin, lay_out
from simstudy.analysis.screening import Absent, Cells
from simstudy.config.entries import Entry
from simstudy.config.levels import chosen
from simstudy.core.design import Condition, Design, describe, fits, level_text
from simstudy.store.simulation import Simulation


@dataclass(frozen=True)
class View(Simulation):
    """A view is the simulation as one entry sees it, in which a vector's estimand is a factor.

    Each cell has a column for each of the entry's keys, under the name `entry.column(key)`.
    """

    cells: Cells
    shown: list[str]  # the methods, less a baseline that `where` leaves out
    study: Design  # before `where`

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each condition, by its description."""
        return {describe(levels): number for number, levels in enumerate(self.conditions)}

    @cached_property
    def _numbers_in_study(self) -> dict[str, int]:
        return {describe(levels): number for number, levels in enumerate(self.study.conditions)}

    def in_study(self, levels: Condition) -> list[int]:
        """Find the study's own numbers for the conditions that have these levels."""
        wanted = {name: levels[name] for name in self.study.factors if name in levels}
        if len(wanted) == len(self.study.factors):
            number = self._numbers_in_study.get(describe(wanted))
            return [] if number is None else [number]
        return [number for number, other in enumerate(self.study.conditions) if fits(other, wanted)]

    def spanned(self, levels: Condition) -> list[int]:
        """Find the conditions behind an estimate, which are several if it lacks some factor."""
        if len(levels) == len(self.factors):
            return [self.numbers[describe(levels)]]
        return [number for number, other in enumerate(self.conditions) if fits(other, levels)]


def view_of(entry: Entry, simulation: Simulation) -> View:
    """Select the conditions, methods and columns that an entry needs.

    A method that never returns the output is left out, but one that only failed stays.
    """
    vectors = {key: simulation.vectors.get(key, {}) for key in simulation.cells}
    conditions, origins = lay_out(entry, simulation, simulation.outputs, vectors, complete=True)
    absent = _absent(entry, simulation, origins)
    origins = {
        (number, label): origin
        for (number, label), origin in origins.items()
        if (label, origin.columns.get(entry.output)) not in absent
    }
    factors = list(conditions[0]) if conditions else simulation.factors
    choice = {
        name: chosen(given, [levels[name] for levels in conditions])
        for name, given in entry.where.items()
        if name in factors
    }
    # The null condition and the reference are needed even if `where` leaves them out.
    for name, level in [*entry.conditions_needed.items(), *entry.relative_to.items()]:
        if name in choice:
            choice[name] = [*choice[name], level_text(level)]
    present = {label for _, label in origins}
    shown = [
        label for label in simulation.methods if label in present and entry.keeps({"method": label})
    ]
    needed = {*shown, entry.compared_with, level_text(entry.relative_to.get("method"))}
    kept = [number for number, levels in enumerate(conditions) if fits(levels, choice)]
    numbers = {old: new for new, old in enumerate(kept)}
    origins = {
        (numbers[number], label): origin
        for (number, label), origin in origins.items()
        if number in numbers and label in needed
    }
    stored_as = {number: origin.key[0] for (number, _), origin in origins.items()}
    data_of = []
    if simulation.data_of:
        data_of = [simulation.data_of[stored_as.get(new, 0)] for new in numbers.values()]
    return View(
        factors=factors,
        conditions=[conditions[number] for number in kept],
        methods=simulation.methods,
        outputs={label: [entry.output] for _, label in origins},
        cells=Cells(entry, simulation, origins, absent),
        vectors={},
        shown=shown,
        study=simulation,
        when=simulation.when,
        values=simulation.values,
        data_of=data_of,
    )


def _absent(entry: Entry, simulation: Simulation, origins: dict[Key, Origin]) -> Absent:
    """Find the outputs that the entry reads and that are missing from all of a method's rows.

    A score function gives None or NaN for what does not apply to a method. That is no trouble,
    unless no method has the entry's subject. A method that always failed is not known to lack any.
    """
    asked: dict[Key, set[str]] = defaultdict(set)
    for origin in origins.values():
        asked[origin.key] |= {name for name in origin.columns.values() if isinstance(name, str)}
    present, missing = Absent(), Absent()
    for (number, label), names in asked.items():
        if unseen := frozenset(name for name in names if (label, name) not in present):
            rows = simulation.cell_with((number, label), unseen)
            present |= {(label, name) for name in unseen if not np.isnan(rows.column(name)).all()}
            missing |= {(label, name) for name in unseen if rows.ok.any()}
    subjects = {origin.columns.get(entry.output) for origin in origins.values()}
    given_by_none = subjects - {name for _, name in present}
    laid_out = {label for _, label in origins}
    always_blank = {(label, name) for label, name in missing - present if name not in given_by_none}
    never_returned = {
        (label, name)
        for label, outputs in simulation.outputs.items()
        for name in entry.subjects
        if outputs and label not in laid_out
    }
    return always_blank | never_returned
