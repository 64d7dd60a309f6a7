"""False alarms and power of `verify`'s comparison with rows from another environment."""

import numpy as np

from simstudy.audit import shifts

CELLS, ROWS, STORED = 6, 50, 560  # of each cell: the recomputed rows, and those held for its SD


def jumps(share):
    """An optimiser ends in another local optimum, which is as likely here as it was there."""

    def pair(rng, size):
        truth, ends = rng.normal(size=size), rng.normal(0, 0.5, (2, size))
        return truth + ends * (rng.random(size) < share)

    return pair


def unseeded(draw, change=lambda values: values):
    return lambda rng, size: (draw(rng, size), change(draw(rng, size)))


def edited(change):
    return lambda rng, size: (old := rng.normal(size=size), change(old, rng))


def normal(rng, size):
    return rng.normal(size=size)


def replaced(old, rng):
    return np.where(rng.random(old.size) < 0.1, rng.normal(0, 2, old.size), old)


# Each has a maker of old and new values, and whether the output repeats.
UNCHANGED = {
    "noise of 0.001 SD in every row": (
        lambda rng, size: rng.normal(size=size) + rng.normal(0, 1e-3, (2, size)),
        True,
    ),
    "another optimum in 1% of the rows": (jumps(0.01), True),
    "another optimum in 2% of the rows": (jumps(0.02), True),
    "unseeded normal draws": (unseeded(normal), False),
    "unseeded lognormal draws": (unseeded(lambda rng, size: rng.lognormal(0, 2, size)), False),
    "unseeded 0s and 1s": (unseeded(lambda rng, size: 1.0 * (rng.random(size) < 0.05)), False),
}
CHANGED = {
    "a shift of 0.005 SD": (edited(lambda old, _: old + 0.005), True),
    "a spread 0.1% wider": (edited(lambda old, _: old * 1.001), True),
    "a tenth of the rows replaced": (edited(replaced), True),
    "unseeded draws moved by 0.6 SD": (unseeded(normal, lambda values: values + 0.6), False),
    "unseeded draws twice as spread": (unseeded(normal, lambda values: values * 2), False),
}


def alarms(pair, repeats, runs):
    rng, count = np.random.default_rng(1), 0
    for _ in range(runs):
        pairs = [pair(rng, STORED) for _ in range(CELLS)]
        cells = [shifts.Moves.between(old[:ROWS], new[:ROWS], old) for old, new in pairs]
        count += bool(shifts.shifted({"x": cells})) or (repeats and shifts.too_many_moved(cells))
    return count / runs


def checks(runs):
    """The bounds are the stated 0.1% and a power of 95%, each with three MCSEs of room."""
    for name, case in UNCHANGED.items():
        rate = alarms(*case, runs)
        yield rate <= 0.001 + 3 * (0.001 / runs) ** 0.5, f"verify, {name}: {rate:.2%} false alarms"
    for name, case in CHANGED.items():
        rate = alarms(*case, runs)
        yield rate >= 0.95 - 3 * (0.05 / runs) ** 0.5, f"verify, {name}: found in {rate:.1%}"
