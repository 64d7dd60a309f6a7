"""This module finds the stored columns behind an entry's cells, from the outputs' names alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simstudy.analysis.estimands import CellNames, Mismatch, Source, Vectors, sources
from simstudy.config.document import Problem
from simstudy.config.entries import Entry
from simstudy.config.entry_checks import unknown_outputs
from simstudy.core.design import ESTIMAND, OUTPUT, Condition, Design, elements_of
from simstudy.core.errors import suggest
from simstudy.store.simulation import Simulation

Key = tuple[int, str]


class Origin(NamedTuple):
    """An origin names the stored cell behind a cell of a view, and the source of each column."""

    key: Key
    columns: dict[str, Source]


def unknown_in(entries: Sequence[Entry], simulation: Simulation) -> list[Problem]:
    """Find where entries name an output, factor or set-up value that the results lack."""
    constants = [*simulation.factors, *{name: None for own in simulation.setup for name in own}]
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
    has_vectors = any(len(own[0]) > len(design.factors) for own, _ in parts.values() if own)
    conditions, origins = list[Condition](), {}
    for name, (own, cells) in parts.items():
        for (number, label), (key, columns) in cells.items():
            subject = {entry.output: columns[name]} if name in columns else {}
            origins[len(conditions) + number, label] = Origin(key, columns | subject)
        blank: Condition = {ESTIMAND: ""} if has_vectors else {}
        conditions += [
            {factor: levels[factor] for factor in design.factors} | {OUTPUT: name} | blank | levels
            for levels in own
        ]
    return conditions, origins


def _lay_out_one(
    entry: Entry, design: Design, outputs: Mapping[str, list[str]], vectors: Mapping[Key, Vectors]
) -> tuple[list[Condition], dict[Key, Origin]]:
    """Lay out an entry with one output. A vector gets a condition for each estimand."""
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
            entry.subject_key,
            f'"{name}" is a vector, so the factor "{ESTIMAND}" needs another name',
        )
    if not is_vector:
        origins = {
            (number, label): _origin(
                entry,
                (number, label),
                sources(entry, CellNames(design, number, everything, own, None, None)),
                None,
            )
            for number, cells in by_condition.items()
            for label, own in cells.items()
        }
        return design.conditions, origins

    known = {label: elements_of(name, own) for label, own in outputs.items()}
    all_estimands = list(dict.fromkeys(one for own in known.values() for one in own))
    conditions, origins = list[Condition](), {}
    for number, cells in sorted(by_condition.items()):
        orders = {own[name] for own in cells.values() if name in own}
        has = {
            label: list(own[name] or known[label]) for label, own in cells.items() if name in own
        }
        estimands = list(dict.fromkeys(one for own in has.values() for one in own)) or all_estimands
        shared = next(iter(orders)) if len(orders) == 1 else None
        found = {
            label: sources(entry, CellNames(design, number, everything, cells[label], own, shared))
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


def _refuse_unknown_estimands(entry: Entry, outputs: Mapping[str, list[str]]) -> None:
    """Refuse an estimand that the entry names and no method returns."""
    estimands = {
        one: None
        for name in entry.subjects
        for own in outputs.values()
        for one in elements_of(name, own)
    }
    for key, name in entry.estimands_named() if estimands else ():
        if name not in estimands:
            raise Mismatch(
                key, f'"{entry.output}" has no estimand "{name}".{suggest(name, estimands)}'
            )
