"""Define the true trends of the studies, on [0, 2.5], each with a range of one to two units."""

from collections.abc import Callable

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.elementary import exp_above

SPAN = 2.5


def wahba(x: Floats) -> Floats:
    decay = -x
    exp_above(decay, -np.inf)
    return 4.26 * decay * (1 - decay * (4 - 3 * decay))


def surge(x: Floats, start: float, decay: float, rise: float = 0) -> Floats:
    """A peak of 1 at `start`, which falls by a factor of e in each `decay` units after it.

    Before the peak it grows by that factor in each `rise` units or, if that is 0, all at once.
    """
    distance = np.abs(x - start)
    return np.where(x >= start, np.exp(-distance / decay), np.exp(-distance / rise) if rise else 0)


def _doppler(u: Floats) -> Floats:
    """Donoho and Johnstone's Doppler function, slowed to four periods."""
    return 2 * np.sqrt(u * (1 - u)) * np.sin(2 * np.pi * 1.25 / (u + 0.25))


# Each takes u = x / 2.5, in [0, 1].
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "wahba": lambda u: wahba(SPAN * u),
    "sine": lambda u: np.sin(4 * np.pi * u),
    "bump": lambda u: u + np.exp(-(((u - 0.5) / 0.07) ** 2) / 2),
    "step": lambda u: np.tanh(20 * (u - 0.5)),
    "doppler": _doppler,
    "quadratic": lambda u: 4 * (u - 0.4) ** 2,
}
