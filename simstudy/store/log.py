"""Read the log: every row that was ever stored for a study, as the union of its writers' folders.

A writer is a run, under `.cache/log/`, or a job of an array, under `shards/K-of-N/`. Its folder has
log files, and each of those has pieces: some rows of one cell. No writer changes another's sound
files, so a kill loses nothing and jobs need no lock. Instead, its manifest may condemn pieces,
which are never used again, or retire whole writers, whose rows are used again only with `keep`.
"""

from collections.abc import Iterable
from pathlib import Path

from simstudy.store import access, older
from simstudy.store.log_file import LogFile, names_of_pieces
from simstudy.store.notes import Notes
from simstudy.store.writer import (
    MANIFEST,
    NAME,
    Manifest,
    State,
    Writer,
    holdings_of,
    read_manifest,
)

CACHE, LOG, JOBS = ".cache", "log", "shards"


class Log:
    """Reads the manifests of a folder's runs and of some jobs, and their log files when asked.

    `cache` is None to read the jobs alone. Without `checks_files`, only footers are ever read.
    """

    def __init__(
        self, cache: Path | None, job_folders: Iterable[Path] = (), checks_files: bool = True
    ) -> None:
        self._checks_files, self._is_intact = checks_files, dict[Path, bool]()
        self.next_rank, self.damaged_manifests = 1, list[Path]()
        self.runs = self._writers_in(cache, cache / LOG, False) if cache else []
        self.jobs = {folder: self._writers_in(folder, folder, True) for folder in job_folders}
        of_jobs = [writer for writers in self.jobs.values() for writer in writers]
        self.writers = sorted([*self.runs, *of_jobs], key=lambda writer: writer.name)
        self._of_jobs = set(of_jobs)
        for run in self.runs:
            # A damaged manifest may have condemned any earlier row, so none of those is trusted.
            if run.path / MANIFEST in self.damaged_manifests:
                names = (writer.name for writer in self.writers)
                run.manifest.retires = [name for name in names if name <= run.name]
        self.collected = {name for run in self.runs for name in run.manifest.collected}
        self.condemned = {name for writer in self.writers for name in writer.manifest.condemns}
        # For each writer that `fresh` set aside, the run that did so.
        self.retired = {name: run.name for run in self.runs[::-1] for name in run.manifest.retires}

    @classmethod
    def of(cls, results: Path, checks_files: bool = True) -> "Log":
        return cls(results / CACHE, access.listed(results / JOBS, "*-of-*"), checks_files)

    @property
    def last_finished(self) -> Writer | None:
        return next((run for run in reversed(self.runs) if run.manifest.result), None)

    @property
    def damaged(self) -> list[Path]:
        """The log files that have been found damaged so far."""
        unreadable = [path for writer in self.writers for path in writer.damaged]
        return unreadable + [path for path, is_intact in self._is_intact.items() if not is_intact]

    def notes(self, writers: Iterable[Writer]) -> Notes:
        notes = Notes()
        for writer in writers:
            if writer.name not in self.retired:
                notes.update(writer.manifest.notes)
        return notes

    def retire_all(self, by: str) -> list[str]:
        """Set aside every writer that is not yet, and return their names."""
        names = [writer.name for writer in self.writers if writer.name not in self.retired]
        self.retired |= dict.fromkeys(names, by)
        return names

    def retired_by(self, log_file: LogFile) -> str:
        """Name the run that set a log file aside, if any did."""
        return self.retired.get(log_file.writer) or self.retired.get(self.holder_of(log_file), "")

    @staticmethod
    def holder_of(log_file: LogFile) -> str:
        """Name the writer whose folder has the file, which it may have collected from a job."""
        folder = log_file.path.parent.name
        return folder if NAME.fullmatch(folder) else log_file.writer

    def has_uncollected(self, job: Writer) -> bool:
        if job.name in self.retired:
            return False
        return any(path.name not in self.collected for path in job.files())

    def files_of(self, writer: Writer) -> list[LogFile]:
        """List a writer's log files, less a job's that a run has copied."""
        if writer not in self._of_jobs:
            return writer.log_files
        if all(path.name in self.collected for path in writer.files()):
            return []
        return [file for file in writer.log_files if file.path.name not in self.collected]

    def uncondemned(self, log_file: LogFile) -> LogFile:
        if not self.condemned:
            return log_file
        return log_file.with_pieces(lambda piece: log_file.name_of(piece) not in self.condemned)

    def sound(self, log_files: Iterable[LogFile]) -> list[LogFile]:
        """Sort log files from the oldest, leaving out those that are empty or damaged."""
        found = [log_file for log_file in log_files if log_file.pieces]
        for log_file in found:
            if self._checks_files and log_file.path not in self._is_intact:
                self._is_intact[log_file.path] = log_file.is_intact()
        intact = (log_file for log_file in found if self._is_intact.get(log_file.path, True))
        return sorted(intact, key=lambda log_file: log_file.name)

    def viewed_by(self, writer: Writer) -> list[LogFile]:
        """List the files that hold a run's rows, each cut down to the pieces that the run used."""
        assert writer.view
        names, holders, found = set(writer.view.pieces), {*writer.view.holders, writer.name}, []
        # An unfinished run may have stored more rows since it wrote its view, and uses them all.
        grows = not (writer.is_finished or isinstance(writer, older.OlderWriter))
        for holder in (other for other in self.writers if other.name in holders):
            for log_file in self.files_of(holder):
                if not (grows and log_file.writer == writer.name):
                    log_file = log_file.with_named(names)
                found.append(log_file if writer.is_finished else self.uncondemned(log_file))
        return self.sound(found)

    def holds_all_of(self, writer: Writer) -> bool:
        """Whether the log still has every row that a run used."""
        if not writer.view:
            return False
        return set(names_of_pieces(self.viewed_by(writer))).issuperset(writer.view.pieces)

    def _writers_in(self, top: Path, place: Path, is_a_job: bool) -> list[Writer]:
        writers: list[Writer] = list(filter(None, [older.writer_in(top, is_a_job)]))
        for folder in (path for path in access.listed(place, "*-*") if NAME.fullmatch(path.name)):
            self.next_rank = max(self.next_rank, int(folder.name.partition("-")[0]) + 1)
            try:
                manifest = read_manifest(folder / MANIFEST)
            except (FileNotFoundError, NotADirectoryError):  # it has stored nothing yet
                continue
            writers.append(Writer(folder, manifest) if manifest else self._mended(folder))
        return writers

    def _mended(self, folder: Path) -> Writer:
        """Stand in for a damaged manifest."""
        self.damaged_manifests.append(folder / MANIFEST)
        writer = Writer(folder, Manifest(state=State.abandoned))
        if folder.parent.name == LOG:  # a job's rows are simply lost
            writer.manifest.holds = holdings_of(writer.log_files)
        return writer
