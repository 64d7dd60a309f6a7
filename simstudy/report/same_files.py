"""Compare a published file with the one that the rows give, as a reader would see the two."""

import csv
import io
import itertools
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from simstudy.core.design import SUMMARY_LEAD, SUMMARY_TAIL
from simstudy.report.about import PROVENANCE, STALE
from simstudy.report.findings import TO_SEE_THE_WORST

ROUNDING = 1e-9  # the relative difference that another machine's arithmetic may make
SUMMARY_VALUES = SUMMARY_TAIL[1:]
SUMMARY_NUMBERS = tuple(name for name in SUMMARY_VALUES if name not in ("verdict", "is_best"))

_Summary = dict[tuple[tuple[str, str], ...], dict[str, str]]  # each row by the columns that name it
_NUMBER = re.compile(r"[-−]?\d+(?:\.\d+)?(?:e[-−+]?\d+)?")
# An embedded figure depends on the machine's fonts, and a command on where it is to be typed.
_NOT_FROM_THE_ROWS = re.compile(f'(?<=;base64,)[^"]*|(?<={TO_SEE_THE_WORST}).*')
_PROVENANCE_HEADING = re.compile(f"(## |<h2[^>]*>)?{PROVENANCE}(</h2>)?")
_SHOWN = 80  # characters of a line that differs
_BEFORE = 30  # of those, before the first difference


def summary_differences(
    stored: bytes, recomputed: bytes, columns: Sequence[str] = SUMMARY_VALUES
) -> list[str]:
    """Describe each estimate in which two summary files differ by more than rounding.

    Of the `columns`, one that only one of the two has is ignored.
    """
    if stored == recomputed:  # as is usual, and parsing takes many times the files' memory
        return []
    old, new = _parsed(stored), _parsed(recomputed)
    differences = []
    for key in {**old, **new}:
        name = ", ".join(f"{column} = {text}" for column, text in key if column != SUMMARY_LEAD[1])
        if key not in old or key not in new:
            differences.append(
                f"summary.csv {'has no' if key in new else 'should have no'} row for {name}"
            )
            continue
        for column in columns:
            was, should = old[key].get(column), new[key].get(column)
            if was is not None and should is not None and not _is_same(was, should):
                differences.append(
                    f"summary.csv has the {column} {was} for {name}, and the rows give {should}"
                )
                break
    return differences


def rows_difference(stored: Path, pieces: Iterable[bytes]) -> str | None:
    """Describe the first line of a CSV file of rows that differs by more than rounding."""
    rebuilt = (line for piece in pieces for line in piece.splitlines())
    with stored.open("rb") as file:
        pairs = itertools.zip_longest(file, rebuilt, fillvalue=b"")
        for number, (old, new) in enumerate(pairs, 1):
            if old.rstrip(b"\r\n") == new:
                continue
            was, should = (_text(line).rstrip("\r\n") for line in (old, new))
            fields = itertools.zip_longest(was.split(","), should.split(","), fillvalue="")
            if not all(itertools.starmap(_is_same, fields)):
                return _described(stored.name, number, was, should)
    return None


class Text:
    """This holds the lines of a page or a table that should follow from the rows, numbered.

    Those that tell of the run and not of its rows are left out, since a later run rewrites them.
    """

    def __init__(self, name: str, content: bytes) -> None:
        text = _paragraphs(content) if name.endswith(".docx") else _text(content)
        lines = _NOT_FROM_THE_ROWS.sub("", "\n".join(text.splitlines())).splitlines()
        headings = [at for at, line in enumerate(lines) if _PROVENANCE_HEADING.fullmatch(line)]
        if headings:
            lines = lines[: headings[-1]]
        self.name = name
        self.lines = [
            (number, line) for number, line in enumerate(lines, 1) if line and STALE not in line
        ]

    @property
    def numbers(self) -> list[str]:
        return [number for _, line in self.lines for number in _NUMBER.findall(line)]

    @property
    def words(self) -> list[str]:
        return [_NUMBER.sub("", line) for _, line in self.lines]

    def difference_from(self, rebuilt: "Text") -> str | None:
        """Describe the first line that differs."""
        end = (self.lines[-1][0] + 1 if self.lines else 1, "")
        pairs = itertools.zip_longest(self.lines, rebuilt.lines, fillvalue=end)
        for (number, was), (_, should) in pairs:
            if was != should:
                return _described(self.name, number, was, should)
        return None


def _described(name: str, line: int, was: str, should: str) -> str:
    alike = os.path.commonprefix([was, should])  # noqa: RUF071 - these are not paths
    start = max(len(alike) - _BEFORE, 0)
    was, should = (text[start : start + _SHOWN].strip() for text in (was, should))
    return f'{name}:{line} has "{was}", where the rows and the config give "{should}"'


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")


def _paragraphs(document: bytes) -> str:
    """Extract a Word document's text, with a line for each paragraph. A damaged one has none."""
    try:
        with zipfile.ZipFile(io.BytesIO(document)) as archive:
            markup = _text(archive.read("word/document.xml"))
    except (zipfile.BadZipFile, zlib.error, KeyError):
        return ""
    return re.sub("<[^>]*>", "", markup.replace("</w:p>", "\n"))


def _parsed(content: bytes) -> _Summary:
    rows: _Summary = {}
    for row in csv.DictReader(io.StringIO(_text(content)), restval=""):
        key = tuple(
            (str(column), str(text))
            for column, text in row.items()
            if column not in SUMMARY_VALUES and text
        )
        while key in rows:
            key = (*key, ("repeated", "true"))
        rows[key] = row
    return rows


def _is_same(first: str, second: str) -> bool:
    try:
        return first == second or math.isclose(
            float(first), float(second), rel_tol=ROUNDING, abs_tol=1e-14
        )
    except ValueError:
        return False
