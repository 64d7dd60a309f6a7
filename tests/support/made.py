"""Samples, cells and studies made from arrays, and the textbook formulas that several files use."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.estimates import estimates_of
from simstudy.config.validation import checked_entry
from simstudy.core.design import Design, element
from simstudy.core.rows import Rows
from simstudy.report.kinds import KINDS
from simstudy.store.simulation import Simulation

NAN = float("nan")
Z = stats.norm.ppf(0.975)


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=1e-300, nan_ok=True)


def near(expected, within=1e-9):
    return pytest.approx(expected, rel=0, abs=within, nan_ok=True)


def floats(*values):
    return np.array(values, float)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def skewed(seed, *shape):
    return np.random.default_rng(seed).exponential(size=shape)


def with_mean(mean, sem, size=100):
    """A symmetric sample with exactly that mean and that standard error of it."""
    values = stats.norm.ppf((np.arange(size) + 0.5) / size)
    return mean + values * sem / stats.sem(values)


def events(count, size):
    return (np.arange(size) < count).astype(float)


def numbers(found):
    return found.value, found.mcse, found.lower, found.upper, found.replicates


def wald(value, mcse, size):
    return close((value, mcse, value - Z * mcse, value + Z * mcse, size))


def mean_of(values):
    return wald(np.mean(values), stats.sem(values), len(values))


def no_value(size):
    return close((NAN, NAN, NAN, NAN, size))


def wilson(count, size):
    return tuple(stats.binomtest(int(count), size).proportion_ci(method="wilson"))


def share_of(hits):
    p, size = np.mean(hits), len(hits)
    return near((p, np.sqrt(p * (1 - p) / size), *wilson(np.sum(hits), size), size))


def rows(replicate=None, failed=(), warned=(), **outputs):
    """An output that is a mapping is a vector. `failed` and `warned` are replicate numbers."""
    columns, vectors = {}, {}
    for name, values in outputs.items():
        if isinstance(values, dict):
            vectors[name] = tuple(values)
            columns |= {element(name, key): np.array(own, float) for key, own in values.items()}
        else:
            columns[name] = np.array(values, float)
    if replicate is None:
        replicate = range(1, 1 + len(next(iter(columns.values()))))
    replicate = np.array(replicate, np.int64)
    is_lost = np.isin(replicate, failed)
    message = np.where(is_lost | np.isin(replicate, warned), "trouble", None)
    seconds = columns.pop("seconds", np.zeros(replicate.size))
    columns = {name: np.where(is_lost, NAN, values) for name, values in columns.items()}
    return Rows(replicate, is_lost.astype(np.int8), message, seconds, columns, vectors)


class _Stored(Simulation):
    """Like results on disk, it reads only the columns that are asked for."""

    def cell_with(self, key, names):
        whole = self.cells[key]
        return replace(whole, outputs={k: v for k, v in whole.outputs.items() if k in names})


def study(cells, conditions=None, shared=False, **design):
    """`cells` has rows, or the values of x, by method or by condition number and method.

    By default there is one factor, k, whose levels are the conditions' numbers.
    """
    cells = {
        key if isinstance(key, tuple) else (0, key): own if isinstance(own, Rows) else rows(x=own)
        for key, own in cells.items()
    }
    conditions = conditions or [{"k": k} for k in range(1 + max(k for k, _ in cells))]
    design.setdefault("data_of", [0 if shared else k for k in range(len(conditions))])
    methods = sorted({label for _, label in cells})
    return _Stored.of(Design(list(conditions[0]), conditions, methods, **design), cells)


def entry(kind="mean", **keys):
    subject = {"estimate": "x"} if kind == "performance" else {"of": "x"}
    return checked_entry({"kind": kind, "name": "it"} | subject | keys, KINDS)


def analysed(simulation, kind="mean", **keys):
    simulation = study(simulation) if isinstance(simulation, dict) else simulation
    return estimates_of(entry(kind, **keys), simulation, {})


def by_place(values, read=lambda one: one.estimate.value):
    """Keyed by the levels and then the method."""
    return {tuple(one.place.values()): read(one) for one in values}
