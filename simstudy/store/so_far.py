"""Gather the rows that the jobs of an array have stored so far, before a run collects them."""

from pathlib import Path

from simstudy.store.cell_id import CellId, Inputs
from simstudy.store.jobs import JobFolder, as_array, match_setups, read_jobs
from simstudy.store.log import Log
from simstudy.store.log_file import LogFile
from simstudy.store.record import Record


def rows_so_far(log: Log) -> tuple[Record, list[CellId], list[LogFile]] | None:
    """Return the record, cells and log files of the study as the latest job saw it.

    Return None if there are no jobs, or a run has collected all their rows.
    """
    writers = [writer for of_job in log.jobs.values() for writer in of_job]
    if log.runs and not any(map(log.has_uncollected, writers)):
        return None
    jobs = read_jobs(log)
    record = jobs[-1].latest.record() if jobs else None
    if not record:
        return None
    latest, view = jobs[-1], jobs[-1].view
    match_setups(log, jobs, view.cells, view.codes, latest.path)
    computed = [log_file for job in jobs for log_file in job.log_files]
    # The jobs also use rows of earlier runs and jobs. The key lists the same pieces only once.
    reused = {
        (log_file.path, *map(log_file.name_of, log_file.pieces)): log_file
        for job in jobs
        if job.view.cells == view.cells
        for log_file in map(log.uncondemned, log.viewed_by(job.latest))  # perhaps by another job
        if not log_file.path.is_relative_to(job.path)
    }
    log_files = _from_the_same_files(computed, log.sound([*reused.values(), *computed]))

    total = latest.part.total
    valid = {(log_file.path, piece.cell) for log_file in log_files for piece in log_file.pieces}
    done = {
        job.part.number
        for job in jobs
        if job.part.total == total and job.is_finished and _still_counts(job, view.cells, valid)
    }
    if unfinished := set(range(1, total + 1)) - done:
        notice = f"Unfinished shards, {len(unfinished):,} of {total:,}: {as_array(unfinished)}"
    else:
        notice = "Every shard is finished. `simstudy run` collects and audits their rows."
    return record.model_copy(update={"notices": [notice], "checks": []}), view.cells, log_files


def _still_counts(job: JobFolder, cells: list[CellId], valid: set[tuple[Path, CellId]]) -> bool:
    """Whether a job ran the study that has those cells, with the same code and files."""
    if [cell.key for cell in job.view.cells] != [cell.key for cell in cells]:
        return False
    stored = {piece.key for log_file in job.log_files for piece in log_file.pieces}
    needed = [cell for cell in cells if cell.key in stored]
    if not needed:
        return job.view.cells == cells
    return all(any((log_file.path, cell) in valid for log_file in job.log_files) for cell in needed)


def _from_the_same_files(of_jobs: list[LogFile], log_files: list[LogFile]) -> list[LogFile]:
    """Drop the pieces that read another version of a file than the latest job to read it did."""
    latest: Inputs = {}
    for log_file in of_jobs:
        for inputs in log_file.inputs:
            latest |= inputs

    def are_latest(inputs: Inputs) -> bool:
        return all(latest.get(name, digest) == digest for name, digest in inputs.items())

    return [log_file.with_inputs(are_latest) for log_file in log_files]
