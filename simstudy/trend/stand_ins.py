"""Build linear stand-ins for the trend, so that seasons can be chosen before any training."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from simstudy.networks.checks import Floats

_SPARE_DEGREES = 8  # that a polynomial may have beyond the stiffest
_MOST_STEPS = 2


class StandIn(NamedTuple):
    """Names the columns of one linear model of the trend."""

    columns: list[int]
    penalty: float  # added to BIC's penalty, for having looked for the steps' places


def stand_ins(t: Floats, y: Floats, turns: float, waves: Floats) -> tuple[Floats, list[StandIn]]:
    """Return columns of polynomials and steps, and the models made of them, stiffest first.

    The stiffest cannot follow a season of so many `turns`. But what it misses of a steep rise or a
    jump would pass for one, hence the others. Steps are placed allowing for the `waves`.
    """
    stiff = 1 + int(max(2, min(turns, 20, t.size / 8)))
    most = stiff + min(_SPARE_DEGREES, t.size // 8)
    polynomials = legvander(2 * (t - t.min()) / np.ptp(t) - 1, most - 1)
    steps = np.empty((t.size, 0))
    for _ in range(_MOST_STEPS):
        design = np.hstack([polynomials[:, :stiff], waves, steps])
        steps = np.column_stack([steps, _best_step(design, y)])
    return np.hstack([polynomials, steps]), [
        StandIn([*range(terms), *range(most, most + count)], 2 * count * np.log(t.size))
        for terms in sorted({stiff, (stiff + most) // 2, most})
        for count in range(_MOST_STEPS + 1)
    ]


def _best_step(design: Floats, y: Floats) -> Floats:
    """Return the step from 0 to 1 that would explain most of what `design` leaves."""
    basis, rows = np.linalg.qr(design)[0], np.arange(y.size)
    # For a step after each row: its product with the residuals, and its residual sum of squares.
    sums = np.cumsum(y - basis @ (y @ basis))
    sizes = rows + 1 - np.sum(np.cumsum(basis, axis=0) ** 2, axis=1)
    return (rows > np.argmax(sums**2 / np.maximum(sizes, 0.1))).astype(np.float64)
