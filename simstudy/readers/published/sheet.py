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
from simstudy.readers.numbers import is_gap
from simstudy.readers.published.column_roles import ColumnRoles
from simstudy.readers.published.headings import read_with_headings
from simstudy.readers.published.names import GROUPED, NUMERAL, PER_CENT, TIMES, Names, readings
from simstudy.stats.measures import MEASURES

MOST_CELLS = 20_000
_MARKS = r"[\s*†‡]*"
# A number, perhaps with a per cent sign, marks and an MCSE in parentheses: 93.1%* (0.4).
_CELL = re.compile(
    rf"(?P<numeral>{NUMERAL})\s*(?P<per_cent>%?){_MARKS}"
    rf"(?:\(\s*(?:<?{NUMERAL}\s*%?|[-—]|NA)\s*\){_MARKS})?"
)


class Sheet:
    """Reads one published table into expected values for an entry."""

    def __init__(self, path: Path, entry: Entry, study: Study) -> None:
        self.entry, self.names = entry, Names(entry, study)
        self.table, self.headings = read_with_headings(path, self.names)
        if len(self.table) * len(self.table.names) > MOST_CELLS:
            raise InputError(f"{path}: a published table may have at most {MOST_CELLS:,} cells")
        self.cells = [self.table.text(at).to_pylist() for at in range(len(self.table.names))]
        self.roles = ColumnRoles(self.names, self.headings, self.cells, self._line(0, above=1))
        self.row_titles: dict[str, str] = {}  # this row's labels as typed, perhaps with a "%"
        self.skipped: dict[str, None] = {}  # what `partial` has left out

    def read(self) -> list[tuple[str, ExpectedValue]]:
        """Return each expected value as a pair: its "file:line", and the value."""
        self._check_decimal_mark()
        found, in_per_cent = [], self._in_per_cent()
        seen: dict[tuple[str, ...], int] = {}  # the row of each cell of the study
        is_partial = self.entry.expected and self.entry.expected.partial
        for row, labels, scale in self._rows():
            for column, fixed in self.roles.numbers.items():
                cell = labels | fixed
                if not self._parts(column, row):
                    continue
                if is_partial and (lacking := self.names.outside(cell)):
                    self.skipped[describe(lacking)] = None
                    continue
                if (key := tuple(cell[name] for name in sorted(cell))) in seen:
                    problem = f"is for the same cell as {self.table.where(seen[key])}"
                    raise self.table.refuse(column, row, f"{problem}. Is a factor missing?")
                seen[key] = row
                number = self._number(column, row, cell, scale, in_per_cent)
                measure, method = cell.pop("measure"), cell.pop("method", None)
                at = {
                    name: self.names.levels.get(name, {}).get(text, text)
                    for name, text in cell.items()
                }
                value = ExpectedValue(at=at, method=method, **{measure: number})
                found.append((self._line(row), value))
        if not found:
            lacked = "values for this entry" if self.skipped else "values"
            raise InputError(f"{self.table.path}: the table has no {lacked}")
        return found

    def _line(self, row: int, above: int = 0) -> str:
        path, lines = self.table.path, self.table.lines
        return str(path) if lines is None else f"{path}:{max(lines[row] - above, 1)}"

    def _rows(self) -> Iterator[tuple[int, dict[str, str], float]]:
        """Yield each row's index, labels and scale. Leading blanks repeat the labels above."""
        labels: dict[str, str] = {}
        scale = 1.0
        for row in range(len(self.table)):
            is_leading, repeated = True, set()
            for key, column in self.roles.labels.items():
                if text := self.cells[column][row]:
                    labels[key] = self.names.level(key, text, self._line(row))
                    self.row_titles[key], is_leading = text, False
                elif is_leading and key in labels:
                    repeated.add(key)
                elif any(self.cells[at][row] for at in self.roles.numbers):
                    problem = "is empty. Only a row's first labels can repeat those above"
                    raise self.table.refuse(column, row, problem)
                else:  # a row that only heads those below it
                    labels.pop(key, None)
            scale = self._scale(row, scale, repeated)
            yield row, dict(labels), scale

    def _scale(self, row: int, above: float, repeated: set[str]) -> float:
        """Read a row's scale. A row that repeats the measure above repeats its scale too.

        Any other blank is 1, but is refused where it could be meant to repeat, as a label's does.
        """
        if (column := self.roles.scale) is None:
            return 1
        if text := self.cells[column][row]:
            with contextlib.suppress(ValueError):
                scale = max(map(float, readings(text.lstrip("x×"))))
                if is_power_of_ten(scale):
                    return scale
            raise self.table.refuse(column, row, "is no power of ten, such as 10 or 100")
        if "measure" in repeated:
            return above
        if above != 1 and repeated and "measure" not in self.roles.labels:
            raise self.table.refuse(column, row, f"is empty. Write 1 or {above:g}")
        return 1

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
        cells = ((column, row) for row in range(len(self.table)) for column in self.roles.numbers)
        numerals = {cell: found["numeral"] for cell in cells if (found := self._parts(*cell))}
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
            for column, fixed in self.roles.numbers.items():
                parts, cell = self._parts(column, row), labels | fixed
                if not parts or parts["per_cent"] or scale != 1:
                    continue
                is_above_one = abs(float(parts["numeral"].replace(",", "."))) > 1
                is_share = cell["measure"] in MEASURES and MEASURES[cell["measure"]].is_share
                if is_above_one and (is_share or self.roles.has_levels_across):
                    names |= {cell["measure"], cell.get(OUTPUT, "")}
        return names & set(self.entry.percent)

    def _number(
        self, column: int, row: int, cell: dict[str, str], scale: float, in_per_cent: set[str]
    ) -> Printed:
        """Read a cell's number and undo its scale: the file's if stated, or else the entry's."""
        parts, name = self._parts(column, row), cell["measure"]
        assert parts
        measure = MEASURES[name if name in self.entry.built_in else "mean"]
        titles = self._titles_of_measure(column)
        times = [
            max(map(float, readings(found[1]))) for found in map(TIMES.search, titles) if found
        ]
        if (parts["per_cent"] or any(map(PER_CENT.search, titles))) and not measure.is_percentage:
            if scale not in (1, 100):
                raise self.table.refuse(column, row, f"is in per cent, but its scale is {scale:g}")
            scale = 100
        elif times and scale == 1:
            scale = math.prod(times)
        elif self.roles.scale is None:
            scale = math.prod(
                100 if scaled in in_per_cent else self.entry.scale.get(scaled, 1)
                for scaled in (name, cell.get(OUTPUT, ""))
            )
        numeral = parts["numeral"].replace(",", ".")
        if not (is_power_of_ten(scale) and math.isfinite(float(numeral) / scale)):
            raise self.table.refuse(column, row, "is too large, or its scale is no power of ten")
        number = Printed.of(numeral).times(1 / scale)
        if measure.is_share and not 0 <= number.value <= 1:
            problem = 'is no share from 0 to 1. For per cent, add a "%" or a column "scale" of 100'
            raise self.table.refuse(column, row, problem)
        return number

    def _titles_of_measure(self, column: int) -> list[str]:
        """List a cell's headings and labels that name its measure or output, as they were typed."""
        scalable = [*self.names.known["measure"], *self.entry.subjects, "value"]
        of_row = [self.row_titles.get(key, "") for key in ("measure", OUTPUT)]
        return [
            title
            for title in (*self.headings[column], *of_row)
            if self.names.matches(title, scalable) and not self.names.has("method", title)
        ]
