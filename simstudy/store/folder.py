"""Lock a results folder for one run, and make that run's changes to it."""

import errno
import itertools
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from simstudy.core.errors import InputError, Notify, RunError, counted, option
from simstudy.store import files
from simstudy.store.cache import read_shards
from simstudy.store.export import export, same_rows
from simstudy.store.jobs import JOBS, read_jobs
from simstudy.store.notes import Notes
from simstudy.store.record import RECORD, Live, Record, read_record
from simstudy.store.shard import CellId, Shard
from simstudy.store.tally import Tally

REPLICATES, CACHE = "replicates.parquet", ".cache"
# While a run is under way, or after it was killed, this lets `report` read the cache.
LIVE_RECORD = "live-run.json"
SCRATCH = "scratch"  # in the cache, for the length of one run
_EXPORTED = "exported.json"


class Folder:
    """Manages a results folder for the run that holds its lock.

    `new_jobs` are the jobs of an array whose rows the cache lacks. `shards` includes theirs.
    """

    def __init__(self, path: Path, notify: Notify, with_jobs: bool = True) -> None:
        self.path, self.cache, self._notify = path, path / CACHE, notify
        self.shards, self._damaged = read_shards(self.cache)
        self.scratch = self.floats = self.cache / SCRATCH  # the second is for set-up values' floats
        collected = set(self.shards)
        jobs = read_jobs(path, collected) if with_jobs else []
        self.new_jobs = [job for job in jobs if not collected.issuperset(job.shards)]
        collected.update(shard for job in self.new_jobs for shard in job.shards)
        self.shards = sorted(collected, key=lambda shard: (shard.number, shard.path.name))
        self._disowned = False
        if self._damaged:
            notify(
                f"Found {counted(len(self._damaged), 'damaged file')} in {self.cache}. "
                "The rows that were there will be computed again."
            )

    @property
    def next_shard_number(self) -> int:
        return 1 + max((shard.number for shard in self.shards), default=0)

    def read_notes(self) -> Notes:
        notes = Notes.read(self.cache)
        for job in self.new_jobs:
            notes.update(Notes.read(job.path))
        return notes

    def begin(self, fresh: bool) -> None:
        """Prepare the cache: delete damaged shards, and copy in those of an array's jobs.

        With `fresh`, delete the cache's shards and set the jobs' folders aside instead.
        """
        with files.explained(self.path):
            if not self._cache_holds_export():
                # It stays in place until `finish` can compare it. A new shard could take the
                # name of a lost one, and make the note seem true again.
                (self.cache / _EXPORTED).unlink(missing_ok=True)
            elif fresh:
                self._note_export([files.file_digest(self.path / REPLICATES)], [])
            for path in self._damaged:
                path.unlink()
            for shard in self.shards:
                if fresh:
                    (self.cache / shard.path.name).unlink(missing_ok=True)
                elif shard.path.parent != self.cache:  # so that the jobs' folders can be deleted
                    files.write(
                        self.cache / shard.path.name, shard.content or shard.path.read_bytes()
                    )
            if fresh:
                files.set_aside(self.path, [JOBS], "this run starts afresh", self._notify)

    def announce(self, record: Record, live: Live, notes: Notes) -> None:
        """Record where the unfinished run's rows are, so that a report can read them."""
        record = record.model_copy(update={"live": live})
        with files.explained(self.path):
            notes.write(self.cache)
            files.write(self.cache / LIVE_RECORD, record.to_bytes())

    def record(self) -> Record | None:
        """Read the record of the last run that wrote `replicates.parquet`."""
        return read_record(self.path / RECORD)

    def record_without_cache(self) -> Record | None:
        """Read that record only if the cache lacks rows of its export."""
        return None if self._cache_holds_export() else self.record()

    def adopt_export(self, n_rows: int, shards: Sequence[Shard]) -> None:
        """Note that `shards` hold `n_rows` of the export. If that is all, it may be replaced."""
        if n_rows and (record := self.record()) and n_rows >= record.rows_done:
            self.shards = list(shards)
            with files.explained(self.path):
                self._note_export([files.file_digest(self.path / REPLICATES)], shards)

    def disown_export(self) -> None:
        """Note that the export's rows are no longer the cache's, so must not be overwritten."""
        self._disowned = True

    def abandon(self, notes: Notes) -> None:
        """End a run whose rows are not to be reported."""
        with files.explained(self.path):
            notes.write(self.cache)
            (self.cache / LIVE_RECORD).unlink(missing_ok=True)

    def finish(
        self, record: Record, cells: Sequence[CellId], shards: Sequence[Shard], notes: Notes
    ) -> tuple[Record, Tally]:
        """Write `replicates.parquet` and `run.json` from `shards`."""
        before = files.file_digest(self.path / REPLICATES)
        with (
            files.explained(self.path),
            files.replacing(self.path / RECORD) as record_file,
            files.replacing(self.path / REPLICATES) as file,
        ):
            notes.write(self.cache)
            record, tally = export(file, record, cells, shards)
            record_file.write(record.to_bytes())
            files.sync(record_file)
            files.sync(file)
            if not self._replaceable_by(Path(file.name)):
                why = "this run does not give the same rows, and the cache does not hold them"
                files.set_aside(self.path, [REPLICATES, RECORD], why, self._notify)
            after = files.file_digest(Path(file.name))
            self._note_export([before, after], shards)
        (self.cache / LIVE_RECORD).unlink(missing_ok=True)
        if before != after:  # what was made from the old rows no longer describes the folder
            for kind in (files.REPORT, files.EXPORTS):
                files.publish(self.path, {}, self._notify, kind)
        return record, tally

    def _replaceable_by(self, new: Path) -> bool:
        return (not self._disowned and self._cache_holds_export()) or (
            read_record(self.path / RECORD) is not None and same_rows(self.path / REPLICATES, new)
        )

    def _note_export(self, digests: list[str | None], shards: Sequence[Shard]) -> None:
        note = {"digests": digests, "shards": [shard.path.name for shard in shards]}
        files.write(self.cache / _EXPORTED, json.dumps(note).encode())

    def _cache_holds_export(self) -> bool:
        """Whether the cache has all the exported rows, so that replacing them loses nothing."""
        if not (self.path / REPLICATES).exists():
            return read_record(self.path / RECORD) is not None
        try:
            note = json.loads((self.cache / _EXPORTED).read_bytes())
            digests, needed = list(note["digests"]), set(note["shards"])
        except (OSError, ValueError, TypeError, KeyError):
            return False
        intact = {shard.path.name for shard in self.shards}
        return files.file_digest(self.path / REPLICATES) in digests and needed <= intact


@contextmanager
def locked(path: Path, config: Path | None, notify: Notify) -> Iterator[Folder]:
    """Lock and open the results folder for a run of `config`, which is None for a mapping."""
    refuse_unless_ours(path, config, *itertools.islice((path / JOBS).glob(f"*/{RECORD}"), 1))
    # A marker file in place of a lock would outlive a killed run.
    lock = FileLock(path / CACHE / "lock", blocking=False, fallback_to_soft=False)
    elsewhere = f"choose another folder with {option('out')}"
    with files.explained(path):
        (path / CACHE).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"another simstudy run is using {path}. Wait for it to end, or {elsewhere}"
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            raise RunError(
                f"the file system of {path} has no locks, so two runs could mix their rows "
                f"there. Mount it with locks, or {elsewhere}"
            ) from None
    try:
        with files.explained(path):
            for place in (CACHE, ".", "figures", "tables"):
                files.remove_unfinished(path / place)
            shutil.rmtree(path / CACHE / SCRATCH, ignore_errors=True)
            if not (path / CACHE / ".gitignore").exists():
                files.write(path / CACHE / ".gitignore", b"*\n")
            folder = Folder(path, notify)
        yield folder
    finally:
        shutil.rmtree(path / CACHE / SCRATCH, ignore_errors=True)
        lock.release()


def refuse_unless_ours(path: Path, config: Path | None, *records_of_jobs: Path) -> None:
    """Refuse a path that is a file, or holds results of another study or a newer format."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, so it cannot be the results folder")
    for record in (path / RECORD, path / CACHE / LIVE_RECORD, *records_of_jobs):
        _refuse_another_study(path, read_record(record), config)  # or a newer format


def _refuse_another_study(path: Path, record: Record | None, config: Path | None) -> None:
    """Refuse a folder whose record belongs to another config.

    A config that no longer exists may have been moved or renamed, so it has no claim.
    """
    if not (record and record.config_path):
        return
    owner = Path(os.path.normpath(path.resolve() / record.config_path))
    if owner.is_file() and not (config and owner.samefile(config)):
        raise InputError(
            f"{path} holds the results of {owner}, which this run would replace. "
            f"Choose another folder with {option('out')}, or rename this study"
        )
