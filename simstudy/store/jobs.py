"""Read `shards/K-of-N/`, the folders in which the jobs of an array keep their parts of a study.

Users know these as shards. In the code a `Shard` is one file of rows, so a folder is a `JobFolder`.
"""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import InputError, option
from simstudy.store.cache import read_shards
from simstudy.store.files import FLOATS_SUFFIX
from simstudy.store.notes import Notes, piece_name
from simstudy.store.record import RECORD, Record, read_record, refuse_newer
from simstudy.store.shard import SETUP_VALUE, CellId, Code, Shard

JOBS = "shards"
MOST_JOBS = 100_000
_FOLDER = re.compile(r"(\d+)-of-(\d+)")
_LAST_BITS = 1e-9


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
    """Describes what a job had stored when its folder was read."""

    part: Part
    path: Path
    started: str
    cells: list[CellId]  # of the whole study, as the job's latest run laid it out
    is_finished: bool
    shards: list[Shard]
    set_aside: list[str]

    def record(self) -> Record | None:
        return read_record(self.path / RECORD)


def has_jobs(results: Path) -> bool:
    return any((results / JOBS).glob(f"*-of-*/{RECORD}"))


def read_jobs(results: Path, collected: Iterable[Shard]) -> list[JobFolder]:
    """Read the jobs' folders, the latest last. Files already `collected` are not read again."""
    known, jobs = {shard.path.name: shard for shard in collected}, []
    for path in (results / JOBS).glob("*-of-*"):
        try:
            content: Any = json.loads((path / RECORD).read_bytes())
            refuse_newer(content["format_version"], path / RECORD)
            part = Part(*map(int, _FOLDER.findall(path.name)[0]))
            cells, expected = [CellId(*one) for one in content["live"]["cells"]], content["files"]
        except (OSError, ValueError, LookupError, TypeError):  # it has not begun, or is no job's
            continue
        shards = read_shards(path, known)[0]
        is_whole = expected is not None and {one.path.name for one in shards} >= set(expected)
        set_aside = Notes.read(path).set_aside
        jobs.append(JobFolder(part, path, content["started"], cells, is_whole, shards, set_aside))
    return sorted(jobs, key=lambda job: (job.started, job.part))


def as_array(numbers: Iterable[int]) -> str:
    """Write job numbers as `sbatch` takes an array, such as 3,7-9."""
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{one[0]}-{one[-1]}" if len(one) > 1 else str(one[0]) for one in spans)


def match_setups(
    jobs: Sequence[JobFolder], cells: Iterable[CellId], codes: dict[str, Code], floats: Path
) -> Notes:
    """Make notes that let the `cells` use jobs' rows whose set-up values differ only by rounding.

    Another node may compute the last bits differently. `floats` has the cells' own values.
    """
    notes, wanted = Notes(), {cell.key: cell.code for cell in cells}
    is_near: dict[tuple[str, str], bool] = {}
    for job, shard in [(one, shard) for one in jobs for shard in one.shards]:
        for piece in shard.pieces:
            if (code := wanted.get(piece.key, piece.code)) == piece.code:
                continue
            if (pair := (piece.code, code)) not in is_near:
                theirs, ours = dict(shard.codes[piece.code]), dict(codes[code])
                files = [
                    [one.pop(name, "") + FLOATS_SUFFIX for one in (theirs, ours)]
                    for name in codes[code]
                    if name.startswith(SETUP_VALUE)
                ]
                is_near[pair] = theirs == ours and all(
                    _are_near(job.path / one, floats / other) for one, other in files
                )
            if is_near[pair]:
                notes.recoded[piece_name(shard, piece)], notes.codes[code] = code, codes[code]
    return notes


def _are_near(first: Path, second: Path) -> bool:
    """Whether two saved set-up values are equal apart from rounding.

    Each file has the digest of all but a value's floats, then those floats and their scales.
    """
    try:
        with np.load(first) as one, np.load(second) as other:
            room = _LAST_BITS * one["scales"]
            return bool(one["rest"] == other["rest"]) and bool(
                np.isclose(one["floats"], other["floats"], _LAST_BITS, room, equal_nan=True).all()
            )
    except (OSError, ValueError, KeyError):
        return False
