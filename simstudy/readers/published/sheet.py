"""Read the numbers of a published table, each with the cell of the study that it is for."""

import contextlib
import math
import re
from collections.abc import Iterator
from pathlib import Path

from simstudy.config.entries import Entry, ExpectedValue
from simstudy.config.printed import Printed, is_power_of_ten
from simstudy.config.study import Study
from simstudy.core.design import OUTPUT, describe
from simstudy.core.errors import InputError
from simstudy.readers.numbers import is_gap, is_value
from simstudy.readers.published.headings import levels_in, read_with_headings
from simstudy.readers.published.names import GROUPED, NUMERAL, PER_CENT, TIMES, Names, readings
from simstudy.stats.measures import MEASURES

MOST_CELLS = 20_000
_MARKS = r"[\s*†‡]*"
_CELL = re.compile(
    rf"({NUMERAL})\s*(%?){_MARKS}(?:\(\s*(?:<?{NUMERAL}\s*%?|[-—]|NA)\s*\){_MARKS})?"
)
_KEYWORDS = ("value", "scale", "mcse")


class Sheet:
    """Reads one published table into expected values for an entry."""

    def __init__(self, path: Path, entry: Entry, study: Study) -> None:
        self.entry, self.names = entry, Names(entry, study)
        self.table, self.headings = read_with_headings(path, self.names)
        if len(self.table) * len(self.table.names) > MOST_CELLS:
            raise InputError(f"{path}: a published table may have at most {MOST_CELLS:,} cells")
        self.cells = [self.table.text(at).to_pylist() for at in range(len(self.table.names))]
        self.keys: dict[str, int] = {}  # the columns that label a row
        self.numbers: dict[int, dict[str, str]] = {}  # the others, with what their headings fix
        self.scale: int | None = None
        self.row_titles: dict[str, str] = {}  # this row's labels as typed, perhaps with a "%"
        self.skipped: dict[str, None] = {}  # what `partial` has left out
        self.has_levels_across = False
        for column, headings in enumerate(self.headings):
            self._place(column, headings)

    def read(self) -> list[tuple[str, ExpectedValue]]:
        """Return each expected value as a pair: its "file:line", and the value."""
        self._check_decimal_mark()
        found, seen, in_per_cent = [], dict[tuple[str, ...], int](), self._in_per_cent()
        for row, labels, scale in self._rows():
            for column, fixed in self.numbers.items():
                cell = labels | fixed
                if not self._parts(column, row):
                    continue
                if (
                    self.entry.expected
                    and self.entry.expected.partial
                    and (lacking := self.names.outside(cell))
                ):
                    self.skipped[describe(lacking)] = None
                    continue
                if (key := tuple(cell[name] for name in sorted(cell))) in seen:
                    problem = f"is for the same cell as {self.table.where(seen[key])}"
                    raise self.table.refuse(column, row, f"{problem}. Is a factor missing?")
                seen[key], number = row, self._number(column, row, cell, scale, in_per_cent)
                measure, method = cell.pop("measure"), cell.pop("method", None)
                at = {
                    name: self.names.levels.get(name, {}).get(own, own)
                    for name, own in cell.items()
                }
                found.append(
                    (self._line(row), ExpectedValue(at=at, method=method, **{measure: number}))
                )
        if not found:
            raise InputError(
                f"{self.table.path}: the table has no "
                f"values{' for this entry' * bool(self.skipped)}"
            )
        return found

    def _line(self, row: int, above: int = 0) -> str:
        path, lines = self.table.path, self.table.lines
        return str(path) if lines is None else f"{path}:{max(lines[row] - above, 1)}"

    def _place(self, column: int, headings: list[str]) -> None:
        """Note what a column holds: the rows' labels, their scale, or numbers."""
        cells, line, names = self.cells[column], self._line(0, above=1), self.names
        counts = [list(map(str, range(first, first + len(cells)))) for first in (0, 1)]
        if headings == [""] and (not any(cells) or cells in counts):  # R's or pandas' row numbers
            return
        if names.matches(headings[-1], ["mcse"]):
            return
        others = [own[0] for at, own in enumerate(self.headings) if at != column and len(own) == 1]
        keys = [
            name for name in names.dimensions if any(names.matches(one, [name]) for one in others)
        ]
        known = [*names.dimensions, *_KEYWORDS, *names.known["measure"], *names.known["method"]]
        across = {*(self.entry.columns or ()), *[OUTPUT] * bool(self.entry.subjects[1:])} - {
            *keys,
            "method",
            "measure",
        }
        if len(headings) > 1 or (
            not names.matches(headings[0], known)
            and (across or self.entry.rows or is_value(headings[0]) or "=" in headings[0])
        ):
            self.numbers[column], self.has_levels_across = (
                levels_in(headings, names, keys, line),
                True,
            )
        elif not names.matches(headings[0], known) and names.may_skip(
            free := "measure" if "method" in keys else "method", headings[0]
        ):
            self.numbers[column] = {free: headings[0]}
        else:
            self._place_by_name(
                column, names.find(headings[0], known, "factor, method or measure", line), keys
            )
        if column in self.numbers and "measure" not in (*keys, *self.numbers[column]):
            if len(names.known["measure"]) > 1:
                raise InputError(
                    f'{line}: add a column "measure" to say what "{headings[-1]}" holds'
                )
            self.numbers[column]["measure"] = names.known["measure"][0]

    def _place_by_name(self, column: int, name: str, keys: list[str]) -> None:
        """Note what a column holds, from the name that heads it.

        Names can clash: a method may be called "Mean", like a measure, and a factor "scale".
        """
        line = self._line(0, above=1)
        if name in self.keys or (name == "scale" and self.scale is not None):
            raise InputError(f'{line}: two columns are for "{name}"')
        if name in self.names.dimensions:
            self.keys[name] = column
        elif fixes := [
            key
            for key in ("method", "measure")
            if key not in keys and name in self.names.known[key]
        ]:
            self.numbers[column] = {fixes[0]: name}
        elif name == "value":
            self.numbers[column] = {}
        elif name == "scale":
            self.scale = column
        else:
            raise InputError(
                f'{line}: "{self.headings[column][0]}" heads a column, but the rows '
                "already name that"
            )

    def _rows(self) -> Iterator[tuple[int, dict[str, str], float]]:
        """Yield each row's index, labels and scale. Leading blanks repeat the labels above."""
        labels, scale = dict[str, str](), 1.0
        for row in range(len(self.table)):
            is_leading, repeated = True, set()
            for key, column in self.keys.items():
                if text := self.cells[column][row]:
                    labels[key], is_leading = self.names.level(key, text, self._line(row)), False
                    self.row_titles[key] = text
                elif is_leading and key in labels:
                    repeated.add(key)
                elif any(self.cells[at][row] for at in self.numbers):
                    problem = "is empty. Only a row's first labels can repeat those above"
                    raise self.table.refuse(column, row, problem)
                else:  # a row that only heads those below it
                    labels.pop(key, None)
            if self.scale is not None and self.cells[self.scale][row]:
                scale = self._scale(self.scale, row)
            elif self.scale is not None and "measure" not in repeated:
                if scale != 1 and repeated and "measure" not in self.keys:
                    raise self.table.refuse(self.scale, row, f"is empty. Write 1 or {scale:g}")
                scale = 1
            yield row, dict(labels), scale

    def _scale(self, column: int, row: int) -> float:
        with contextlib.suppress(ValueError):
            if is_power_of_ten(
                scale := max(map(float, readings(self.cells[column][row].lstrip("x×"))))
            ):
                return scale
        raise self.table.refuse(column, row, "is no power of ten, such as 10 or 100")

    def _parts(self, column: int, row: int) -> re.Match[str] | None:
        """Split a cell into its numeral and any per cent sign. An empty cell gives None."""
        text = self.cells[column][row].strip()
        if is_gap(text):
            return None
        if found := _CELL.fullmatch(re.sub("[−–]", "-", text)):
            return found
        raise self.table.refuse(column, row, "is not a number. Leave a cell empty to skip it")

    def _check_decimal_mark(self) -> None:
        """Refuse commas in numbers unless they are clearly decimal marks.

        They are if no number has a point, and not all could be grouped thousands.
        """
        cells = ((column, row) for row in range(len(self.table)) for column in self.numbers)
        numerals = {cell: found[1] for cell in cells if (found := self._parts(*cell))}
        commas = {cell: text for cell, text in numerals.items() if "," in text}
        has_points = any("." in text for text in numerals.values())
        if commas and (has_points or all(map(GROUPED.fullmatch, commas.values()))):
            problem = "has an unclear comma. Write decimal points, and do not group thousands"
            raise self.table.refuse(*next(iter(commas)), problem)

    def _in_per_cent(self) -> set[str]:
        """Find which measures and outputs in the entry's `percent` the file has in per cent.

        The sign is a value above 1, which cannot be a fraction.
        """
        names = set()
        for row, labels, scale in self._rows():
            for column, fixed in self.numbers.items():
                parts, cell = self._parts(column, row), labels | fixed
                if (
                    parts
                    and scale == 1
                    and not parts[2]
                    and abs(float(parts[1].replace(",", "."))) > 1
                ):
                    is_share = cell["measure"] in MEASURES and MEASURES[cell["measure"]].is_share
                    names |= (
                        {cell["measure"], cell.get(OUTPUT, "")}
                        if is_share or self.has_levels_across
                        else set()
                    )
        return names & set(self.entry.percent)

    def _number(
        self, column: int, row: int, cell: dict[str, str], scale: float, in_per_cent: set[str]
    ) -> Printed:
        """Read a cell's number and undo its scale: the file's if stated, or else the entry's."""
        parts, name = self._parts(column, row), cell["measure"]
        assert parts
        measure = MEASURES[name if name in self.entry.built_in else "mean"]
        scalable = [*self.names.known["measure"], *self.entry.subjects, "value"]
        titles = [
            *self.headings[column],
            *(self.row_titles.get(key, "") for key in ("measure", OUTPUT)),
        ]
        titles = [
            title
            for title in titles
            if self.names.matches(title, scalable) and not self.names.has("method", title)
        ]
        times = [
            max(map(float, readings(found[1])))
            for title in titles
            if (found := TIMES.search(title))
        ]
        if (parts[2] or any(map(PER_CENT.search, titles))) and not measure.is_percentage:
            if scale not in (1, 100):
                raise self.table.refuse(column, row, f"is in per cent, but its scale is {scale:g}")
            scale = 100
        elif self.scale is None or (times and scale == 1):
            own = [
                100 if one in in_per_cent else self.entry.scale.get(one, 1)
                for one in (name, cell.get(OUTPUT, ""))
            ]
            scale = math.prod(times or own)
        numeral = parts[1].replace(",", ".")
        if not (is_power_of_ten(scale) and math.isfinite(float(numeral) / scale)):
            raise self.table.refuse(column, row, "is too large, or its scale is no power of ten")
        number = Printed.of(numeral).times(1 / scale)
        if measure.is_share and not 0 <= number.value <= 1:
            problem = 'is no share from 0 to 1. For per cent, add a "%" or a column "scale" of 100'
            raise self.table.refuse(column, row, problem)
        return number
