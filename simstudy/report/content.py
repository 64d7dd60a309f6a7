"""These classes hold a report as plain text and pictures. Each format does its own escaping."""

import itertools
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from simstudy.core import digits
from simstudy.core.errors import counted, without_home

MARK = "†"  # on a value whose rows had trouble
DISAGREES_MARK = "*"
_LONGEST_WORD = 40  # characters. A longer one is broken, or it would run off the page


class Value(NamedTuple):
    """A value is a number in a table, rounded for display, with its MCSE and any marks."""

    value: str
    mcse: str = ""
    mark: str = ""
    is_best: bool = False  # set in bold

    def __str__(self) -> str:
        return f"{self.value} ({self.mcse}){self.mark}" if self.mcse else self.value + self.mark


CellText = str | Value


def typeset(cell: CellText) -> str:
    """Return a cell's text for a page, on which a number has a true minus sign."""
    return digits.with_minus(str(cell)) if isinstance(cell, Value) else cell


def is_bold(cell: CellText) -> bool:
    return isinstance(cell, Value) and cell.is_best


def width_needed(text: str, usual: int) -> int:
    """Return the width of a text that wraps at `usual` characters, but not inside a word."""
    if len(text) <= usual:
        return len(text)
    words = textwrap.wrap(text, 1, break_long_words=False)
    return max([usual, *(min(len(word), _LONGEST_WORD) for word in words)])


class Column(NamedTuple):
    """A column has a text for each row of headings, and a `name` that joins them in one line."""

    name: str
    headings: tuple[str, ...]
    is_prose: bool = False  # which a terminal sets flush left


def plain_columns(*names: str) -> list[Column]:
    return [Column(name, (name,)) for name in names]


class Span(NamedTuple):
    """A span is a heading over the columns from `start` up to `end`, counting the keys too."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Table:
    """A table holds cells that are ready to be written in any format.

    `keys` head the columns that label the rows. Each row has a cell for each key, and then one for
    each of `columns`.
    """

    name: str
    title: str
    keys: list[str]
    columns: list[Column]
    rows: list[list[CellText]]
    note: str = ""
    main: bool = False  # printed in the terminal
    measure: str = ""  # what all the cells hold, with its scale, if no heading says so
    is_bare: bool = False  # in LaTeX it is only a `tabular`

    @property
    def upper_headings(self) -> list[list[Span]]:
        """The rows of headings above the lowest, from the top."""
        rows = []
        for depth in range(1, len(self.columns[0].headings)):
            spans, start = [], len(self.keys)
            for texts, run in itertools.groupby(column.headings[:depth] for column in self.columns):
                end = start + len(list(run))
                spans.append(Span(texts[-1], start, end))
                start = end
            rows.append(spans)
        return rows

    @property
    def flat_headings(self) -> list[str]:
        return self.keys + [column.name for column in self.columns]

    @property
    def lowest_headings(self) -> list[str]:
        return self.keys + [column.headings[-1] for column in self.columns]

    @property
    def sparse_rows(self) -> list[list[CellText]]:
        """The rows as papers print them, with leading labels blank if they repeat those above."""
        rows = self.rows[:1]
        for above, row in itertools.pairwise(self.rows):
            same = 0
            while same < len(self.keys) - 1 and row[same] == above[same]:
                same += 1
            rows.append([*[""] * same, *row[same:]])
        return rows

    def shortened(self, most_rows: int) -> "Table":
        """Keep at most `most_rows` rows, with a note that says where to find the rest."""
        if len(self.rows) <= most_rows:
            return self
        rest = f"First {most_rows:,} of {len(self.rows):,} rows: tables/{self.name}.csv has all."
        return replace(self, rows=self.rows[:most_rows], note=f"{rest} {self.note}".strip())

    def widths(self, widest_text: int) -> list[int]:
        """Return each column's width in characters, if texts wrap between words."""
        widths = []
        for at, heading in enumerate(self.lowest_headings):
            cells = (width_needed(str(row[at]), widest_text) for row in self.rows)
            widths.append(max([width_needed(heading, widest_text // 2), *cells]))
        for text, start, end in itertools.chain(*self.upper_headings):
            widths[start] += max(0, width_needed(text, 1) - sum(widths[start:end]))
        return widths

    def split(self, width: float, widest_text: int, gap: float) -> Iterator["Table"]:
        """Split the columns into tables that fit `width` characters, each with the keys.

        Columns under one heading stay together if they fit.
        """
        widths = [needed + gap for needed in self.widths(widest_text)]
        n_keys = len(self.keys)
        room = width - sum(widths[:n_keys])
        units = [Span("", at, at + 1) for at in range(n_keys, len(widths))]
        for spans in self.upper_headings:
            if all(sum(widths[start:end]) <= room for _, start, end in spans):
                units = spans
                break
        parts: list[slice] = []
        for _, start, end in units:
            if parts and sum(widths[parts[-1].start : end]) <= room:
                start = parts.pop().start
            parts.append(slice(start, end))
        for part in parts:
            columns = self.columns[part.start - n_keys : part.stop - n_keys]
            yield replace(
                self, columns=columns, rows=[row[:n_keys] + row[part] for row in self.rows]
            )


@dataclass(frozen=True)
class Picture:
    """A picture is a finished figure, in both file formats, with its caption."""

    name: str
    caption: str
    png: bytes
    pdf: bytes


@dataclass(frozen=True)
class Facts:
    """Facts are shown as a list of terms, each with one or more lines of text."""

    items: dict[str, list[str]]

    def without_home(self) -> "Facts":
        """Hide the user's home folder in any paths, since a report is for others to read."""
        return Facts({term: [*map(without_home, lines)] for term, lines in self.items.items()})


@dataclass(frozen=True)
class Command:
    """A command is text for a shell, and is shown as code."""

    text: str


Block = str | Table | Picture | Facts | Command


@dataclass(frozen=True)
class Section:
    """A section is a titled part of the report, such as the results of one entry."""

    title: str
    blocks: list[Block]
    folded: list[Block] = field(default_factory=list)  # for a reader who asks for more

    @property
    def folded_title(self) -> str:
        kinds = {"table": Table, "figure": Picture}
        sizes = {
            noun: sum(isinstance(block, kind) for block in self.folded)
            for noun, kind in kinds.items()
        }
        counts = " and ".join(counted(size, noun) for noun, size in sizes.items() if size)
        return f"More: {counts}" if counts else "More"


@dataclass(frozen=True)
class Report:
    """A report holds everything that the formats write out.

    `notices` open it with the findings: the verdict, the claims, and any cause for doubt.
    """

    title: str
    notices: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    numbers: dict[str, str] = field(default_factory=dict)  # that a manuscript quotes, by name

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks + section.folded]
