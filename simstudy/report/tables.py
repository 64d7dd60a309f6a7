"""Lay estimates out as tables."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simstudy.analysis.estimator import Measured
from simstudy.analysis.verdict import DISAGREES
from simstudy.design import level_text
from simstudy.errors import counted
from simstudy.report import digits
from simstudy.report.content import MARK, CellText, ColumnGroup, Table, WithError, plain_groups
from simstudy.report.display import Display
from simstudy.report.pivot import Margin, Pivot, Place, widened

_MOST_SIDE_BY_SIDE = 4  # methods times measures
_MOST_COLUMNS = 8  # measures


def pivoted(display: Display, measures: Sequence[str], show: str = "text") -> Pivot:
    """The table with its labels. `show` is "text", "value" or "mcse"."""
    values = [one for name in measures for one in display.values(name)]
    rows, columns = _dimensions(display, measures, values)
    cells: list[Any] = [cell for name in measures for cell in _cells(display, name, show)]
    records = [(one, 0, cell) for one, cell in zip(values, cells, strict=True)]
    if show == "text":
        records += [(one, 1, _expected(display, one)) for one in values if one.expected]
        records += [
            (one, 2, _limits(one, cell))
            for one, cell in zip(values, cells, strict=True)
            if display.measures[one.measure].with_limits
        ]
    orders = {name: _order(display, name, measures) for name in (*rows, *columns)}

    def place(one: Measured, names: list[str]) -> Place:
        return tuple(orders[name][_level(one, name)] for name in names)

    side, heads, body = widened(
        {(place(one, rows), (*place(one, columns), kind)): cell for one, kind, cell in records},
        "" if show == "text" else float("nan"),
    )

    def margin(names: list[str], places: Sequence[Place]) -> Margin:
        texts = [[_label(display, name, level) for level in orders[name]] for name in names]
        labels = [[own[at] for own, at in zip(texts, one, strict=False)] for one in places]
        return Margin(names, [_title(display, name) for name in names], labels)

    top = margin(columns, heads)
    if any(head[-1] for head in heads) or not columns:
        kinds = "", display.estimates.entry.expected_label, "95% interval"
        top.titles.append(None)
        for labels, head in zip(top.labels, heads, strict=True):
            labels.append(kinds[head[-1]])
    return Pivot(margin(rows, side), top, body)


def table_of(display: Display, measures: Sequence[str], name: str, title: str) -> Table:
    pivot = pivoted(display, measures)
    rows, columns = pivot.rows.dimensions, pivot.columns.dimensions
    heads = []
    for parts in pivot.columns.labels:
        expected = parts.pop() if len(parts) > len(columns) else ""
        words = [
            text
            if dimension in ("method", "measure", "estimand")
            or dimension in display.estimates.design.values
            else f"{_title(display, dimension)} = {text}"
            for dimension, text in zip(columns, parts, strict=True)
        ] or [display.measures[measures[0]].title]
        heads.append((words, expected))
    has_expected = any(expected for _, expected in heads)
    pairs = []
    for words, expected in heads:
        if len(words) > 1:
            pairs.append((", ".join(words[:-1]), expected or words[-1]))
        else:
            pairs.append((words[0], expected or ("Estimate" if has_expected else "")))
    groups = []
    for heading, own in itertools.groupby(pairs, lambda pair: pair[0]):
        names = [column for _, column in own]
        groups += (
            [ColumnGroup(heading, names)] if any(names) else plain_groups(*[heading] * len(names))
        )
    body = [[*side, *cells] for side, cells in zip(pivot.rows.labels, pivot.body, strict=True)]
    keys = [_title(display, dimension) for dimension in rows]
    return Table(
        name, title, keys, groups, body, " ".join(_notes(display, measures, [*rows, *columns]))
    )


def counts_table(display: Display, name: str) -> Table | None:
    """What became of the rows, in the cells where that is not the same as everywhere."""
    view, labels = display.estimates.view, display.labels
    counts = {key: view.cells.counts(key) for key in view.cells}
    is_uneven = len({one.rows for one in counts.values()}) > 1
    listed = {
        key: one
        for key, one in counts.items()
        if is_uneven or one.has_trouble or one.used < one.rows
    }
    if not listed:
        return None
    titles = {
        "rows": "Replicates",
        "failed": "Failed",
        "warned": "Warned",
        "unconverged": "Not converged",
        "not_finite": "Not finite",
        "used": "Used",
    }
    fields = [
        field
        for field in titles
        if field in ("rows", "used") or any(getattr(one, field) for one in listed.values())
    ]
    factors = [factor for factor in view.factors if len(view.levels(factor)) > 1]
    rows: list[list[CellText]] = [
        [
            *(labels(view.conditions[number][factor]) for factor in factors),
            labels(label),
            *(str(getattr(one, field)) for field in fields),
        ]
        for (number, label), one in listed.items()
    ]
    notes = [] if len(listed) == len(counts) else ["The other cells had no trouble."]
    if "warned" in fields and not display.estimates.entry.drop_warned:
        notes.append("Rows that warned are used: `drop_warned: true` leaves them out.")
    keys, groups = (
        [*(_title(display, factor) for factor in factors), "Method"],
        plain_groups(*map(titles.__getitem__, fields)),
    )
    return Table(
        name,
        f"{display.heading}: replicates by condition and method",
        keys,
        groups,
        rows,
        " ".join(notes),
    )


def _level(one: Measured, dimension: str) -> str:
    if dimension in ("method", "measure"):
        return getattr(one, dimension)
    return level_text(one.levels.get(dimension, ""))


def _order(display: Display, dimension: str, measures: Sequence[str]) -> dict[str, int]:
    design = display.estimates.design
    fixed = {"method": design.methods, "measure": measures}
    levels = fixed.get(dimension) or [*map(level_text, design.levels(dimension)), ""]
    return {level: position for position, level in enumerate(levels)}


def _title(display: Display, dimension: str) -> str:
    usual = {"method": "Method", "measure": display.dimension, "estimand": "Estimand"}
    return display.labels.given.get(dimension) or usual.get(dimension, dimension)


def _label(display: Display, dimension: str, level: str) -> str:
    return display.measures[level].title if dimension == "measure" else display.labels(level)


def _dimensions(
    display: Display, measures: Sequence[str], values: list[Measured]
) -> tuple[list[str], list[str]]:
    """Those of the rows and of the columns. One that varies is never left out."""
    entry, everything = (
        display.estimates.entry,
        [*display.estimates.design.factors, "method", "measure"],
    )
    sizes = {name: len({_level(one, name) for one in values}) for name in everything}
    rows, columns = (
        [name for name in own or [] if name in sizes] for own in (entry.rows, entry.columns)
    )
    rest = [name for name in everything if sizes[name] > 1 and name not in (*rows, *columns)]
    if entry.columns is not None:
        return rows + rest, columns
    if entry.rows is not None:
        return rows, rest
    factors = [name for name in rest if name not in ("method", "measure")]
    if len(measures) == 1:
        return (
            (factors, ["method"])
            if factors and sizes["method"] <= _MOST_COLUMNS
            else ([*factors, "method"], ["measure"])
        )
    if len(measures) > _MOST_COLUMNS and sizes["method"] <= _MOST_COLUMNS:
        return ["measure", *factors], ["method"]
    if factors and 1 < sizes["method"] <= _MOST_SIDE_BY_SIDE // len(measures):
        return factors, ["method", "measure"]
    return [*factors, "method"], ["measure"]


def _cells(display: Display, measure: str, show: str) -> list[Any]:
    shown, values, fixed = (
        display.measures[measure],
        display.values(measure),
        display.estimates.entry.digits,
    )
    found = [
        replace(
            one.estimate,
            value=one.estimate.value * shown.scale,
            mcse=one.estimate.mcse * shown.scale,
        )
        for one in values
    ]
    if show != "text":
        return [getattr(one, show) for one in found]
    cells: list[CellText]
    if shown.properties.has_mcse:
        cells = digits.with_errors(found, fixed)
    else:
        cells = [
            (digits.p_value if shown.properties.is_share else digits.plain)(one.value)
            for one in found
        ]
    return [
        cell
        if not one.marked
        else cell._replace(mark=MARK)
        if isinstance(cell, WithError)
        else cell + MARK
        for one, cell in zip(values, cells, strict=True)
    ]


def _limits(one: Measured, cell: CellText) -> str:
    if not isinstance(cell, WithError):
        return ""
    decimals = len(cell.value.partition(".")[2])
    spelling = f".{decimals}f" if "e" not in cell.value else ".4g"
    return f"{one.estimate.lower:{spelling}} to {one.estimate.upper:{spelling}}"


def _expected(display: Display, one: Measured) -> str:
    assert one.expected
    number = one.expected.times(display.measures[one.measure].scale)
    return f"{number}{'*' if one.verdict == DISAGREES else ''}"


def _notes(display: Display, measures: Sequence[str], dimensions: list[str]) -> list[str]:
    """Only what bears on this table."""
    estimates, labels = display.estimates, display.labels
    entry, values = estimates.entry, [one for name in measures for one in display.values(name)]
    fixed = {name: level for name, level in values[0].levels.items() if name not in dimensions}
    fixed |= (
        {}
        if "method" in dimensions or len(estimates.design.methods) == 1
        else {"method": values[0].method}
    )
    notes = [f"For {labels.of_levels(fixed)}."] if fixed else []
    if estimates.averaged_levels:
        notes.append(f"Values are averages over {estimates.averaged_levels}.")
    if any(display.measures[name].properties.has_mcse for name in measures):
        notes.append("Monte Carlo standard errors are in parentheses.")
    least, most = (pick(one.estimate.replicates for one in values) for pick in (min, max))
    size = counted(most, "replicate") if least == most else f"{least:,} to {most:,} replicates"
    notes.append(f"Each cell has {size}{', which all methods share' if entry.common else ''}.")
    if any(one.marked for one in values):
        notes.append(f"{MARK} Some replicates failed, warned, did not converge or were not finite.")
        if estimates.view.cells.lost_different_replicates():
            notes.append(
                "The methods lost different replicates: `common: true` in a config, or "
                "the option `common` for a table, compares them on the same ones."
            )
    definitions = " ".join(display.measures[name].note for name in measures)
    notes += dict.fromkeys(filter(None, re.split(r"(?<=\.) +", definitions.strip())))
    if entry.expected and any(one.expected for one in values):
        size = (
            counted(entry.expected.replicates, "replicate")
            if entry.expected.replicates
            else "exact"
        )
        source = f": {entry.expected.source.rstrip('.')}" if entry.expected.source else ""
        notes.append(f"{entry.expected_label} ({size}){source}.")
    if any(one.verdict == DISAGREES for one in values):
        notes.append("A star marks a value that the measured one disagrees with.")
    return notes
