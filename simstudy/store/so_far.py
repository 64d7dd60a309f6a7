"""Gather the rows that the jobs of an array have stored so far, before a run collects them."""

from dataclasses import replace
from pathlib import Path

from simstudy.store.jobs import JobFolder, as_array, match_setups, read_jobs
from simstudy.store.log import Log
from simstudy.store.record import Record
from simstudy.store.shard import CellId, Inputs, Shard


def rows_so_far(log: Log) -> tuple[Record, list[CellId], list[Shard]] | None:
    """Return the record, cells and shards of the study as the latest job saw it.

    Return None if there are no jobs, or a run has collected all their rows.
    """
    if log.runs and not any(log.has_uncollected(one) for own in log.jobs.values() for one in own):
        return None
    if not ((jobs := read_jobs(log)) and (record := jobs[-1].latest.record())):
        return None
    latest, view = jobs[-1], jobs[-1].view
    match_setups(log, jobs, view.cells, view.codes, latest.path)
    own = [shard for job in jobs for shard in job.shards]
    reused = {
        (shard.path, *map(shard.name_of, shard.pieces)): shard
        for job in jobs
        if job.view.cells == view.cells
        for shard in map(log.uncondemned, log.viewed_by(job.latest))  # perhaps by another job
        if not shard.path.is_relative_to(job.path)
    }
    shards = _from_the_same_files(own, log.sound([*reused.values(), *own]))

    total = latest.part.total
    valid = {(shard.path, piece.cell) for shard in shards for piece in shard.pieces}
    done = {
        job.part.number
        for job in jobs
        if job.part.total == total and job.is_finished and _still_counts(job, view.cells, valid)
    }
    if unfinished := set(range(1, total + 1)) - done:
        notice = f"Unfinished shards, {len(unfinished):,} of {total:,}: {as_array(unfinished)}"
    else:
        notice = "Every shard is finished. `simstudy run` collects and audits their rows."
    return record.model_copy(update={"notices": [notice], "checks": []}), view.cells, shards


def _still_counts(job: JobFolder, cells: list[CellId], valid: set[tuple[Path, CellId]]) -> bool:
    """Whether a job ran the study that has those cells, with the same code and files."""
    if [cell.key for cell in job.view.cells] != [cell.key for cell in cells]:
        return False
    stored = {piece.key for shard in job.shards for piece in shard.pieces}
    needed = [cell for cell in cells if cell.key in stored]
    if not needed:
        return job.view.cells == cells
    return all(any((shard.path, cell) in valid for shard in job.shards) for cell in needed)


def _from_the_same_files(of_jobs: list[Shard], shards: list[Shard]) -> list[Shard]:
    """Drop the pieces that read another version of a file than the latest job to read it did."""
    latest: Inputs = {}
    for inputs in (inputs for shard in of_jobs for inputs in shard.inputs):
        latest |= inputs
    found = []
    for shard in shards:
        agree = [all(latest.get(k, v) == v for k, v in read.items()) for read in shard.inputs]
        found.append(replace(shard, pieces=[one for one in shard.pieces if agree[one.reads]]))
    return found
