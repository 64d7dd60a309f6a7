"""Check that the files which a reader sees follow from the stored rows and the present config.

Each file is built again and compared. One that differs is a failure, unless it is unedited and
another version of simstudy, or another machine, may have worded it otherwise. Then only its numbers
are compared, or it is listed as unchecked.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.api.results import CSV, Results
from simstudy.core.errors import counted, listing
from simstudy.report import same_files
from simstudy.report.pictures import INDEX
from simstudy.report.same_files import Text
from simstudy.report.stamp import STAMP, Stamp
from simstudy.stats.joint import Bootstrapped
from simstudy.store import files
from simstudy.store.derived import DERIVED, Derived
from simstudy.store.folder import REPLICATES
from simstudy.store.record import RECORD

_SUMMARY, _WORD = "summary.csv", "report.docx"
_NOT_COMPARED = (".png", ".pdf", STAMP, INDEX)
_NOT_OF_THE_REPORT = (REPLICATES, RECORD, DERIVED, CSV)
_MOST_SHOWN = 3  # differences in the summary, and files that differ


@dataclass
class Checked:
    """Holds what became of each file that is in the folder."""

    differences: list[str] = field(default_factory=list)
    following: list[str] = field(default_factory=list)
    only_numbers: list[str] = field(default_factory=list)  # whose words were not compared
    unchecked: list[str] = field(default_factory=list)
    is_by_this_simstudy: bool = True

    @property
    def remarks(self) -> list[str]:
        """Say what was checked, and what was not."""
        said = []
        if _SUMMARY in self.following:
            said.append(f"{_SUMMARY} follows from the stored rows.")
        if others := [name for name in self.following if name != _SUMMARY]:
            said.append(f"These follow from the rows and the config: {_named(others)}.")
        if not self.is_by_this_simstudy and (self.only_numbers or self.unchecked):
            said.append("Another version of simstudy wrote the report.")
        elif self.unchecked:
            said.append("The report is unedited, but another machine or an earlier run wrote it.")
        if self.only_numbers:
            said.append(f"Only the numbers were checked in {_named(self.only_numbers)}.")
        if self.unchecked:
            said.append(
                f"Left unchecked, since the text is not what is written here and now: "
                f"{_named(self.unchecked)}."
            )
        if not (said or self.differences):
            return [f"There is no {_SUMMARY} or report to check."]
        return [*said, "Figures and the provenance are not compared."]

    def add(self, name: str, difference: str | None) -> None:
        if difference:
            self.differences.append(difference)
        else:
            self.following.append(name)


def check_published(folder: Path, results: Results, derived: Derived) -> Checked:
    """Rebuild a folder's files in memory, and compare those that it has.

    `results` and `derived` are what the config gives now.
    """
    then, now = Stamp.read(folder), results.stamp()
    checked = Checked(is_by_this_simstudy=then.simstudy == now.simstudy)
    if (folder / DERIVED).is_file():
        checked.add(DERIVED, _derived_difference(folder, derived))
    if (folder / CSV).is_file():
        checked.add(CSV, same_files.rows_difference(folder / CSV, results.rows_as_csv()))

    if all(path.name in _NOT_OF_THE_REPORT for path in folder.glob("[!.]*")):
        return checked  # without building a report, which may take more memory than the run did

    results._pictures.read(folder, needs_pdf=False)  # a file that is absent is no failure
    rebuilt = results.report_files(docx=(folder / _WORD).is_file())
    ledger = files.read_ledger(folder, files.REPORT)
    stored = {
        name: (folder / name).read_bytes()
        for name in {**rebuilt, **ledger}  # the ledger has the tables of entries since removed
        if (folder / name).is_file() and not name.endswith(_NOT_COMPARED)
    }
    edited = {name for name in stored if _is_edited(stored[name], ledger.get(name))}

    in_summary, rounds_otherwise = [], False
    if (summary := stored.pop(_SUMMARY, None)) is not None:
        in_summary = same_files.summary_differences(summary, rebuilt[_SUMMARY])
        rounds_otherwise = not in_summary and summary.split() != rebuilt[_SUMMARY].split()
        if not in_summary:
            checked.following.append(_SUMMARY)
        elif not checked.is_by_this_simstudy and _SUMMARY not in edited:
            numbers = same_files.SUMMARY_NUMBERS
            in_summary = same_files.summary_differences(summary, rebuilt[_SUMMARY], numbers)
            checked.only_numbers += [] if in_summary else [_SUMMARY]

    for name, content in stored.items():
        if content == rebuilt.get(name):
            checked.following.append(name)
            continue
        old, new = Text(name, content), Text(name, rebuilt.get(name, b""))
        difference = old.difference_from(new)
        # With the same words around it, another number is not a matter of wording.
        has_wrong_number = old.words == new.words and not rounds_otherwise
        # Only a file that is just as simstudy wrote it can have an innocent reason to differ.
        may_differ = not checked.is_by_this_simstudy or (then == now and name in ledger)
        if not difference or name in edited or has_wrong_number or not may_differ:
            checked.add(name, difference)
        elif old.numbers == new.numbers:
            checked.only_numbers.append(name)
        else:
            checked.unchecked.append(name)

    checked.differences = [
        *_first_of(in_summary, f"more rows of {_SUMMARY} differ"),
        *_first_of(checked.differences, "more files differ"),
    ]
    return checked


def _is_edited(content: bytes, digests: list[str] | None) -> bool:
    """Whether a file is not the one in the ledger, even if Git has changed its line endings."""
    unix = content.replace(b"\r\n", b"\n")
    forms = (content, unix, unix.replace(b"\n", b"\r\n"))
    return digests is not None and not any(files.digest(form) in digests for form in forms)


def _derived_difference(folder: Path, now: Derived) -> str | None:
    stored = Derived.read(folder, folder / REPLICATES)
    if not stored.code:
        return f"{DERIVED} is damaged, or was derived from other rows"
    wrong = [
        name
        for name in {**stored.columns, **now.columns}
        if not _is_close(stored.columns.get(name), now.columns.get(name))
    ]
    if wrong:
        return f"{DERIVED} does not have what `derive` gives for {listing(wrong)}"
    for key in stored.measures.keys() & now.measures.keys():
        for cell, found in now.measures[key].items():
            was, should = Bootstrapped(*stored.measures[key].get(cell, found)), Bootstrapped(*found)
            if not _is_close([was.value, was.mcse], [should.value, should.mcse]):
                return f"{DERIVED} does not have what your own measure gives for {cell}"
    return None


def _is_close(stored: Any, now: Any) -> bool:
    """Whether two arrays agree within rounding, which near zero goes by their typical size."""
    stored, now = np.asarray(stored, float), np.asarray(now, float)
    sizes = np.abs(now[np.isfinite(now)])
    floor = same_files.ROUNDING * np.median(sizes) if sizes.size else 0
    return stored.shape == now.shape and np.allclose(
        stored, now, same_files.ROUNDING, floor + 1e-14, equal_nan=True
    )


def _first_of(differences: list[str], others: str) -> list[str]:
    if len(differences) <= _MOST_SHOWN + 1:
        return differences
    return [*differences[:_MOST_SHOWN], f"{len(differences) - _MOST_SHOWN:,} {others}"]


def _named(names: list[str]) -> str:
    """List files, and only count those in tables/ if there are several."""
    tables = [name for name in names if name.startswith("tables/")]
    if len(tables) < 2:
        return listing(names)
    others = [name for name in names if name not in tables]
    return listing([*others, f"{counted(len(tables), 'file')} in tables/"])
