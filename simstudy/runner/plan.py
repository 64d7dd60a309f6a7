"""Work out which of a round's rows are stored already, and why the others must be computed.

`status` prints this plan, and `run` follows it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import counted, duration
from simstudy.core.rows import Status
from simstudy.core.tasks import Call
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.stored import Stored, Version
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId, Inputs
from simstudy.store.log_file import LogFile, Piece

NEW = "not stored yet"
_WORTH_A_FORECAST = 10.0  # seconds

Pieces = Iterable[tuple[LogFile, Piece]]


class Plan:
    """Divides a round's rows into those to reuse and those to compute.

    `done` marks each cell's finished replicates. `this_run` has the rows of earlier rounds. The
    methods in `retried` have their failed rows computed again.
    """

    def __init__(
        self, graph: Graph, stored: Stored, this_run: Index, retried: Collection[str]
    ) -> None:
        self._graph, self._stored, self._this_run = graph, stored, this_run
        self._limits, self._retried = graph.study.limits, retried
        self.done: dict[CellId, NDArray[np.bool_]] = {}
        self.versions: dict[Cell, Version] = {}  # the stale rows of the cells that lack some
        self.with_failures: list[Cell] = []  # among their reused rows
        self.inputs: Inputs = {}  # of the reused rows
        self.seconds = 0.0  # that the reused rows took
        self.reused: Counter[str] = Counter()  # by method
        self.reasons: dict[str, Counter[str]] = defaultdict(Counter)  # by method
        self._left: dict[Cell, int] = {}
        # Cells that share their rows are looked up once, and counted for each of them.
        cells = {(cell.replicates, cell.id): cell for cell in graph.cells}
        copies: dict[object, Counter[str]] = defaultdict(Counter)
        for cell in graph.cells:
            copies[cell.replicates, cell.id][cell.label] += 1
        for key in sorted(cells, key=lambda key: cells[key].replicates):
            n_reused, reasons = self._look_up(cells[key])
            for label, times in copies[key].items():
                self.reused[label] += n_reused * times
                self.reasons[label] += {why: number * times for why, number in reasons.items()}
        self._all_reasons = sum(self.reasons.values(), Counter[str]())

    @property
    def n_reused(self) -> int:
        return self.reused.total()

    @property
    def n_missing(self) -> int:
        return self._all_reasons.total()

    @property
    def finds_stale_rows(self) -> bool:
        return bool(self._all_reasons.keys() - {NEW})

    @property
    def why(self) -> str:
        return in_words(self._all_reasons)

    def lacks(self, cell: Cell) -> bool:
        return cell.n_rows > 0 and not np.all(self.done.get(cell.id, False))

    def summary(self, fresh: bool) -> str:
        """Tell the user how many rows are reused and how many are computed, and why."""
        if not (missing := self.n_missing):
            return f"Reusing all {counted(self.n_reused, 'row')}. Nothing to compute."
        if fresh or not (self.n_reused or self.finds_stale_rows):
            said = f"Computing {counted(missing, 'row')}{' afresh' if fresh else ''}."
        else:
            said = f"Reusing {counted(self.n_reused, 'row')}. Computing {missing:,}: {self.why}."
        if (seconds := sum(self.seconds_left().values())) > _WORTH_A_FORECAST:
            said += f" By the stored times, that takes up to {duration(seconds)} on one core."
        return said

    def seconds_left(self) -> dict[str, float]:
        """Estimate each method's work from stored times, or give NaN where there are none.

        Methods share the time of the calls that they share.
        """
        graph, index = self._graph, self._stored.index
        timed: dict[str, list[tuple[LogFile, Piece]]] = defaultdict(list)
        pieces_of = {}
        for cell in graph.cells:
            version = self.versions.get(cell)
            pieces_of[cell] = index.pieces(cell.id) or (version.pieces if version else [])
            timed[cell.label] += pieces_of[cell]
        usual = {label: _mean_seconds(pieces) for label, pieces in timed.items()}
        needs: dict[Call, dict[str, int]] = defaultdict(dict)
        means = {}
        for cell, n_rows in self._left.items():
            for call in cell.end.chain:
                needs[call][cell.label] = max(needs[call].get(cell.label, 0), n_rows)
                if call.kind == "method":
                    pieces = pieces_of[cell]
                    means[call] = _mean_seconds(pieces) if pieces else usual[cell.label]
        seconds = dict.fromkeys(graph.study.methods, 0.0)
        for call, by_method in needs.items():
            mean = means.get(call, graph.step_seconds.get(call.name, math.nan))
            share = max(by_method.values()) / sum(by_method.values())
            for label, n_rows in by_method.items():
                seconds[label] += mean * n_rows * share
        return seconds

    def _look_up(self, cell: Cell) -> tuple[int, Counter[str]]:
        """Mark the cell's finished rows. Count those reused, and the others by why they are not."""
        replicates, pieces = cell.replicates, self._stored.index.pieces(cell.id)
        done, reasons = np.zeros(0, bool), Counter[str]()
        if pieces or self._this_run.pieces(cell.id) or cell.first > 1:
            done = self.done[cell.id] = _held(self._this_run.pieces(cell.id), replicates)
            done[: cell.first - 1] = True  # by other jobs
        n_before = int(np.count_nonzero(done))
        if pieces:
            standing = _held(pieces, replicates)
            if self._may_not_all_stand(cell, pieces):
                reasons = self._drop_unfit(cell, standing, done)
            done |= standing
            if any(piece.n_failed for _, piece in pieces):
                self.with_failures.append(cell)
        n_done = int(np.count_nonzero(done))
        self.seconds += (n_done - n_before) * _mean_seconds(pieces) if pieces else 0
        for log_file, reads in {(log_file, piece.reads) for log_file, piece in pieces}:
            self.inputs |= log_file.inputs[reads]
        if n_left := replicates - n_done:
            self._left[cell] = n_left
            if doubt := self._stored.doubted.get(cell.label):
                reasons[f"stale because {doubt}"] += n_left - reasons.total()
            elif version := self._stored.last_stale(cell):
                self.versions[cell], stale = version, _held(version.pieces, replicates)
                stale[: len(done)] &= ~done
                n_stale = min(int(np.count_nonzero(stale)), n_left - reasons.total())
                reasons[f"stale because {version.why_stale}"] += n_stale
            reasons[NEW] += n_left - reasons.total()
        return n_done - n_before, reasons

    def _may_not_all_stand(self, cell: Cell, pieces: Pieces) -> bool:
        """Whether the rows must be read, to see which a timeout or a retry affects."""
        limit, is_retried = self._limits[cell.label][""], cell.label in self._retried
        return any(
            piece.n_timeouts or piece.slowest > limit or (is_retried and piece.n_failed)
            for _, piece in pieces
        )

    def _drop_unfit(
        self, cell: Cell, standing: NDArray[np.bool_], done: NDArray[np.bool_]
    ) -> Counter[str]:
        """Unmark in `standing` the rows that must be computed again, and count them by reason."""
        reasons = Counter[str]()
        for rows in self._stored.index.rows(cell.id, cell.replicates, cell.first):
            rows = rows[~done[rows.replicate - 1]]
            unfit = rows.unfit_for(self._limits[cell.label])
            retried = ~rows.ok & ~unfit & (cell.label in self._retried)
            standing[rows.replicate[unfit | retried] - 1] = False
            cut_short = unfit & (rows.status == Status.timeout)
            reasons["that timed out under a lower limit"] += int(cut_short.sum())
            reasons["that took longer than the timeout"] += int((unfit & ~cut_short).sum())
            reasons["that failed before"] += int(retried.sum())
        return reasons


def in_words(reasons: Counter[str]) -> str:
    return "; ".join(f"{number:,} {reason}" for reason, number in reasons.most_common())


def _held(pieces: Pieces, replicates: int) -> NDArray[np.bool_]:
    """Mark the replicates that the pieces have, without reading their rows."""
    held = np.zeros(replicates, bool)
    for _, piece in pieces:
        start = piece.first
        for gap_first, gap_last in piece.gaps:
            held[start - 1 : gap_first - 1] = True
            start = gap_last + 1
        held[start - 1 : piece.last] = True
    return held


def _mean_seconds(pieces: list[tuple[LogFile, Piece]]) -> float:
    n_rows = sum(piece.size for _, piece in pieces)
    return sum(piece.seconds for _, piece in pieces) / n_rows if n_rows else math.nan
