"""Read `shards/K-of-N/`, the folders in which the jobs of an array keep their parts of a study.

Users know such a job as a shard.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import InputError, option
from simstudy.store import access
from simstudy.store.cell_id import SETUP_VALUE, CellId, Code
from simstudy.store.files import FLOATS_SUFFIX
from simstudy.store.log import JOBS, Log
from simstudy.store.log_file import LogFile
from simstudy.store.writer import View, Writer, holdings_of

MOST_JOBS = 100_000
_FOLDER = re.compile(r"(\d+)-of-(\d+)")
_LAST_BITS = 1e-9  # the relative difference between two floats that counts as rounding


class Part(NamedTuple):
    """Identifies one job's share of a study's rows: the Kth of N parts."""

    number: int
    total: int

    @classmethod
    def of(cls, given: object) -> "Part":
        """Parse and check "K/N" or (K, N)."""
        text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
        if not (found := re.fullmatch(r" *(\d{1,9}) */ *(\d{1,9}) *", text)):
            hint = ". Was the scheduler's variable empty?" if text.startswith("/") else ""
            raise InputError(f'{option("shard")} takes K/N, such as 3/200, and not "{text}"{hint}')
        number, total = map(int, found.groups())
        if not 1 <= number <= total <= MOST_JOBS:
            raise InputError(
                f"{option('shard')} {text}: K counts from 1 to N, and N is at most {MOST_JOBS:,}"
            )
        return cls(number, total)

    def folder_in(self, results: Path) -> Path:
        return results / JOBS / f"{self.number}-of-{self.total}"


@dataclass(frozen=True, eq=False)
class JobFolder:
    """Describes a job, which has a writer for each time that it was submitted."""

    part: Part
    path: Path
    writers: list[Writer]
    log: Log

    @property
    def latest(self) -> Writer:
        return self.writers[-1]

    @property
    def view(self) -> View:
        """Its cells are those of the whole study, as the job's latest run laid it out."""
        return self.latest.view or View([], [], [])

    @property
    def log_files(self) -> list[LogFile]:
        """Its log files that no run has collected."""
        log = self.log
        return [log.uncondemned(file) for writer in self.writers for file in log.files_of(writer)]

    @property
    def has_new_rows(self) -> bool:
        return any(map(self.log.has_uncollected, self.writers))

    @property
    def is_finished(self) -> bool:
        """Whether it computed all its rows, and they have all been copied here."""
        present = {path.name for writer in self.writers for path in writer.files()}
        return self.latest.is_finished and present.issuperset(self.latest.manifest.files)


def is_a_jobs_folder(path: Path) -> bool:
    return path.parent.name == JOBS and bool(_FOLDER.fullmatch(path.name))


def read_jobs(log: Log, only_new: bool = False) -> list[JobFolder]:
    """List the jobs that `fresh` has not set aside, the latest to start last."""
    jobs = []
    for path, writers in log.jobs.items():
        writers = [writer for writer in writers if writer.name not in log.retired]
        if writers and (numbers := _FOLDER.fullmatch(path.name)):
            job = JobFolder(Part(*map(int, numbers.groups())), path, writers, log)
            if (job.has_new_rows or not only_new) and job.latest.view:
                jobs.append(job)
    return sorted(jobs, key=lambda job: (job.latest.manifest.started, job.latest.name))


def as_array(numbers: Iterable[int]) -> str:
    """Write job numbers as `sbatch` takes an array, such as 3,7-9."""
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if not spans or number != spans[-1][-1] + 1:
            spans.append([])
        spans[-1].append(number)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def match_setups(
    log: Log,
    jobs: Sequence[JobFolder],
    cells: Iterable[CellId],
    codes: Mapping[str, Code],
    floats: Path,
) -> None:
    """Let the `cells` use jobs' rows whose set-up values differ from theirs only by rounding.

    Another node may compute the last bits differently. `floats` has the cells' own values.
    """
    wanted, are_near = {cell.key: cell.code for cell in cells}, cache(_are_near)

    def matches(job: JobFolder, theirs: Code, ours: Code) -> bool:
        if theirs.keys() != ours.keys():
            return False
        return all(
            name.startswith(SETUP_VALUE)
            and are_near(
                job.path / (theirs[name] + FLOATS_SUFFIX), floats / (ours[name] + FLOATS_SUFFIX)
            )
            for name in ours
            if theirs[name] != ours[name]
        )

    def recoded(job: JobFolder, log_file: LogFile) -> LogFile:
        pieces = []
        for piece in log.uncondemned(log_file).pieces:
            code = wanted.get(piece.key, piece.code)
            is_near = code != piece.code and matches(job, log_file.codes[piece.code], codes[code])
            pieces.append(piece._replace(code=code) if is_near else piece)
        return replace(log_file, pieces=pieces, codes={**codes, **log_file.codes})

    for job in jobs:
        for writer in job.writers:
            writer.log_files = [recoded(job, log_file) for log_file in writer.log_files]
            writer.manifest.holds = holdings_of(writer.log_files)


def _are_near(first: Path, second: Path) -> bool:
    """Whether two saved set-up values are equal apart from rounding.

    Each file has the digest of all but a value's floats, then those floats and their scales.
    """
    try:
        with access.reading(first), np.load(first) as theirs, np.load(second) as ours:
            if theirs["rest"] != ours["rest"]:
                return False
            room = _LAST_BITS * theirs["scales"]
            return np.allclose(theirs["floats"], ours["floats"], _LAST_BITS, room, equal_nan=True)
    except (OSError, ValueError, KeyError):
        return False
