"""Put the values of each `expected.file` into the config that names it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from simstudy.config.amount import SolutionEntry
from simstudy.config.document import Document, Problem
from simstudy.config.entries import Entry, Expected, ExpectedValue
from simstudy.config.entry_checks import problems_of
from simstudy.config.load import Config
from simstudy.core.design import ESTIMAND
from simstudy.core.errors import InputError
from simstudy.readers.published.sheet import Sheet


@dataclass(frozen=True)
class _WithTables(Document):
    """A config document that reports an unknown estimand at its line in the published table.

    Estimands can be checked only later, against the stored rows.
    """

    estimands: Mapping[tuple[int, str], str] = field(default_factory=dict)  # by entry and name

    def refuse(self, problems: Iterable[Problem]) -> None:
        problems = list(problems)
        for place, message in problems:
            for (index, name), line in self.estimands.items():
                if place == ("report", index, "expected") and f'no estimand "{name}"' in message:
                    raise InputError(f"{line}: {message}")
        super().refuse(problems)


def with_published_values(config: Config) -> Config:
    """Return the config with the values of each `expected.file` read into it.

    They come before the values that `expected` lists itself, which override them.
    """
    config.document.refuse(config.problems)  # names cannot be looked up in a faulty study
    study, entries = config.study, []
    estimands: dict[tuple[int, str], str] = {}
    for index, entry in enumerate(study.report):
        expected, lines = _read(entry, config)
        entries.append(entry.model_copy(update={"expected": expected}))
        for line, value in lines:
            if ESTIMAND in value.at:
                estimands.setdefault((index, value.at[ESTIMAND]), line)
    if solve := study.solve:
        expected, _ = _read(SolutionEntry.of_search(solve), config)
        solve = solve.model_copy(update={"expected": expected})
    return replace(
        config,
        study=study.model_copy(update={"report": entries, "solve": solve}),
        document=_WithTables(**vars(config.document), estimands=estimands),
    )


def _read(entry: Entry, config: Config) -> tuple[Expected | None, list[tuple[str, ExpectedValue]]]:
    """Return the entry's completed `expected`, and the file's values as (location, value)."""
    if not ((expected := entry.expected) and expected.file):
        return expected, []
    start = config.document.path.parent if config.document.path else Path()
    sheet = Sheet(start / expected.file, entry, config.study)
    lines = sheet.read()
    values = [value for _, value in lines]
    alone = entry.model_copy(update={"expected": expected.model_copy(update={"values": values})})
    for place, message in problems_of(alone, config.study.design):
        # The place is ("expected", "values", the position of the value).
        raise InputError(f"{lines[int(place[2])][0]}: {message}")
    update = {"values": values + expected.values, "skipped": list(sheet.skipped)}
    return expected.model_copy(update=update), lines
