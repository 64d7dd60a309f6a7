"""CSV files that a spreadsheet opens without running anything."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from simstudy.design import ROW_COLUMNS, SUMMARY_LEAD, SUMMARY_TAIL, level_text
from simstudy.report.content import MARK, NOTHING, CellText, Table, WithError
from simstudy.store.rows import Status
from simstudy.store.simulation import Simulation

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-inf")
_CHUNK = 50_000  # rows


def _field(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return None if isinstance(value, float) and math.isnan(value) else value


def _text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_field, row) for row in rows)
    return text.getvalue()


def summary(rows: list[list[object]]) -> str:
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
    """An estimate, its MCSE and its mark of trouble take a column each, so numbers stay numbers."""
    columns: list[Sequence[str]] = []
    for index, heading in enumerate(content.flat_headings):
        cells = [row[index] for row in content.rows]
        if index < len(content.keys):
            columns.append([heading, *map(str, cells)])
            continue
        values, errors, marks = zip(*map(_parts, cells), strict=True)
        columns.append([heading, *values])
        if any(isinstance(cell, WithError) for cell in cells):
            columns.append([f"{heading} MCSE", *errors])
        if any(marks):
            columns.append([f"{heading} trouble", *marks])
    return _text(zip(*columns, strict=True))


def _parts(cell: CellText) -> list[str]:
    if not isinstance(cell, WithError):
        cell = WithError(cell.removesuffix(MARK), "", MARK if cell.endswith(MARK) else "")
    return ["" if text == NOTHING else text for text in cell]


def replicates(simulation: Simulation) -> Iterator[bytes]:
    """The rows of `replicates.parquet`, a piece at a time."""
    outputs = simulation.output_names
    yield _text([[*simulation.factors, *ROW_COLUMNS, *outputs]]).encode(errors="replace")
    for number, condition in enumerate(simulation.conditions):
        for label in simulation.methods:
            lead = [*map(level_text, condition.values()), label]
            if not (cell := simulation.cells.get((number, label))):
                continue
            for start in range(0, len(cell), _CHUNK):
                rows = cell[start : start + _CHUNK]
                numbers = [rows.seconds.tolist(), *(rows.column(name).tolist() for name in outputs)]
                statuses = [Status(status).name for status in rows.status.tolist()]
                rest = zip(rows.replicate.tolist(), statuses, rows.message, *numbers, strict=True)
                yield _text([*lead, *row] for row in rest).encode(errors="replace")
