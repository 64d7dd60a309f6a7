"""Share out a study's rows among the jobs of an array, and check them when they are collected."""

import math
from collections.abc import Sequence
from dataclasses import replace

from simstudy.config.amount import Until
from simstudy.config.study import Study
from simstudy.core.design import describe
from simstudy.core.errors import InputError, counted, option
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.plan import Plan
from simstudy.runner.stored import Stored
from simstudy.store.cell_id import CellId
from simstudy.store.jobs import JobFolder, Part, as_array


def refuse_rounds(study: Study) -> None:
    """Refuse to split a study that runs in rounds, since each round needs all earlier rows."""
    if study.solve or isinstance(study.amount, Until):
        key = "solve" if study.solve else "until"
        raise InputError(
            f'{option("shard")} needs a fixed number of replicates, but "{key}" goes in rounds, '
            f"each of which needs all rows so far. Use Dask, with {option('scheduler')}"
        )


def cells_of(part: Part, cells: Sequence[Cell], replicates: int) -> list[Cell]:
    """Return the cells, each cut down to this job's range of replicates, which may be empty.

    Every job gets an equal share of each condition's data sets, or of its blocks. Those left over
    are dealt out in turn, so that the jobs cost about the same.
    """
    size = max(cell.block for cell in cells) or 1
    units = math.ceil(replicates / size)  # the data sets or blocks of one condition
    streams = dict.fromkeys(cell.data.stream for cell in cells)
    if part.total > units * len(streams):
        whole = counted(units * len(streams), "block" if size > 1 else "data set")
        raise InputError(f"{option('shard')}: N is {part.total:,}, but the study has only {whole}")
    share, left_over = divmod(units, part.total)
    firsts, lasts = {}, {}
    for index, stream in enumerate(streams):
        turn = (part.number - 1 - index * left_over) % part.total
        n_units = share + 1 if turn < left_over else share
        start = (turn * share + min(turn, left_over)) * size
        end = min(start + n_units * size, replicates)
        firsts[stream], lasts[stream] = (start + 1, end) if end > start else (1, 0)
    return [
        replace(cell, first=firsts[cell.data.stream], replicates=lasts[cell.data.stream])
        for cell in cells
    ]


def refuse_stale_jobs(graph: Graph, jobs: Sequence[JobFolder], stored: Stored, plan: Plan) -> None:
    """Refuse to collect an array's jobs if their rows are stale.

    The collecting run is often on a login node, which is no place to compute it all again.
    """
    if not (jobs and plan.n_missing):
        return
    lacking = {
        (describe(cell.levels), cell.label): cell
        for cell in graph.cells
        if plan.lacks(cell) and cell.label not in stored.kept
    }
    valid = {(piece.cell, log_file.path) for log_file in stored.valid for piece in log_file.pieces}
    stale: dict[int, str] = {}
    for job in (job for job in jobs if job.part.total == jobs[-1].part.total):
        # Rows from before the job's latest run are as stale there as here, and do not count.
        files = {
            piece.cell: log_file.path for log_file in job.log_files for piece in log_file.pieces
        }
        for cell, stored_as in _cells_in(job, lacking):
            if stored_as in files and (cell.id, files[stored_as]) not in valid:
                stale.setdefault(job.part.number, stored.why_not_reused(cell, stored_as))
    if stale:
        raise InputError(
            f"the shards {as_array(stale)} of {jobs[-1].part.total:,} are stale because "
            f"{next(iter(stale.values()))}. Submit them again, keep their rows with "
            f"{option('keep')} if that changes nothing, or compute all here with {option('fresh')}"
        )


def _cells_in(job: JobFolder, cells: dict[tuple[str, str], Cell]) -> list[tuple[Cell, CellId]]:
    """List the `cells` that the job's study also had, each with its id in that job."""
    if not (record := job.latest.record()):
        return []
    ids = zip(record.cell_names, job.view.cells, strict=True)
    return [(cells[name], stored_as) for name, stored_as in ids if name in cells]
