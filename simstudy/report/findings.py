"""Compute what each report entry asks for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simstudy.config.entries import Boxplot, Entry, Mean, Paired, Performance, Rate, named
from simstudy.config.study import Condition, describe
from simstudy.stats import estimate, performance
from simstudy.stats.estimate import Estimate, Floats
from simstudy.stats.paired import paired
from simstudy.stats.rate import slope
from simstudy.store.results import Results
from simstudy.store.rows import Rows

_QUARTILES = {"median": 0.5, "q1": 0.25, "q3": 0.75}


@dataclass(slots=True)
class Measured:
    """One reported number, and how many rows it had to leave out."""

    measure: str
    condition: int  # for a slope, the first of the conditions that it spans
    levels: Condition
    method: str
    estimate: Estimate
    failed: int
    not_finite: int
    expected: float | None = None
    verdict: str = ""


@dataclass(frozen=True)
class Finding:
    entry: Entry
    methods: list[str]
    values: dict[str, list[Measured]]  # by measure

    def __iter__(self) -> Iterator[Measured]:
        return (one for values in self.values.values() for one in values)


def find(results: Results, entries: list[Entry]) -> list[Finding]:
    """With no entries, every output gets a mean."""
    outputs = dict.fromkeys(name for _, rows in _cells(results) for name in rows.outputs)
    with np.errstate(all="ignore"):
        return [
            _find_one(results, entry)
            for entry in named(entries or [Mean(of=name) for name in outputs])
        ]


def _cells(results: Results) -> list[tuple[tuple[int, str], Rows]]:
    order = {label: position for position, label in enumerate(results.methods)}
    return sorted(results.cells.items(), key=lambda cell: (cell[0][0], order[cell[0][1]]))


def _find_one(results: Results, entry: Entry) -> Finding:
    # A method that only failed stays, so that its failures are counted.
    worked = {label for (_, label), rows in results.cells.items() if rows.ok.any()}
    returns = {label for (_, label), rows in results.cells.items() if entry.of in rows.outputs}
    skipped = set() if entry.of == "seconds" else worked - returns
    if isinstance(entry, Paired):
        skipped.add(entry.baseline)
    cells = [(key, rows) for key, rows in _cells(results) if key[1] not in skipped]
    binary = isinstance(entry, Mean) and all(
        estimate.is_binary(rows.column(entry.of)) for _, rows in cells
    )
    values: dict[str, list[Measured]] = {measure: [] for measure in entry.measures}
    for (number, label), rows in cells:
        for measure, (found, ok) in _measure_cell(entry, results, number, rows, binary).items():
            if measure in values:
                left_out = len(ok) - int(ok.sum()), int(ok.sum()) - found.replicates
                levels = results.conditions[number]
                values[measure].append(Measured(measure, number, levels, label, found, *left_out))
    if isinstance(entry, Rate):
        values["slope"] = list(_slopes(entry, results, cells))
    return Finding(entry, [label for label in results.methods if label not in skipped], values)


def _measure_cell(
    entry: Entry, results: Results, number: int, rows: Rows, binary: bool
) -> dict[str, tuple[Estimate, NDArray[np.bool_]]]:
    """Each estimate, with which of the replicates behind it did not fail."""
    values, levels = rows.column(entry.of), results.conditions[number]
    found: dict[str, Estimate] = {}
    if isinstance(entry, Mean | Rate):
        found = {entry.average: average(values, entry.average, binary)}
    elif isinstance(entry, Boxplot):
        found = {name: estimate.quantile(values, share) for name, share in _QUARTILES.items()}
    elif isinstance(entry, Performance):
        robust = entry.mcse == "robust"
        found = performance.performance(sample(entry, rows, levels), entry.level, robust=robust)
    alone = {measure: (one, rows.ok) for measure, one in found.items()}
    if not isinstance(entry, Paired | Performance) or entry.baseline is None:
        return alone
    own, other = joined(rows, results.cells.get((number, entry.baseline), rows[:0]))
    if isinstance(entry, Paired):
        found = paired(
            own.column(entry.of),
            other.column(entry.of),
            lower_is_better=entry.better == "lower",
            exact=entry.test == "exact",
        )
    else:
        pair = (sample(entry, side, levels).centred for side in (own, other))
        found = {"relprec": performance.relative_precision(*pair, robust=entry.mcse == "robust")}
    return alone | {measure: (one, own.ok & other.ok) for measure, one in found.items()}


def average(values: Floats, kind: str, binary: bool = False) -> Estimate:
    return estimate.rms(values) if kind == "rms" else estimate.mean(values, binary=binary)


def joined(left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """The rows of the replicates that both have."""
    if np.array_equal(left.replicate, right.replicate):
        return left, right
    _, in_left, in_right = np.intersect1d(left.replicate, right.replicate, True, True)
    return left[in_left], right[in_right]


def sample(entry: Performance, rows: Rows, levels: Condition) -> performance.Sample:
    """A cell with no limits, p or df at all is treated as if none were named."""

    def column(source: float | str | None) -> Floats:
        if isinstance(source, str) and source not in levels:
            return rows.column(source)
        level = levels[source] if isinstance(source, str) else source
        return np.full(len(rows), np.nan if level is None else float(level))

    def given(source: float | str | None) -> Floats | None:
        values = column(source)
        return None if np.isnan(values).all() else values

    estimates, se = (
        np.where(np.isfinite(values), values, np.nan)
        for values in (column(entry.estimate), column(entry.se))
    )
    lower, upper = given(entry.lower), given(entry.upper)
    if lower is None or upper is None:
        lower, upper = performance.wald_limits(estimates, se, given(entry.df), entry.level)
    return performance.Sample(estimates, column(entry.truth), se, lower, upper, given(entry.p))


def _slopes(
    entry: Rate, results: Results, cells: list[tuple[tuple[int, str], Rows]]
) -> Iterator[Measured]:
    curves: dict[tuple[int, str], list[tuple[float, Rows]]] = defaultdict(list)
    first: dict[str, int] = {}
    for (number, label), rows in cells:
        condition = results.conditions[number]
        start = first.setdefault(describe(without(condition, entry.over)), number)
        curves[start, label].append((float(condition[entry.over]), rows))
    for (start, label), curve in curves.items():
        matrix = np.full((max(int(rows.replicate[-1]) for _, rows in curve), len(curve)), np.nan)
        for column, (_, rows) in enumerate(curve):
            matrix[rows.replicate - 1, column] = rows.column(entry.of)
        found = slope(np.array([level for level, _ in curve]), matrix, rms=entry.average == "rms")
        ok = sum(int(rows.ok.sum()) for _, rows in curve)
        failed = sum(len(rows) for _, rows in curve) - ok
        levels = without(results.conditions[start], entry.over)
        yield Measured("slope", start, levels, label, found, failed, ok - np.isfinite(matrix).sum())


def without(condition: Condition, factor: str) -> Condition:
    return {name: level for name, level in condition.items() if name != factor}
