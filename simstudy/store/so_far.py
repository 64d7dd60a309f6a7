"""Gather the rows that the jobs of an array have stored so far, before a run collects them."""

from pathlib import Path

from simstudy.store.cache import read_shards
from simstudy.store.folder import CACHE
from simstudy.store.jobs import JobFolder, as_array, has_jobs, match_setups, read_jobs
from simstudy.store.notes import Notes, piece_name
from simstudy.store.record import Record
from simstudy.store.shard import CellId, Inputs, Shard


def rows_so_far(results: Path) -> tuple[Record, list[CellId], list[Shard]] | None:
    """Return the record, cells and shards of the study as the latest job saw it.

    Return None if there are no jobs, or a run has collected all their rows.
    """
    if not has_jobs(results):
        return None
    collected = read_shards(results / CACHE)[0]
    jobs = read_jobs(results, collected)
    new = [shard for job in jobs for shard in job.shards if shard not in collected]
    if not (jobs and (record := jobs[-1].record()) and record.live) or (collected and not new):
        return None
    latest, notes = jobs[-1], Notes.read(results / CACHE)
    notes.update(match_setups(jobs, latest.cells, record.live.codes, latest.path))
    notes.set_aside += [name for job in jobs for name in job.set_aside]
    shards = sorted({*collected, *new}, key=lambda shard: (shard.number, shard.path.name))
    notes.set_aside += [*map(str, record.live.stale), *_from_other_files(jobs, shards)]

    total = latest.part.total
    done = {
        job.part.number
        for job in jobs
        if job.part.total == total and job.is_finished and _still_counts(job, latest.cells, notes)
    }
    if unfinished := set(range(1, total + 1)) - done:
        notice = f"Unfinished shards, {len(unfinished):,} of {total:,}: {as_array(unfinished)}"
    else:
        notice = "Every shard is finished. `simstudy run` collects and audits their rows."
    record = record.model_copy(update={"notices": [notice], "checks": []})
    return record, latest.cells, notes.applied(shards)


def _still_counts(job: JobFolder, cells: list[CellId], notes: Notes) -> bool:
    """Whether a job ran the study that has those cells, with the same code and files."""
    if [cell.key for cell in job.cells] != [cell.key for cell in cells]:
        return False
    stored = {piece[:2] for shard in job.shards for piece in shard.pieces}
    valid = {piece[:2] for shard in notes.applied(job.shards) for piece in shard.pieces}
    needed = {cell for own, cell in zip(job.cells, cells, strict=True) if own in stored}
    return needed <= valid if needed else job.cells == cells


def _from_other_files(jobs: list[JobFolder], shards: list[Shard]) -> list[str]:
    """The pieces that read another version of a data file than the latest job to read it did."""
    latest: Inputs = {}
    for shard in (shard for job in jobs for shard in job.shards):
        for inputs in shard.inputs:
            latest |= inputs
    return [
        piece_name(shard, piece)
        for shard in shards
        for piece in shard.pieces
        if any(latest.get(name, one) != one for name, one in shard.inputs[piece.reads].items())
    ]
