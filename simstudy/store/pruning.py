"""Find and delete the stored rows that no run needs any more, for `simstudy prune`."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.core.rows import VALUE
from simstudy.store import access
from simstudy.store.appending import write_manifest
from simstudy.store.derived import DERIVED
from simstudy.store.jobs import read_jobs
from simstudy.store.log import Log
from simstudy.store.log_file import LogFile, Piece, names_of_pieces
from simstudy.store.older import OlderWriter
from simstudy.store.record import RECORD
from simstudy.store.writer import VIEW, Writer, holdings_of


@dataclass
class Pruning:
    """Lists what `prune` would delete, so that the user can be asked first."""

    results: Path
    writers: list[str]  # that the log had when this was worked out
    n_bytes: int = 0
    rows: dict[str, tuple[int, float]] = field(default_factory=dict)  # and seconds, by step
    revisions: list[int] = field(default_factory=list)  # that `diff` could no longer show
    n_spared: int = 0  # unfinished runs and uncollected jobs
    # Each run's log files that lose rows: as they are, and as they would be.
    cut: dict[Writer, list[tuple[LogFile, LogFile]]] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)  # other files, and folders

    def count(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            name = f"{'values' if VALUE in piece.outputs else 'rows'} of {piece.method}"
            n_rows, seconds = self.rows.get(name, (0, 0.0))
            self.rows[name] = n_rows + piece.size, seconds + piece.seconds

    def carry_out(self) -> None:
        """Each file's remaining rows are written anew before it goes, so a kill loses nothing."""
        if _names_in(Log.of(self.results)) != self.writers:  # jobs take no lock
            raise InputError("nothing was deleted, as a shard has run meanwhile. Prune again")
        for run, pairs in self.cut.items():
            for before, after in pairs:
                if after.pieces:
                    after.repacked(run.path).written()
                access.remove(before.path)
            if not isinstance(run, OlderWriter):
                left = Writer(run.path, run.manifest).log_files
                write_manifest(run.path, replace(run.manifest, holds=holdings_of(left)))
        for path in self.paths:
            if path.is_dir():
                shutil.rmtree(path)
                with suppress(OSError):  # shards/ goes with the last of its folders
                    path.parent.rmdir()
            else:
                access.remove(path)


def pruning_of(results: Path) -> Pruning:
    """Find what neither the last finished run, nor an unfinished run or array, uses."""
    log = Log.of(results)
    pruning = Pruning(results, _names_in(log))
    last = log.last_finished
    if not (last and last.view):
        raise InputError(f"{results} has no finished run in its cache, so nothing is pruned")
    unfinished = [run for run in log.runs if _is_still_open(run, log)]
    jobs = read_jobs(log)
    waiting = [job for job in jobs if not job.is_finished or job.has_new_rows]
    needed = [last, *unfinished, *(job.latest for job in waiting)]
    pruning.n_spared = len(needed) - 1
    viewed = (log_file for run in needed if run.view for log_file in log.viewed_by(run))
    used = set(names_of_pieces(viewed))
    pruning.paths += [job.path for job in jobs if job not in waiting]
    for path, writers in log.jobs.items():
        if writers and writers[-1].is_finished and all(job.name in log.retired for job in writers):
            pruning.paths.append(path)
            uncollected = (log_file for job in writers for log_file in log.files_of(job))
            pruning.count(piece for log_file in uncollected for piece in log_file.pieces)
    for run in (run for run in log.runs if run not in unfinished):
        for log_file in run.log_files:
            _cut(pruning, run, log_file, used)
        if isinstance(run, OlderWriter):
            pruning.paths += filter(Path.exists, run.leftovers())
        elif run.manifest.result != last.manifest.result or not used >= _pieces_of(run):
            descriptions = (run.path / name for name in (VIEW, RECORD, DERIVED))
            pruning.paths += filter(Path.exists, descriptions)
            if run.view and run.manifest.revision:
                pruning.revisions.append(run.manifest.revision.number)
    for path in pruning.paths:
        inside = filter(Path.is_file, [path, *path.rglob("*")])
        pruning.n_bytes += sum(file.stat().st_size for file in inside)
    return pruning


def _names_in(log: Log) -> list[str]:
    return [writer.name for writer in log.writers]


def _pieces_of(run: Writer) -> set[str]:
    return set(run.view.pieces) if run.view else set()


def _cut(pruning: Pruning, run: Writer, log_file: LogFile, used: set[str]) -> None:
    """Plan to drop a file's pieces that are not `used`. A damaged file goes whole or not at all."""
    left = log_file.with_named(used)
    if left.pieces and (left.pieces == log_file.pieces or not log_file.is_intact()):
        return
    pruning.cut.setdefault(run, []).append((log_file, left))
    share_left = left.weight / max(log_file.weight, 1)
    pruning.n_bytes += round(log_file.path.stat().st_size * (1 - share_left))
    pruning.count(piece for piece in log_file.pieces if log_file.name_of(piece) not in used)


def _is_still_open(run: Writer, log: Log) -> bool:
    """Whether a run did not finish, and no later one finished as many rows of all its cells."""
    if run.is_finished:
        return False
    later_runs = [other for other in log.runs if other.name > run.name and other.is_finished]
    if not (run.view and (record := run.record())):  # it was killed before it said what it is
        return not later_runs
    keys = {cell.key for cell in run.view.cells}
    for later in later_runs:
        has_the_cells = later.view and keys <= {cell.key for cell in later.view.cells}
        if has_the_cells and (done := later.record()) and done.rows_done >= record.rows_planned:
            return False
    return True
