"""Functions on [0, 1]^d for the RBF studies to approximate."""

import runpy
from functools import cache

import numpy as np

from simstudy.core.errors import suggest
from simstudy.networks.checks import Floats
from simstudy.networks.exact import PRODUCTS
from simstudy.networks.rbf import Function
from simstudy.studies.shapes import SPAN, wahba


def _franke(points: Floats) -> Floats:
    x, y = 9 * points.T
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def _friedman(points: Floats) -> Floats:
    a, b, c, d, e = points.T
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


_TARGETS: dict[str, Function] = {
    **PRODUCTS,
    "kink": lambda points: np.abs(points - 0.5).mean(axis=1),
    "wahba": lambda points: wahba(SPAN * points[:, 0]),
    "franke": _franke,
    "friedman": _friedman,
}
_ONLY_DIMENSION = {"wahba": 1, "franke": 2, "friedman": 5}


@cache
def find_target(name: str, d: int) -> Function:
    """Return a built-in target by name, or a user's own given as file.py:function."""
    file, _, function = name.rpartition(":")
    known = runpy.run_path(file) if file else _TARGETS
    if function not in known:
        names = [key for key, value in known.items() if callable(value)]
        raise ValueError(f'there is no target "{name}".{suggest(function, names)}')
    if _ONLY_DIMENSION.get(name, d) != d:
        raise ValueError(f'the target "{name}" needs d = {_ONLY_DIMENSION[name]}, not {d}')
    return known[function]
