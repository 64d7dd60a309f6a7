"""Match a published table's labels to the study's factors, levels, methods and measures."""

import re
import unicodedata
from collections.abc import Iterable

from simstudy.config.entries import Entry
from simstudy.config.entry_checks import design_of
from simstudy.config.labels import nested_under, unnested
from simstudy.config.study import Study
from simstudy.core.design import ESTIMAND, Level, fits, level_text
from simstudy.core.errors import InputError, suggest
from simstudy.stats.measures import MEASURES

NUMERAL = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,3})?"
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")  # 2,500
PER_CENT = re.compile(r"[\s,]*(\(%\)|%)$")  # the end of "Coverage (%)"
TIMES = re.compile(r"(?:[\s,(]*×|[\s,(]+x)\s?(\d[\d.,]*)\)?$")  # the end of "Bias (×100)"


def readings(text: str) -> set[str]:
    """Return the normalised forms of a label, for comparing it with another.

    Letter case and spaces are dropped, and numbers are spelled one way. "2,500" has two forms, 2500
    and 2.5.
    """
    text = "".join(unicodedata.normalize("NFKC", text).casefold().split()).replace("−", "-")
    numerals = [text.replace(",", "")] if GROUPED.fullmatch(text) else []
    numerals += [text.replace(",", ".")] if re.fullmatch(NUMERAL, text) else []
    return {level_text(float(numeral)) for numeral in numerals} or {text}


class Names:
    """Looks up a table's labels among the names that its entry and study have.

    A dimension is a factor, `method`, `measure` or `estimand`.
    """

    def __init__(self, entry: Entry, study: Study) -> None:
        self.entry, self._given, self._labels = entry, study.labels, unnested(study.labels)
        for group in ("factor", "output", "method", "measure"):
            self._labels |= nested_under(study.labels, group)
        self._design = design = design_of(entry, study.design)
        self.levels: dict[str, dict[str, Level]] = {
            factor: {level_text(level): level for level in design.levels(factor)}
            for factor in design.factors
        }
        self.known = {name: list(levels) for name, levels in self.levels.items()}
        self.known |= {"method": design.methods, "measure": list(entry.reported)}
        self.dimensions = list(dict.fromkeys([*self.known, ESTIMAND]))

    def matches(self, text: str, names: Iterable[str]) -> list[str]:
        """List the `names` that the text stands for, by name, label or title.

        An exact spelling is preferred to one in another letter case.
        """
        plain = {name: name for name in names}
        labelled = {name: self._labels.get(name, name) for name in plain}
        measures = [name for name in self.entry.built_in if name in plain and name in MEASURES]
        titled = {name: MEASURES[name].title for name in measures}
        without_per_cent = {name: PER_CENT.sub("", title) for name, title in titled.items()}
        for forms in (lambda text: {text}, readings):
            for spelling in (plain, labelled, titled, without_per_cent):
                if found := [name for name in spelling if forms(spelling[name]) & forms(text)]:
                    return found
        # A measure or an output may also be followed by its scale.
        bare = TIMES.sub("", PER_CENT.sub("", text))
        scalable = [*self.known["measure"], *self.entry.subjects]
        if bare == text:
            return []
        return self.matches(bare, [name for name in plain if name in scalable])

    def find(self, text: str, names: list[str], noun: str, line: str) -> str:
        """Return the one name that the text stands for, or raise an error that cites `line`."""
        found = self.matches(text, names)
        if len(found) > 1:
            raise InputError(f'{line}: "{text}" could be "{found[0]}" or "{found[1]}"')
        if not found:
            raise InputError(f'{line}: there is no {noun} "{text}".{suggest(text, names)}')
        return found[0]

    def level(self, dimension: str, text: str, line: str) -> str:
        """The level that a label names. With `partial`, one that the study lacks stays as it is."""
        title, sign, rest = text.partition("=")
        if sign and not self.has(dimension, text) and self.matches(title, [dimension]):
            text = rest.strip()
        text = self._unlabelled(dimension, text)
        if dimension not in self.known:  # estimands are known only from the rows
            named = [name for _, name in self.entry.estimands_named()]
            return next(iter(self.matches(text, [*named, *self._labels])), text)
        if not self.has(dimension, text) and self.may_skip(dimension, text):
            return text
        noun = f"level of {dimension}" if dimension in self.levels else dimension
        return self.find(text, self.known[dimension], noun, line)

    def may_skip(self, dimension: str, text: str) -> bool:
        """Whether `partial` allows a label that the entry lacks to be skipped.

        Any level or method may be skipped, but a measure must be a built-in one.
        """
        titles = {
            PER_CENT.sub("", spelling).casefold()
            for name, measure in MEASURES.items()
            for spelling in (name, measure.title)
        }
        is_known = dimension != "measure" or PER_CENT.sub("", text).casefold() in titles
        return bool(self.entry.expected and self.entry.expected.partial) and is_known

    def has(self, dimension: str, text: str) -> bool:
        return bool(self.matches(self._unlabelled(dimension, text), self.known.get(dimension, ())))

    def _unlabelled(self, dimension: str, text: str) -> str:
        """Return the one level that has this label under its own dimension, or else the text."""
        nested = nested_under(self._given, dimension)
        found = [name for name in nested if nested[name] == text]
        found = found or [name for name in nested if readings(nested[name]) & readings(text)]
        return found[0] if len(found) == 1 else text

    def outside(self, cell: dict[str, str]) -> dict[str, str]:
        """Return the levels that put a cell outside the entry, or nothing if it is inside."""
        for name, level in cell.items():
            if level not in self.known.get(name, [level]) or not self.entry.keeps({name: level}):
                return {name: level}
        at = {name: level for name, level in cell.items() if name in self.levels}
        return {} if any(fits(levels, at) for levels in self._design.conditions) else at
