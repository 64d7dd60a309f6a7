"""Turn a table that was typed from a paper into an entry's expected values."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from simstudy.config.document import Document, Problem
from simstudy.config.entries import Entry, ExpectedValue
from simstudy.config.load import Config
from simstudy.config.printed import Printed
from simstudy.config.reporting import entry_problems
from simstudy.config.study import Study
from simstudy.design import ESTIMAND, Level, level_text
from simstudy.errors import InputError, suggest
from simstudy.readers.layout import is_value
from simstudy.readers.numbers import MISSING
from simstudy.readers.read import read_table
from simstudy.stats.measures import MEASURES

MOST_CELLS = 20_000
_NUMERAL = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,3})?"
_MARKS = r"[\s*†‡]*"
_CELL = re.compile(rf"({_NUMERAL})\s*(%?){_MARKS}(?:\(\s*<?{_NUMERAL}\s*%?\s*\){_MARKS})?")
_PER_CENT = re.compile(r"[\s,]*(\(%\)|%)$")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_KEYWORDS = ("method", "measure", ESTIMAND, "value", "scale", "mcse")


@dataclass(frozen=True)
class _WithTables(Document):
    """Sends the user to the table's line for an estimand, which only the rows show to be wrong."""

    estimands: Mapping[tuple[int, str], str] = field(default_factory=dict)  # by entry and name

    def refuse(self, problems: Iterable[Problem]) -> None:
        problems = list(problems)
        for place, message in problems:
            for (index, name), line in self.estimands.items():
                if place == ("report", index, "expected") and f'no estimand "{name}"' in message:
                    raise InputError(f"{line}: {message}")
        super().refuse(problems)


def with_published_values(config: Config) -> Config:
    """With the values of each `expected.file` before those that the entry lists."""
    entries, estimands = list(config.study.report), dict[tuple[int, str], str]()
    for index, entry in enumerate(entries):
        if not (entry.expected and entry.expected.file):
            continue
        config.document.refuse(config.problems)  # names cannot be looked up in a faulty study
        start = config.document.path.parent if config.document.path else Path()
        lines, values = _Sheet(start / entry.expected.file, entry, config.study).read()
        for place, message in entry_problems([_expecting(entry, values)], config.study.design):
            raise InputError(f"{lines[int(place[4])]}: {message}")
        for line, value in zip(lines, values, strict=True):
            if ESTIMAND in value.at:
                estimands.setdefault((index, value.at[ESTIMAND]), line)
        entries[index] = _expecting(entry, values + entry.expected.values)
    return replace(
        config,
        study=config.study.model_copy(update={"report": entries}),
        document=_WithTables(**vars(config.document), estimands=estimands),
    )


def _expecting(entry: Entry, values: list[ExpectedValue]) -> Entry:
    assert entry.expected
    expected = entry.expected.model_copy(update={"values": values})
    return entry.model_copy(update={"expected": expected})


def _loosely(text: str) -> str:
    """Without letter case and spaces, and with a number spelled one way."""
    text = "".join(unicodedata.normalize("NFKC", text).casefold().split()).replace("−", "-")
    if re.fullmatch(_NUMERAL, text) and not _GROUPED.fullmatch(text):
        return level_text(float(text.replace(",", ".")))
    return text


class _Sheet:
    """One table, read with the names that its entry and study have."""

    def __init__(self, path: Path, entry: Entry, study: Study) -> None:
        self.table = read_table(path, skip_notes=False)
        self.entry, self.labels = entry, study.labels
        if len(self.table) * len(self.table.names) > MOST_CELLS:
            raise InputError(f"{path}: a published table may have at most {MOST_CELLS:,} cells")
        self.cells = [self.table.text(at).to_pylist() for at in range(len(self.table.names))]
        design = study.design
        self.levels: dict[str, dict[str, Level]] = {
            factor: {level_text(level): level for level in design.levels(factor)}
            for factor in design.factors
        }
        self.names = {"method": design.methods, "measure": list(entry.reported)}
        self.keys: dict[str, int] = {}  # the columns that label a row
        self.numbers: dict[int, dict[str, str]] = {}  # the others, with what their heading fixes
        self.scale: int | None = None
        self.measure_text = ""  # as the row being read spells it, perhaps with a per cent sign
        for column, heading in enumerate(self.table.names):
            self._place(column, heading)

    def read(self) -> tuple[list[str], list[ExpectedValue]]:
        """The values, after the file and line of each."""
        self._check_decimal_mark()
        self._check_nothing_was_skipped()
        lines, values, seen = [], [], dict[tuple[str, ...], int]()
        for row, labels, scale in self._rows():
            for column, fixed in self.numbers.items():
                names = labels | fixed
                if not (number := self._number(column, row, names, scale)):
                    continue
                if (key := tuple(names[name] for name in sorted(names))) in seen:
                    problem = f"is for the same cell as {self.table.where(seen[key])}"
                    raise self.table.refuse(column, row, f"{problem}. Is a factor missing?")
                seen[key] = row
                measure, method = names.pop("measure"), names.pop("method", None)
                at = {name: self.levels.get(name, {}).get(own, own) for name, own in names.items()}
                lines.append(self._line(row))
                values.append(ExpectedValue(at=at, method=method, **{measure: number}))
        if not values:
            raise InputError(f"{self.table.path}: the table has no values")
        return lines, values

    def _line(self, row: int, above: int = 0) -> str:
        path, lines = self.table.path, self.table.lines
        return str(path) if lines is None else f"{path}:{max(lines[row] - above, 1)}"

    def _matches(self, text: str, names: Iterable[str]) -> list[str]:
        """By name, label or title: as it is spelled, or else in any letter case."""
        spellings = [{name: name for name in names}]
        spellings.append({name: self.labels.get(name, name) for name in spellings[0]})
        titled = [name for name in self.entry.built_in if name in spellings[0]]
        spellings.append({name: MEASURES[name].title for name in titled if name in MEASURES})
        for spell in (str, _loosely):
            for own in spellings:
                if found := [name for name in own if spell(own[name]) == spell(text)]:
                    return found
        return []

    def _find(self, text: str, names: list[str], noun: str, line: str) -> str:
        found = self._matches(text, names) or [
            name
            for name in self._matches(_PER_CENT.sub("", text), names)
            if name in self.names["measure"]
        ]
        if len(found) > 1:
            raise InputError(f'{line}: "{text}" could be "{found[0]}" or "{found[1]}"')
        if not found:
            raise InputError(f'{line}: there is no {noun} "{text}".{suggest(text, names)}')
        return found[0]

    def _place(self, column: int, heading: str) -> None:
        cells, line = self.cells[column], self._line(0, above=1)
        counts = [list(map(str, range(first, first + len(cells)))) for first in (0, 1)]
        if not heading and (not any(cells) or cells in counts):  # the row numbers of R or pandas
            return
        known = [*self.levels, *_KEYWORDS, *self.names["measure"], *self.names["method"]]
        name = self._find(heading, known, "factor, method or measure", line)
        # A method may be called "Mean", like a measure, and a factor "scale".
        others = [other for at, other in enumerate(self.table.names) if at != column]
        free = [key for key in self.names if not any(self._matches(one, [key]) for one in others)]
        if name in self.keys or (name == "scale" and self.scale is not None):
            raise InputError(f'{line}: two columns are for "{name}"')
        if name in (*self.levels, *self.names, ESTIMAND):
            self.keys[name] = column
        elif fixes := [key for key in free if name in self.names[key]]:
            self.numbers[column] = {fixes[0]: name}
        elif name == "value":
            self.numbers[column] = {}
        elif name == "scale":
            self.scale = column
        elif name != "mcse":
            raise InputError(f'{line}: "{heading}" heads a column, but the rows already name that')
        if column in self.numbers and "measure" in free and "measure" not in self.numbers[column]:
            if len(self.names["measure"]) > 1:
                raise InputError(f'{line}: add a column "measure" to say what "{heading}" holds')
            self.numbers[column]["measure"] = self.names["measure"][0]

    def _rows(self) -> Iterator[tuple[int, dict[str, str], float]]:
        """Each with its labels and scale. Blanks before a row's first label repeat those above."""
        labels, scale = dict[str, str](), 1.0
        for row in range(len(self.table)):
            is_leading, repeated = True, set()
            for key, column in self.keys.items():
                if text := self.cells[column][row]:
                    labels[key], is_leading = self._label(key, text, self._line(row)), False
                    if key == "measure":
                        self.measure_text = text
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

    def _label(self, key: str, text: str, line: str) -> str:
        if key in self.levels:
            return self._find(text, list(self.levels[key]), f"level of {key}", line)
        if key in self.names:
            return self._find(text, self.names[key], key, line)
        named = [name for _, name in self.entry.estimands_named()]
        return next(iter(self._matches(text, [*named, *self.labels])), text)

    def _scale(self, column: int, row: int) -> float:
        with contextlib.suppress(ValueError):
            scale = float(_loosely(self.cells[column][row].lstrip("x×")))
            if 1e-15 <= scale <= 1e15 and math.log10(scale).is_integer():
                return scale
        raise self.table.refuse(column, row, "is no power of ten, such as 10 or 100")

    def _parts(self, column: int, row: int) -> re.Match[str] | None:
        """The numeral and any per cent sign, or None for an empty cell."""
        text = self.cells[column][row].strip()
        if re.fullmatch(MISSING, text, re.IGNORECASE):
            return None
        if found := _CELL.fullmatch(re.sub("[−–]", "-", text)):
            return found
        raise self.table.refuse(column, row, "is not a number. Leave a cell empty to skip it")

    def _check_nothing_was_skipped(self) -> None:
        """A short last row of cells such as "0.5 (0.1)" looks like a footnote to `read_table`."""
        cells = (text for column in self.numbers for text in self.cells[column])
        if self.table.notes and any(_CELL.fullmatch(text) and not is_value(text) for text in cells):
            cure = 'Give a row all its fields, and start a note with "#"'
            raise InputError(f"{self._line(-1, above=-1)}: this may be a row or a note. {cure}")

    def _check_decimal_mark(self) -> None:
        """A comma is one only if no number has a point, and not all could be thousands."""
        cells = ((column, row) for row in range(len(self.table)) for column in self.numbers)
        numerals = {cell: found[1] for cell in cells if (found := self._parts(*cell))}
        commas = {cell: text for cell, text in numerals.items() if "," in text}
        has_points = any("." in text for text in numerals.values())
        if commas and (has_points or all(map(_GROUPED.fullmatch, commas.values()))):
            problem = "has an unclear comma. Write decimal points, and do not group thousands"
            raise self.table.refuse(*next(iter(commas)), problem)

    def _number(self, column: int, row: int, names: dict[str, str], scale: float) -> Printed | None:
        if not (parts := self._parts(column, row)):
            return None
        numeral, name = parts[1].replace(",", "."), names["measure"]
        if not math.isfinite(float(numeral) / scale):
            raise self.table.refuse(column, row, "is too large")
        measure = MEASURES[name if name in self.entry.built_in else "mean"]
        titles = [self.table.names[column], self.measure_text]
        in_per_cent = parts[2] or any(
            _PER_CENT.search(title) and self._matches(title, self.names["method"]) == []
            for title in titles
        )
        if in_per_cent and not measure.is_percentage:
            if scale not in (1, 100):
                raise self.table.refuse(column, row, f"is in per cent, but its scale is {scale:g}")
            scale = 100
        number = Printed.of(numeral).times(1 / scale)
        if measure.is_share and not 0 <= number.value <= 1:
            problem = 'is no share from 0 to 1. For per cent, add a "%" or a column "scale" of 100'
            raise self.table.refuse(column, row, problem)
        return number
