"""Write CSV files in which a spreadsheet will take no text for a formula."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from simstudy.core.design import ROW_COLUMNS, SUMMARY_LEAD, SUMMARY_TAIL, level_text
from simstudy.core.digits import NOTHING
from simstudy.core.rows import Rows, Status
from simstudy.report.content import CellText, Table, Value, is_bold
from simstudy.stats.estimate import Floats
from simstudy.store.simulation import Simulation

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-inf")
_CHUNK = 300_000  # fields that are written at a time


def _field(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return None if isinstance(value, float) and math.isnan(value) else value


def _text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_field, row) for row in rows)
    return text.getvalue()


def summary(rows: list[list[object]]) -> str:
    """Write the rows of `summary.csv`, with the factors' levels as text."""
    levels = slice(len(SUMMARY_LEAD), -len(SUMMARY_TAIL))
    return _text(
        [
            *row[: levels.start],
            *("" if level is None else level_text(level) for level in row[levels]),
            *row[levels.stop :],
        ]
        for row in rows
    )


def table(content: Table) -> str:
    """Write a table as CSV.

    An estimate, its MCSE and its mark of trouble take a column each, so numbers stay numbers.
    """
    columns: list[Sequence[str]] = []
    for index, heading in enumerate(content.flat_headings):
        cells = [row[index] for row in content.rows]
        if index < len(content.keys):
            columns.append([heading, *map(str, cells)])
            continue
        values, errors, marks = zip(*map(_parts, cells), strict=True)
        columns.append([heading, *values])
        if any(isinstance(cell, Value) and cell.mcse for cell in cells):
            columns.append([f"{heading} MCSE", *errors])
        if any(map(is_bold, cells)):
            columns.append(
                [f"{heading} best", *(str(is_bold(cell)) if cell else "" for cell in cells)]
            )
        if any(marks):
            columns.append([f"{heading} trouble", *marks])
    if content.measure:  # the other formats have it in the title
        columns.insert(len(content.keys), ["Measure", *[content.measure] * len(content.rows)])
    return _text(zip(*columns, strict=True))


def _parts(cell: CellText) -> list[str]:
    value, mcse, mark, _ = cell if isinstance(cell, Value) else Value(cell)
    return ["" if text == NOTHING else text for text in (value, mcse, mark)]


def replicates(simulation: Simulation, advance: Callable[[int], None]) -> Iterator[bytes]:
    """Yield the rows of `replicates.parquet` as CSV, a piece at a time.

    `advance` is called with the number of rows in each piece.
    """
    outputs = simulation.output_names
    yield _text([[*simulation.factors, *ROW_COLUMNS, *outputs]]).encode(errors="replace")
    size = max(_CHUNK // (len(outputs) + len(ROW_COLUMNS)), 100)
    for (number, label), cell in simulation.cells.items():
        lead = _joined([*map(level_text, simulation.conditions[number].values()), label])
        for start in range(0, len(cell), size):
            rows = cell[start : start + size]
            yield _lines(lead, rows, outputs).encode(errors="replace")
            advance(len(rows))


def _joined(fields: list[object]) -> str:
    """Join and quote fields as they would stand within a longer line."""
    return _text([[*fields, ""]]).removesuffix(",\r\n")


def _lines(lead: str, rows: Rows, outputs: list[str]) -> str:
    """Write rows as CSV, a column at a time, since numbers need no quoting and texts repeat."""
    outcomes = list(zip(rows.status.tolist(), rows.message, strict=True))
    texts = {
        (code, message): _joined([Status(code).name, message]) for code, message in set(outcomes)
    }
    columns = [
        [lead] * len(rows),
        map(str, rows.replicate.tolist()),
        map(texts.__getitem__, outcomes),
        *map(_numbers, [rows.seconds, *map(rows.column, outputs)]),
    ]
    return "\r\n".join(map(",".join, zip(*columns, strict=True))) + "\r\n"


def _numbers(values: Floats) -> list[str]:
    texts = list(map(repr, values.tolist()))
    for index in np.flatnonzero(np.isnan(values)).tolist():
        texts[index] = ""
    return texts
