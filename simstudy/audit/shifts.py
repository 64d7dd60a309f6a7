"""Look for a change in outputs that cannot be compared row by row.

Those are the outputs that do not repeat, and those in which an optimiser has magnified another
processor's rounding. If nothing changed, the old and the new value of a row are exchangeable. So
sign-flip tests look for a shift and for a change of spread, in all cells together and in each.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.audit.compare import NOTICEABLY, STATUS, Compared, Floats
from simstudy.audit.sample import Shuffled
from simstudy.stats import sign_flip

_FALSE_ALARMS = 1e-3  # for a method, over all its tests
_FARTHEST = 3.0  # SDs that one row can count for, so that wild rows do not hide the others
_FAR = 0.25  # of an SD
# The tests miss rows that were replaced by noise, so this bounds the share that may move.
_MOST_MOVED, _ROWS_FOR_A_SHARE = 0.05, 200


class Moves(NamedTuple):
    """Holds how far one output moved in each recomputed row of a cell, in the cell's SDs."""

    up: Floats
    outward: Floats  # away from the median

    @classmethod
    def between(cls, old: Floats, new: Floats, stored: Floats) -> "Moves":
        """Measure the moves from `old` to `new`. `stored` has more of the cell's old values."""
        both = np.concatenate([stored, new])
        both = both[np.isfinite(both)]
        with np.errstate(all="ignore"):
            centre, sd = (np.median(both), both.std()) if both.size else (0.0, 0.0)
            moves = np.array([new - old, abs(new - centre) - abs(old - centre)]) / sd
        # A value that goes missing has moved as far as any can.
        gone = np.isnan(new).astype(float) - np.isnan(old)
        moves = np.where(gone, gone * _FARTHEST, np.nan_to_num(moves))
        return cls(*moves.clip(-_FARTHEST, _FARTHEST))

    @classmethod
    def pooled(cls, cells: Sequence["Moves"]) -> "Moves":
        return cls(*map(np.concatenate, zip(*cells, strict=True)))

    @property
    def noticeable(self) -> np.ndarray:
        return abs(self.up) > NOTICEABLY

    @property
    def are_other_draws(self) -> bool:
        """Whether most rows moved so far that they have little to do with the stored ones."""
        return bool((abs(self.up) > _FAR).mean() > 0.5)

    @property
    def leans(self) -> bool:
        """Whether most rows moved, which more rows should confirm or clear."""
        return bool(self.noticeable.mean() > 0.5)


def moves_of(compared: Sequence[Compared], name: str) -> dict[Shuffled, Moves]:
    """Gather an output's moves by cell. One that is within rounding counts as none."""
    pairs = defaultdict(list)
    for part in compared:
        if name in part.names and part.known[:, column := part.names.index(name)].any():
            new = np.where(part.apart, part.again, part.stored)[:, column]
            pairs[part.shuffled].append(np.c_[part.stored[:, column], new][part.known[:, column]])
    found = {}
    for cell, parts in pairs.items():
        stored = cell.rows.status if name == STATUS else cell.rows.column(name)
        old, new = np.concatenate(parts).T
        found[cell] = Moves.between(old, new, np.asarray(stored, float))
    return found


def shifted(outputs: Mapping[str, Sequence[Moves]]) -> list[str]:
    """List the outputs, given by their moves in each cell, in which the tests find a change."""
    found, level = [], _level(len(outputs))
    for name, cells in outputs.items():
        testable = [cell for cell in cells if sign_flip.least_p_value(len(cell.up)) <= level]
        tests = [
            (Moves.pooled(cells), level),
            *((cell, level / len(testable)) for cell in testable),
        ]
        if any(sign_flip.p_value(moves) <= share for both, share in tests for moves in both):
            found.append(name)
    return found


def can_fail(n_rows: int, n_outputs: int) -> bool:
    """Whether there are enough rows for the tests to find any change at all."""
    return sign_flip.least_p_value(n_rows) <= _level(n_outputs)


def _level(n_outputs: int) -> float:
    """Share the false alarms among the outputs, the two tests, and pooled against single cells."""
    return _FALSE_ALARMS / (4 * max(n_outputs, 1))


def too_many_moved(cells: Sequence[Moves]) -> bool:
    """Whether an output that repeats has moved in more rows than rounding would explain."""
    moved = Moves.pooled(cells).noticeable
    return moved.size >= _ROWS_FOR_A_SHARE and bool(moved.mean() > _MOST_MOVED)
