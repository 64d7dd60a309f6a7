"""CSV files that a spreadsheet opens without running anything."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from simstudy.config.study import ROW_COLUMNS, SUMMARY_LEAD, SUMMARY_TAIL, level_text
from simstudy.report.content import NOTHING, Table, WithError
from simstudy.report.findings import Finding
from simstudy.store.results import Results
from simstudy.store.rows import Status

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


def summary(findings: list[Finding], factors: list[str]) -> str:
    rows = (
        [
            *(finding.entry.name, finding.entry.of, one.measure),
            *(level_text(one.levels.get(name, "")) for name in factors),
            *(one.method, one.estimate.value, one.estimate.mcse),
            *(one.estimate.lower, one.estimate.upper, one.estimate.replicates),
            *(one.expected, one.verdict),
        ]
        for finding in findings
        for one in finding
    )
    return _text([[*SUMMARY_LEAD, *factors, *SUMMARY_TAIL], *rows])


def table(content: Table) -> str:
    """An estimate and its MCSE take a column each, so that both stay numbers."""
    columns: list[Sequence[str]] = []
    for index, heading in enumerate(content.flat_headings):
        cells = [row[index] for row in content.rows]
        parts = [cell if isinstance(cell, WithError) else WithError(cell, "") for cell in cells]
        values, errors = (
            ["" if text == NOTHING and index >= len(content.keys) else text for text in column]
            for column in zip(*parts, strict=True)
        )
        columns.append([heading, *values])
        if any(isinstance(cell, WithError) for cell in cells):
            columns.append([f"{heading} MCSE", *errors])
    return _text(zip(*columns, strict=True))


def replicates(results: Results) -> Iterator[bytes]:
    """The rows of `replicates.parquet`, a piece at a time."""
    outputs = list(dict.fromkeys(name for rows in results.cells.values() for name in rows.outputs))
    yield _text([[*results.factors, *ROW_COLUMNS, *outputs]]).encode(errors="replace")
    for number, condition in enumerate(results.conditions):
        for label in results.methods:
            lead = [*map(level_text, condition.values()), label]
            if not (cell := results.cells.get((number, label))):
                continue
            for start in range(0, len(cell), _CHUNK):
                rows = cell[start : start + _CHUNK]
                numbers = [rows.seconds.tolist(), *(rows.column(name).tolist() for name in outputs)]
                statuses = [Status(status).name for status in rows.status.tolist()]
                rest = zip(rows.replicate.tolist(), statuses, rows.message, *numbers, strict=True)
                yield _text([*lead, *row] for row in rest).encode(errors="replace")
