"""A report as plain text and pictures. Each format does its own escaping."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from simstudy.errors import counted

NOTHING = "n/a"
MARK = "†"  # on a value whose rows had trouble


class WithError(NamedTuple):
    value: str
    mcse: str
    mark: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.mcse}){self.mark}"


CellText = str | WithError


class ColumnGroup(NamedTuple):
    """Columns under one heading, such as a method's. A lone column may have an empty name."""

    heading: str
    columns: list[str]


def plain_groups(*headings: str) -> list[ColumnGroup]:
    return [ColumnGroup(heading, [""]) for heading in headings]


@dataclass(frozen=True)
class Table:
    """Each row has a cell for each of `keys`, which label it, and then for each column."""

    name: str
    title: str
    keys: list[str]
    groups: list[ColumnGroup]
    rows: list[list[CellText]]
    note: str = ""
    main: bool = False  # printed in the terminal

    @property
    def has_subheadings(self) -> bool:
        return any(name for group in self.groups for name in group.columns)

    @property
    def flat_headings(self) -> list[str]:
        return self.keys + [
            f"{heading}: {name}" if name else heading
            for heading, names in self.groups
            for name in names
        ]

    @property
    def lowest_headings(self) -> list[str]:
        return self.keys + [name or heading for heading, names in self.groups for name in names]

    @property
    def sparse_rows(self) -> list[list[CellText]]:
        """As papers print them: leading labels that repeat those above are blank."""
        rows = self.rows[:1]
        for above, row in itertools.pairwise(self.rows):
            same = 0
            while same < len(self.keys) - 1 and row[same] == above[same]:
                same += 1
            rows.append([*[""] * same, *row[same:]])
        return rows

    def shortened(self, most_rows: int) -> "Table":
        if len(self.rows) <= most_rows:
            return self
        rest = f"First {most_rows:,} of {len(self.rows):,} rows: tables/{self.name}.csv has all."
        return replace(self, rows=self.rows[:most_rows], note=f"{rest} {self.note}".strip())

    def widths(self, widest_text: int) -> list[int]:
        """In characters, if labels and headings wrap at `widest_text`."""
        headings = self.lowest_headings
        longest = [max(map(len, map(str, column))) for column in zip(*self.rows, strict=True)]
        return [
            max(min(len(heading), widest_text // 2), min(length, widest_text))
            for heading, length in zip(headings, longest or [0] * len(headings), strict=True)
        ]

    def split(self, width: int, widest_text: int, gap: float) -> Iterator["Table"]:
        """Parts that fit `width` characters, each with the keys and some of the groups."""
        widths = [own + gap for own in self.widths(widest_text)]
        n_keys, parts = len(self.keys), list[list[int]]()
        starts = list(itertools.accumulate([n_keys, *(len(one.columns) for one in self.groups)]))
        for index in range(len(self.groups)):
            first = starts[parts[-1][0]] if parts else 0
            if parts and sum(widths[:n_keys] + widths[first : starts[index + 1]]) <= width:
                parts[-1].append(index)
            else:
                parts.append([index])
        for part in parts:
            columns = slice(starts[part[0]], starts[part[-1] + 1])
            rows = [row[:n_keys] + row[columns] for row in self.rows]
            yield replace(self, groups=[self.groups[index] for index in part], rows=rows)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    pdf: bytes


@dataclass(frozen=True)
class Facts:
    """Terms, each with one or more lines."""

    items: dict[str, list[str]]


@dataclass(frozen=True)
class Command:
    text: str


Block = str | Table | Picture | Facts | Command


@dataclass(frozen=True)
class Section:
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
    """`notices` open it: that the run is partial, that methods failed, and the verdict."""

    title: str
    notices: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks + section.folded]
