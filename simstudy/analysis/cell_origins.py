"""This module finds the stored columns behind an entry's cells, from the outputs' names alone.

Suppose that OLS returns the vector `b` where n = 50, stored as the columns `b[x]` and `b[z]`. An
entry for `b` then has two cells there, with the estimands x and z. The origin of the first is that
stored cell, with `b[x]` as its `b`. Several outputs become a factor in the same way.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from simstudy.analysis.estimands import CellNames, Mismatch, Source, Vectors, sources
from simstudy.config.document import Problem
from simstudy.config.entries import Entry
from simstudy.config.entry_checks import unknown_outputs
from simstudy.core.design import ESTIMAND, OUTPUT, Condition, Design, elements_of
from simstudy.core.errors import suggest
from simstudy.store.simulation import Simulation

Key = tuple[int, str]  # of a cell: its condition's number and its method


class Origin(NamedTuple):
    """An origin names the stored cell behind a cell of a view, and the source of each column."""

    key: Key
    columns: dict[str, Source]


def unknown_in(entries: Sequence[Entry], simulation: Simulation) -> list[Problem]:
    """Find where entries name an output, factor or set-up value that the results lack."""
    set_up = {name: None for values in simulation.setup for name in values}
    constants = [*simulation.factors, *set_up]
    return unknown_outputs(entries, {*simulation.output_names, *simulation.subjects}, constants)


def lay_out(
    entry: Entry,
    design: Design,
    outputs: Mapping[str, list[str]],
    vectors: Mapping[Key, Vectors],
    complete: bool,
) -> tuple[list[Condition], dict[Key, Origin]]:
    """Work out the conditions of an entry's view, and the origin of each of its cells.

    It reads no rows, and raises `Mismatch` if the names do not fit. `complete` says that all
    outputs are known, so that an estimand that no method returns can be refused.
    """
    if complete:
        _refuse_unknown_estimands(entry, outputs)
    if len(entry.subjects) == 1:
        return _lay_out_one(entry, design, outputs, vectors)
    parts = {
        name: _lay_out_one(entry.model_copy(update={"of": name}), design, outputs, vectors)
        for name in entry.subjects
    }
    # A vector's conditions have one more factor than the design: the estimand.
    has_vectors = any(len(laid[0]) > len(design.factors) for laid, _ in parts.values() if laid)
    conditions: list[Condition] = []
    origins = {}
    for name, (laid, cells) in parts.items():
        for (number, label), (key, columns) in cells.items():
            subject = {entry.output: columns[name]} if name in columns else {}
            origins[len(conditions) + number, label] = Origin(key, columns | subject)
        blank: Condition = {ESTIMAND: ""} if has_vectors else {}
        conditions += [
            {factor: levels[factor] for factor in design.factors} | {OUTPUT: name} | blank | levels
            for levels in laid
        ]
    return conditions, origins


def _lay_out_one(
    entry: Entry, design: Design, outputs: Mapping[str, list[str]], vectors: Mapping[Key, Vectors]
) -> tuple[list[Condition], dict[Key, Origin]]:
    """Lay out an entry with one output. A vector gets a condition for each estimand."""
    name = entry.output
    all_outputs = {output for names in outputs.values() for output in names}
    methods = {label for (_, label), of_cell in vectors.items() if name in of_cell}
    is_vector = bool(methods)
    # A method with no known outputs may only have failed, so it keeps its cells.
    methods |= {
        label for label, names in outputs.items() if name in ("seconds", *names) or not names
    }
    by_condition: dict[int, dict[str, Vectors]] = defaultdict(dict)
    for (number, label), of_cell in vectors.items():
        if label in methods:
            by_condition[number][label] = of_cell
    if is_vector and ESTIMAND in design.factors:
        raise Mismatch(
            entry.subject_key,
            f'"{name}" is a vector, so the factor "{ESTIMAND}" needs another name',
        )
    origins: dict[Key, Origin] = {}
    if not is_vector:
        for number, cells in by_condition.items():
            for label, of_cell in cells.items():
                cell = CellNames(design, number, all_outputs, of_cell, None, None)
                origins[number, label] = _origin(entry, (number, label), sources(entry, cell), None)
        return design.conditions, origins

    ever_given = {label: elements_of(name, names) for label, names in outputs.items()}
    all_estimands = _distinct(ever_given.values())
    conditions: list[Condition] = []
    for number, cells in sorted(by_condition.items()):
        # A cell's order of estimands is empty if they vary between its replicates.
        orders = {label: of_cell[name] for label, of_cell in cells.items() if name in of_cell}
        given = {label: list(order or ever_given[label]) for label, order in orders.items()}
        shared = next(iter(orders.values())) if len(set(orders.values())) == 1 else None
        found = {
            label: sources(
                entry, CellNames(design, number, all_outputs, cells[label], estimands, shared)
            )
            for label, estimands in given.items()
        }
        members = {label: set(estimands) for label, estimands in given.items()}
        for estimand in _distinct(given.values()) or all_estimands:
            for label in cells:
                gave_none = label not in given  # as if it always failed here, so it keeps its cells
                if gave_none or estimand in members[label]:
                    origins[len(conditions), label] = _origin(
                        entry, (number, label), found.get(label, {}), estimand
                    )
            conditions.append(design.conditions[number] | {ESTIMAND: estimand})
    return conditions, origins


def _distinct(groups: Iterable[Iterable[str]]) -> list[str]:
    """List the names in several groups once each, in the order in which they first come."""
    return list(dict.fromkeys(name for group in groups for name in group))


def _origin(
    entry: Entry, key: Key, found: dict[str, dict[str | None, Source]], estimand: str | None
) -> Origin:
    columns = {
        entry.column(name): by_estimand[estimand]
        for name, by_estimand in found.items()
        if estimand in by_estimand
    }
    return Origin(key, columns)


def _refuse_unknown_estimands(entry: Entry, outputs: Mapping[str, list[str]]) -> None:
    """Refuse an estimand that the entry names and no method returns."""
    estimands = _distinct(
        elements_of(subject, names) for subject in entry.subjects for names in outputs.values()
    )
    for key, name in entry.estimands_named():
        if estimands and name not in estimands:
            raise Mismatch(
                key, f'"{entry.output}" has no estimand "{name}".{suggest(name, estimands)}'
            )
