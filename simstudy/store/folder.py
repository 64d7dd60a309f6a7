"""Open a results folder for one run or one job, and publish the rows of a finished run."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from simstudy.core.errors import InputError, Notify, RunError, option
from simstudy.store import access, files, locks
from simstudy.store.appending import Appender, write_manifest
from simstudy.store.cell_id import CellId
from simstudy.store.export import export, same_rows
from simstudy.store.jobs import Part, read_jobs
from simstudy.store.log import CACHE, LOG, Log
from simstudy.store.log_file import LogFile
from simstudy.store.older import read_any_record
from simstudy.store.record import RECORD, Record
from simstudy.store.tally import Tally
from simstudy.store.writer import MANIFEST

REPLICATES = "replicates.parquet"
SCRATCH = "scratch"  # in the cache, for the length of one run


def _always() -> bool:
    return True


class Folder:
    """Gives a run the log of its results folder, and an `appender` for its own rows.

    A job of an array sees the runs' rows and its own, so that a study can grow. Any other run sees
    all, and `new_jobs` are the jobs whose rows it is to collect. The floats of set-up values go in
    the folder `floats`, where those of two machines can be compared.
    """

    def __init__(
        self,
        path: Path,
        notify: Notify,
        part: Part | None = None,
        checks_files: bool = True,
        is_held: Callable[[], bool] = _always,
    ) -> None:
        self._is_held = is_held
        self.path, self.part, self.notify = path, part, notify
        if part:
            self.cache = self.floats = part.folder_in(path)
            self.log = Log(path / CACHE, [self.cache])
            self.scratch = self.cache / f"scratch-{uuid.uuid4().hex}"  # it may run twice at once
        else:
            self.cache, self.log = path / CACHE, Log.of(path, checks_files)
            self.scratch = self.floats = self.cache / SCRATCH
        self.new_jobs = [] if part else read_jobs(self.log, only_new=True)
        self.appender = Appender(self.cache if part else self.cache / LOG, self.log.next_rank)
        self._may_replace_export: bool | None = None  # None leaves it to what the log holds

    def start_afresh(self) -> None:
        """Set aside all earlier rows, the jobs' included, once this run stores any of its own."""
        self.appender.manifest.retires = self.log.retire_all(self.appender.name)
        self.new_jobs = []

    def begin(self) -> None:
        """Delete the log files that proved damaged, and copy in those of an array's jobs."""
        log, manifest = self.log, self.appender.manifest
        jobs = [writer for job in self.new_jobs for writer in job.writers]
        of_jobs = [log.uncondemned(log_file) for job in jobs for log_file in log.files_of(job)]
        log.sound(of_jobs)  # which adds those that are not to `log.damaged`
        damaged = set(log.damaged)
        for path in damaged:
            if not self.part or path.is_relative_to(self.cache):
                access.remove(path)
        if self.part:
            files.write(self.cache / ".gitignore", b"*\n")
        else:
            for run in log.runs:
                if run.path / MANIFEST in log.damaged_manifests:
                    write_manifest(run.path, run.manifest)
        if of_jobs:
            manifest.condemns += [name for job in jobs for name in job.manifest.condemns]
            self.appender.collect([file for file in of_jobs if file.path not in damaged])

    def record(self) -> Record | None:
        """Read the record of the last run that wrote `replicates.parquet`."""
        return read_any_record(self.path / RECORD)

    def record_without_cache(self) -> Record | None:
        """Read that record only if the log lacks rows of its export."""
        exported = files.stored_digest(self.path / REPLICATES)
        return None if self._log_holds(exported) else self.record()

    def adopt_export(self, n_rows: int) -> None:
        """Note that the log now has `n_rows` of the export. If that is all, it may be replaced."""
        if n_rows and (record := self.record()) and n_rows >= record.rows_done:
            self._may_replace_export = True

    def disown_export(self) -> None:
        """Note that the export's rows cannot be computed again, so must not be overwritten."""
        self._may_replace_export = False

    @contextmanager
    def exporting(
        self, record: Record, cells: Sequence[CellId], log_files: Sequence[LogFile]
    ) -> Iterator[tuple[Record, Tally, str]]:
        """Write `replicates.parquet` and `run.json`, which take their places after the block.

        Yields the record, a tally of the rows and the new file's digest.
        """
        before = files.stored_digest(self.path / REPLICATES)
        with (
            files.replacing(self.path / RECORD) as record_file,
            files.replacing(self.path / REPLICATES) as file,
        ):
            record, tally = export(file, record, cells, log_files)
            record_file.write(record.to_bytes())
            files.sync(record_file)
            files.sync(file)
            after = str(files.stored_digest(Path(file.name)))
            yield record, tally, after
            if not self._is_held():
                raise RunError(
                    f"this run stalled so long that another may have taken over {self.path}. "
                    "Its rows are stored. Run it again to publish them"
                )
            # What was made from the old rows will no longer describe the folder.
            outdated = (files.REPORT, files.EXPORTS) if before != after else ()
            going = [path for kind in outdated for path in files.published(self.path, kind)]
            access.require_closed([self.path / REPLICATES, self.path / RECORD, *going])
            if not self._loses_nothing(before, after, Path(file.name)):
                why = "this run does not give the same rows, and the cache does not hold them"
                files.set_aside(self.path, [REPLICATES, RECORD], why, self.notify)
        for kind in outdated:
            files.publish(self.path, {}, self.notify, kind)

    def _loses_nothing(self, before: str | None, after: str, new: Path) -> bool:
        """Whether the export whose digest is `before` may be replaced by `new`."""
        if self.record() is None:  # it is damaged, or another program's
            return False
        if before in (None, after) or self._may_replace_export:
            return True
        if self._may_replace_export is None and self._log_holds(before):
            return True
        return same_rows(self.path / REPLICATES, new)

    def _log_holds(self, digest: str | None) -> bool:
        """Whether the log has all the rows of the export with that digest."""
        authors = [run for run in self.log.runs if run.manifest.export == digest]
        return bool(authors) and self.log.holds_all_of(authors[-1])


@contextmanager
def opened(path: Path, config: Path | None, notify: Notify, part: Part | None) -> Iterator[Folder]:
    """Open the results folder for a run of `config`, which is None for a mapping.

    A job takes no lock, since many run at once, each in a folder of its own.
    """
    refuse_unless_ours(path, config, part)
    with nullcontext(_always) if part else locked(path, notify) as is_held:
        with access.reading(path):
            folder = Folder(path, notify, part, is_held=is_held)
        try:
            yield folder
        finally:
            if is_held():  # or else the scratch folder is another run's by now
                shutil.rmtree(folder.scratch, ignore_errors=True)


@contextmanager
def locked(path: Path, notify: Notify) -> Iterator[Callable[[], bool]]:
    """Keep other runs out of a results folder, and clear away what a killed one left half done."""
    with locks.held(path, notify) as is_held:
        with files.explained(path):
            latest = access.listed(path / CACHE / LOG, "*")[-1:]
            for place in (path, path / CACHE, path / "figures", path / "tables", *latest):
                files.remove_unfinished(place)
            shutil.rmtree(path / CACHE / SCRATCH, ignore_errors=True)
            if not (path / CACHE / ".gitignore").exists():
                files.write(path / CACHE / ".gitignore", b"*\n")
        yield is_held


def refuse_unless_ours(path: Path, config: Path | None, part: Part | None = None) -> None:
    """Refuse a path that is a file, or holds results of another study or a newer format."""
    with access.reading(path):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, so it cannot be the results folder")
    _refuse_another_study(path, read_any_record(path / RECORD), config)
    log = Log(path / CACHE, [part.folder_in(path)]) if part else Log.of(path)
    if log.writers and not log.writers[-1].manifest.result:
        _refuse_another_study(path, log.writers[-1].record(), config)


def _refuse_another_study(path: Path, record: Record | None, config: Path | None) -> None:
    """Refuse a folder whose record belongs to another config.

    A config that no longer exists may have been moved or renamed, so it has no claim.
    """
    owner = config_of(path, record)
    if owner and owner.is_file() and not (config and owner.samefile(config)):
        raise InputError(
            f"{path} holds the results of {owner}, which this run would replace. "
            f"Choose another folder with {option('out')}, or rename this study"
        )


def config_of(results: Path, record: Record | None) -> Path | None:
    if not (record and record.config_path):
        return None
    return Path(os.path.normpath(results.resolve() / record.config_path))
