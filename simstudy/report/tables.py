"""Arrange an entry's estimates in the rows and columns of a table."""

import re
from collections.abc import Sequence
from enum import IntEnum

from simstudy.analysis.estimator import Measured
from simstudy.core.design import ESTIMAND, OUTPUT, level_text
from simstudy.report.content import Column, Table
from simstudy.report.display import Display, in_a_sentence, with_unit
from simstudy.report.pivot import Margin, Pivot, Place, widened
from simstudy.report.table_cells import cells_of, expected_cell, limits_cell
from simstudy.report.table_notes import notes_of

_MOST_SIDE_BY_SIDE = 4  # methods times measures
_MOST_COLUMNS = 8  # measures
# A factor's name of up to this many characters is repeated in each heading, as in "n = 25".
_LONGEST_PREFIX = 4


class _Part(IntEnum):
    """These are the columns that one estimate may have, in their order."""

    ESTIMATE = 0
    EXPECTED = 1
    INTERVAL = 2


def pivoted(display: Display, measures: Sequence[str], show: str = "text") -> Pivot:
    """Arrange the measures in labelled rows and columns. `show` is "text", "value" or "mcse"."""
    cells = [pair for name in measures for pair in cells_of(display, name, show)]
    rows, columns = _dimensions(display, measures, [measured for measured, _ in cells])
    records = [(measured, _Part.ESTIMATE, cell) for measured, cell in cells]
    entry = display.estimates.entry
    if show == "text":
        for measured, cell in cells:
            if measured.expected and "expected" not in entry.hide:
                records.append((measured, _Part.EXPECTED, expected_cell(display, measured)))
            if display.measures[measured.measure].with_limits and "mcse" not in entry.hide:
                records.append((measured, _Part.INTERVAL, limits_cell(display, measured, cell)))
    orders = {name: _order(display, name, measures) for name in (*rows, *columns)}

    # A place has a position for each dimension. A column's place ends with the part that it holds.
    def place(measured: Measured, names: list[str]) -> Place:
        return tuple(orders[name][_level(measured, name)] for name in names)

    side, heads, body = widened(
        {
            (place(measured, rows), (*place(measured, columns), part)): cell
            for measured, part, cell in records
        },
        "" if show == "text" else float("nan"),
    )

    def margin(names: list[str], places: Sequence[Place]) -> Margin:
        texts = [[_label(display, name, level) for level in orders[name]] for name in names]
        labels = [
            [levels[at] for levels, at in zip(texts, ranks, strict=False)] for ranks in places
        ]
        return Margin(names, [display.title_of(name) for name in names], labels)

    top = margin(columns, heads)
    if any(head[-1] != _Part.ESTIMATE for head in heads) or not columns:
        part_labels = "", entry.expected_label, "95% interval"
        top.titles.append(None)
        for labels, head in zip(top.labels, heads, strict=True):
            labels.append(part_labels[head[-1]])
    return Pivot(margin(rows, side), top, body)


def table_of(display: Display, measures: Sequence[str], name: str, title: str) -> Table:
    """Build the report's table of these measures, with its headings and notes."""
    pivot = pivoted(display, measures)
    body = [[*side, *cells] for side, cells in zip(pivot.rows.labels, pivot.body, strict=True)]
    keys = [display.title_of(dimension) for dimension in pivot.rows.dimensions]
    dimensions = [*pivot.rows.dimensions, *pivot.columns.dimensions]
    notes = notes_of(display, measures, dimensions)
    columns = _columns(display, pivot.columns, display.measures[measures[0]].title)
    if not pivot.columns.dimensions:  # the measure heads the only column
        dimensions.append("measure")
    measure = _left_unsaid(display, measures[0], dimensions)
    return Table(
        name, _with_measure(title, measure), keys, columns, body, " ".join(notes), measure=measure
    )


def _left_unsaid(display: Display, measure: str, dimensions: list[str]) -> str:
    """Name the one measure, or the one of several outputs, that no row or column is headed by."""
    names = []
    output = display.output_of(display.values(measure)[0])
    if output and OUTPUT not in dimensions:
        names.append(_label(display, OUTPUT, output))
    title = _label(display, "measure", measure)
    says_nothing = display.estimates.entry.is_single and title == "Value"
    if "measure" not in dimensions and not says_nothing:
        names.append(title)
    return ": ".join(names)


def _with_measure(title: str, measure: str) -> str:
    """Add the measure and its scale to a table's title, unless the title has them already."""
    if not measure or re.search(rf"(?<!\w){re.escape(measure)}(?!,?\w)", title, re.IGNORECASE):
        return title
    return f"{title} {measure}." if title.endswith(".") else f"{title} ({in_a_sentence(measure)})"


def _columns(display: Display, top: Margin, lone_title: str) -> list[Column]:
    """Write the columns' headings, with a row of them for each dimension.

    A factor's long name spans its levels in one more row. A companion is a column beside an
    estimate's, such as "Published".
    """
    size, columns = len(top.dimensions), []
    has_companions = any(any(labels[size:]) for labels in top.labels)
    self_explaining = ("method", "measure", ESTIMAND, OUTPUT, *display.estimates.design.values)
    for labels in top.labels:
        companion = "".join(labels[size:])
        words, headings = [], []
        for dimension, level in zip(top.dimensions, labels, strict=False):
            title = display.title_of(dimension)
            if dimension in self_explaining:
                words.append(level)
                headings.append(level)
            else:
                words.append(f"{title} = {level}")
                headings += words[-1:] if len(title) <= _LONGEST_PREFIX else [title, level]
        words, headings = words or [lone_title], headings or [lone_title]
        name = ": ".join(filter(None, [", ".join(words[:-1]), words[-1], companion]))
        if size > 1:  # a companion stands beside its estimate, in the same row of headings
            headings[-1] = companion or headings[-1]
        elif has_companions:
            headings.append(companion or "Estimate")
            name += "" if companion else ": Estimate"
        columns.append(Column(name, tuple(headings)))
    return columns


def _level(measured: Measured, dimension: str) -> str:
    if dimension in ("method", "measure"):
        return getattr(measured, dimension)
    return level_text(measured.levels.get(dimension, ""))


def _order(display: Display, dimension: str, measures: Sequence[str]) -> dict[str, int]:
    design = display.estimates.design
    fixed = {"method": design.methods, "measure": measures}
    levels = fixed.get(dimension) or [*map(level_text, design.levels(dimension)), ""]
    return {level: position for position, level in enumerate(levels)}


def _label(display: Display, dimension: str, level: str) -> str:
    if dimension == "measure":
        return display.measures[level].title
    label = display.labels(level, dimension)
    return with_unit(label, display.estimates.entry, level) if dimension == OUTPUT else label


def _dimensions(
    display: Display, measures: Sequence[str], values: list[Measured]
) -> tuple[list[str], list[str]]:
    """Choose the dimensions of the rows and of the columns. None that varies is left out."""
    entry = display.estimates.entry
    everything = [*display.estimates.design.factors, "method", "measure"]
    sizes = {name: len({_level(measured, name) for measured in values}) for name in everything}
    rows = [name for name in entry.rows or [] if name in sizes]
    columns = [name for name in entry.columns or [] if name in sizes]
    rest = [name for name in everything if sizes[name] > 1 and name not in (*rows, *columns)]
    if entry.columns is not None:
        return rows + rest, columns
    if entry.rows is not None:
        return rows, rest
    factors = [name for name in rest if name not in ("method", "measure")]
    if (
        OUTPUT in factors
        and display.has_many_outputs
        and sizes[OUTPUT] * len(measures) <= _MOST_COLUMNS
    ):
        across = [OUTPUT, "measure"] if len(measures) > 1 else [OUTPUT]
        return [name for name in (*factors, "method") if name != OUTPUT], across
    if len(measures) == 1 and factors and sizes["method"] <= _MOST_COLUMNS:
        return factors, ["method"]
    if len(measures) > _MOST_COLUMNS and sizes["method"] <= _MOST_COLUMNS:
        return ["measure", *factors], ["method"]
    if factors and 1 < sizes["method"] <= _MOST_SIDE_BY_SIDE // len(measures):
        return factors, ["method", "measure"]
    return [*factors, "method"], ["measure"]
