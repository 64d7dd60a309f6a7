"""Tell a timing from an unseeded draw. Neither repeats, but a draw keeps its distribution."""

from collections.abc import Sequence

import numpy as np

from simstudy.audit.compare import Compared
from simstudy.audit.sample import rows_of
from simstudy.core.rows import Rows

_FEWEST_ROWS = 5
_CLOSELY = 0.5  # a correlation of ranks
_TICK = 0.02  # seconds, by which a coarse clock may overstate a duration


def is_timing(name: str, compared: Sequence[Compared]) -> bool:
    """Whether an output that does not repeat behaves as a duration, or as the time of day."""
    cells = {part.shuffled: part.shuffled.rows[part.shuffled.rows.ok] for part in compared}
    stored = np.concatenate([rows.column(name) for rows in cells.values()])
    again = np.concatenate([rows_of(part.outcome).column(name) for part in compared])
    stored, again = stored[~np.isnan(stored)], again[~np.isnan(again)]
    if not stored.size or stored.min() < 0:
        return False
    calls = np.concatenate(
        [rows.seconds * (shuffled.cell.block or 1) for shuffled, rows in cells.items()]
    )
    # In calls of over a second, any proportion would fit as well.
    fits_in_its_call = stored.max() <= calls.max() + _TICK < 1
    return (
        bool(fits_in_its_call)
        or _only_goes_on(stored, again)
        or _follows_seconds(name, list(cells.values()))
    )


def _only_goes_on(stored: np.ndarray, again: np.ndarray) -> bool:
    """Whether the recomputed values never fall, and lie apart from the stored ones."""
    if again.size < _FEWEST_ROWS or (np.diff(again) < 0).any():
        return False
    return bool(again.min() > stored.max() or again.max() < stored.min())


def _follows_seconds(name: str, cells: Sequence[Rows]) -> bool:
    """Whether, within cells, the output is large in the rows that took long."""
    ranks = np.concatenate(
        [np.c_[_ranks(rows.column(name)), _ranks(rows.seconds)] for rows in cells if len(rows)]
    )
    scale = np.linalg.norm(ranks, axis=0).prod()
    return len(ranks) >= _FEWEST_ROWS and bool(ranks[:, 0] @ ranks[:, 1] > _CLOSELY * scale)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Give mid-ranks, centred on 0."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / len(values) - 1
