"""Tell a real change from another processor's rounding.

An optimiser can magnify rounding, but in some rows only and in no steady direction. So the signs of
the paired differences are tested, up against down and outward against inward, in each cell and over
all of a method's cells.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.engine.audit.compare import Compared, summary
from simstudy.engine.audit.sample import Shuffled

_FALSE_ALARMS = 1e-3  # for a method, over all its tests
_CLEARLY, _NOTICEABLY = 0.25, 0.01  # of an output's SD
_FEWEST_TO_DOUBT = 8  # rows of a cell


class _Moves(NamedTuple):
    """This counts the rows in which one output moved, by direction and by distance."""

    compared: int = 0
    moved: int = 0
    net_up: int = 0
    net_outward: int = 0
    noticeably: int = 0
    clearly: int = 0

    @property
    def net(self) -> int:
        return max(abs(self.net_up), abs(self.net_outward))

    @property
    def leans(self) -> bool:
        """Say whether most rows moved one way, or far, which more rows should confirm or clear."""
        return 2 * max(min(self.net, self.noticeably), self.clearly) > self.compared

    @property
    def p_value(self) -> float:
        """Return Chernoff's bound for the two-sided sign test, exact if all rows moved one way."""
        shares = np.array([self.moved + self.net, self.moved - self.net]) / (2 * self.moved or 1)
        shares = shares[shares > 0]
        return 2 * float(np.exp(-self.moved * (shares * np.log(2 * shares)).sum()))


class Shifts:
    """This applies the sign tests to each differing output, with a Bonferroni correction.

    `steady` has the significant pairs of output and cell, where None stands for all cells together.
    """

    def __init__(self, compared: Sequence[Compared], skipped: Collection[str]) -> None:
        self._moves: dict[tuple[str, Shuffled | None], _Moves] = defaultdict(_Moves)
        names = {name for one in compared for name in one.differing} - set(skipped)
        for one in compared:
            for name in names.intersection(one.names):
                moves = _moves(one, name)
                for key in ((name, one.shuffled), (name, None)):  # None stands for all cells
                    self._moves[key] = _Moves(*map(sum, zip(self._moves[key], moves, strict=True)))
        level = _FALSE_ALARMS / (2 * len(self._moves) or 1)
        self.steady = {key for key, moves in self._moves.items() if moves.p_value <= level}

    def leaning_cells(self) -> list[Shuffled]:
        """List the cells that hint at a shift, and so deserve a larger sample."""
        return list(
            {cell: None for (_, cell), moves in self._moves.items() if cell and moves.leans}
        )

    def changed(self) -> set[tuple[str, Shuffled | None]]:
        """Give the final verdict on which outputs changed, and in which cells.

        No more rows can be had, so if no shift is significant, a remaining hint of one counts as a
        change.
        """
        return self.steady or {
            (name, cell)
            for (name, cell), moves in self._moves.items()
            if moves.leans and (cell is None or moves.compared >= _FEWEST_TO_DOUBT)
        }


def _moves(compared: Compared, name: str) -> _Moves:
    column = compared.names.index(name)
    apart = compared.apart[:, column]
    (centre,), _, (sd,) = summary(compared.shuffled.rows, [name])
    # A value that became missing counts as having moved far up.
    stored, again = (
        np.nan_to_num(values[apart, column], nan=1e150, posinf=1e150, neginf=-1e150)
        for values in (compared.stored, compared.again)
    )
    change = again - stored
    return _Moves(
        int(compared.known[:, column].sum()),
        int(apart.sum()),
        int(np.sign(change).sum()),
        int((np.sign(change) * np.sign(again + stored - 2 * centre)).sum()),
        int((np.abs(change) > _NOTICEABLY * sd).sum()),
        int((np.abs(change) > _CLEARLY * sd).sum()),
    )
