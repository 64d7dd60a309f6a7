"""Decide what each column of a published table holds: the rows' labels, their scale, or numbers.

Under the headings `n,method,bias,cover`, the first two columns label the rows. The others hold
numbers, and their headings fix the measure.
"""

from simstudy.core.design import OUTPUT
from simstudy.core.errors import InputError
from simstudy.readers.numbers import is_value
from simstudy.readers.published.headings import levels_in
from simstudy.readers.published.names import Names

_KEYWORDS = ("value", "scale", "mcse")


class ColumnRoles:
    """Sorts a table's columns by their headings. Errors cite `line`, where the headings end."""

    def __init__(
        self, names: Names, headings: list[list[str]], cells: list[list[str]], line: str
    ) -> None:
        self._names, self._headings, self._line = names, headings, line
        self.labels: dict[str, int] = {}  # the columns that label a row, by dimension
        self.numbers: dict[int, dict[str, str]] = {}  # the others, with what their headings fix
        self.scale: int | None = None
        self.has_levels_across = False
        for column, texts in enumerate(headings):
            is_filler = texts == [""] and _is_empty_or_row_numbers(cells[column])
            if not (is_filler or names.matches(texts[-1], ["mcse"])):
                self._place(column)

    def _place(self, column: int) -> None:
        names, line, headings = self._names, self._line, self._headings[column]
        keys = self._named_by_others(column)
        known = [*names.dimensions, *_KEYWORDS, *names.known["measure"], *names.known["method"]]
        is_known = names.matches(headings[0], known)
        free = "measure" if "method" in keys else "method"
        if len(headings) > 1 or (not is_known and self._may_be_level(headings[0], keys)):
            self.numbers[column] = levels_in(headings, names, keys, line)
            self.has_levels_across = True
        elif not is_known and names.may_skip(free, headings[0]):
            self.numbers[column] = {free: headings[0]}
        else:
            name = names.find(headings[0], known, "factor, method or measure", line)
            self._place_by_name(column, name, keys)
        if column in self.numbers and "measure" not in (*keys, *self.numbers[column]):
            if len(names.known["measure"]) > 1:
                raise InputError(
                    f'{line}: add a column "measure" to say what "{headings[-1]}" holds'
                )
            self.numbers[column]["measure"] = names.known["measure"][0]

    def _named_by_others(self, column: int) -> list[str]:
        """List the dimensions whose names head other columns, and which so label the rows."""
        names = self._names
        others = [
            texts[0] for at, texts in enumerate(self._headings) if at != column and len(texts) == 1
        ]
        return [
            name for name in names.dimensions if any(names.matches(text, [name]) for text in others)
        ]

    def _may_be_level(self, heading: str, keys: list[str]) -> bool:
        """Whether a heading may be a level, by its look or by the layout that the entry has."""
        entry = self._names.entry
        across = set(entry.columns or ())
        if len(entry.subjects) > 1:
            across.add(OUTPUT)
        across -= {*keys, "method", "measure"}
        return bool(across or entry.rows or is_value(heading) or "=" in heading)

    def _place_by_name(self, column: int, name: str, keys: list[str]) -> None:
        """Note what a column holds, from the name that heads it.

        Names can clash: a method may be called "Mean", like a measure, and a factor "scale".
        """
        if name in self.labels or (name == "scale" and self.scale is not None):
            raise InputError(f'{self._line}: two columns are for "{name}"')
        known = self._names.known
        fixes = [key for key in ("method", "measure") if key not in keys and name in known[key]]
        if name in self._names.dimensions:
            self.labels[name] = column
        elif fixes:
            self.numbers[column] = {fixes[0]: name}
        elif name == "value":
            self.numbers[column] = {}
        elif name == "scale":
            self.scale = column
        else:
            raise InputError(
                f'{self._line}: "{self._headings[column][0]}" heads a column, but the rows '
                "already name that"
            )


def _is_empty_or_row_numbers(cells: list[str]) -> bool:
    """Whether a column is blank, or counts the rows from 0 or 1, as pandas and R do."""
    counts = [list(map(str, range(first, first + len(cells)))) for first in (0, 1)]
    return not any(cells) or cells in counts
