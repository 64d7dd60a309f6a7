"""A study's rows as one entry sees them, with the estimand of a vector as one more factor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simstudy.analysis.estimands import Mismatch, Source, Vectors, sources
from simstudy.config.entries import Entry
from simstudy.design import ESTIMAND, Condition, Design, elements_of
from simstudy.errors import suggest
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation

Key = tuple[int, str]


class Origin(NamedTuple):
    """Where a cell of the view comes from."""

    key: Key
    columns: dict[str, Source]


class Cells(Mapping[Key, Rows]):
    def __init__(self, simulation: Simulation, origins: dict[Key, Origin]) -> None:
        self._origins, self._whole = (
            origins,
            lru_cache(len(simulation.methods) + 1)(simulation.cells.__getitem__),
        )

    def __getitem__(self, key: Key) -> Rows:
        origin = self._origins[key]
        rows = self._whole(origin.key)
        columns = {
            name: rows.column(source)
            if isinstance(source, str)
            else np.broadcast_to(float(source), len(rows))
            for name, source in origin.columns.items()
        }
        return replace(rows, outputs=columns, vectors={})

    def __contains__(self, key: object) -> bool:
        return key in self._origins

    def __iter__(self) -> Iterator[Key]:
        return iter(self._origins)

    def __len__(self) -> int:
        return len(self._origins)


def view_of(entry: Entry, simulation: Simulation) -> Simulation:
    """Each cell has a column for each of the entry's keys, under the name `entry.column(key)`.

    A method that never returns the output is left out. One that only failed stays, to be counted.
    """
    vectors = {key: simulation.vectors.get(key, {}) for key in simulation.cells}
    conditions, origins = lay_out(entry, simulation, simulation.outputs, vectors, complete=True)
    is_vector = any(entry.output in own for own in vectors.values())
    outputs = {label: [entry.output] for _, label in origins}
    return replace(
        simulation,
        factors=[*simulation.factors, *[ESTIMAND] * is_vector],
        conditions=conditions,
        outputs=outputs,
        cells=Cells(simulation, origins),
        vectors={},
        setup=[],
    )


def lay_out(
    entry: Entry,
    design: Design,
    outputs: Mapping[str, list[str]],
    vectors: Mapping[Key, Vectors],
    complete: bool,
) -> tuple[list[Condition], dict[Key, Origin]]:
    """The view's conditions and cells. Raises `Mismatch`, which needs only the cells' names."""
    name, everything = entry.output, {output for own in outputs.values() for output in own}
    having = {label for (_, label), own in vectors.items() if name in own}
    is_vector = bool(having)
    having |= {label for label, own in outputs.items() if name in ("seconds", *own) or not own}
    by_condition: dict[int, dict[str, Vectors]] = defaultdict(dict)
    for (number, label), own in vectors.items():
        if label in having:
            by_condition[number][label] = own
    if is_vector and ESTIMAND in design.factors:
        raise Mismatch(
            entry.output_keys[0],
            f'"{name}" is a vector, so the factor "{ESTIMAND}" needs another name',
        )
    if not is_vector:
        origins = {
            (number, label): _origin(
                entry,
                (number, label),
                sources(entry, design, number, everything, own, None, None),
                None,
            )
            for number, cells in by_condition.items()
            for label, own in cells.items()
        }
        return design.conditions, origins

    known = {label: elements_of(name, own) for label, own in outputs.items()}
    all_estimands = list(dict.fromkeys(one for own in known.values() for one in own))
    if complete:
        _refuse_strangers(entry, all_estimands)
    conditions, origins = list[Condition](), {}
    for number, cells in sorted(by_condition.items()):
        orders = {own[name] for own in cells.values() if name in own}
        has = {
            label: list(own[name] or known[label]) for label, own in cells.items() if name in own
        }
        estimands = list(dict.fromkeys(one for own in has.values() for one in own)) or all_estimands
        shared = next(iter(orders)) if len(orders) == 1 else None
        found = {
            label: sources(entry, design, number, everything, cells[label], own, shared)
            for label, own in has.items()
        }
        members = {label: set(own) for label, own in has.items()}
        for estimand in estimands:
            for label in cells:
                if label not in has or estimand in members[label]:
                    origins[len(conditions), label] = _origin(
                        entry, (number, label), found.get(label, {}), estimand
                    )
            conditions.append(design.conditions[number] | {ESTIMAND: estimand})
    return conditions, origins


def _origin(
    entry: Entry, key: Key, found: dict[str, dict[str | None, Source]], estimand: str | None
) -> Origin:
    return Origin(
        key, {entry.column(name): own[estimand] for name, own in found.items() if estimand in own}
    )


def _refuse_strangers(entry: Entry, estimands: list[str]) -> None:
    valid = set(estimands)
    for key, name in entry.estimands_named():
        if name not in valid:
            raise Mismatch(
                key, f'"{entry.output}" has no estimand "{name}".{suggest(name, estimands)}'
            )
