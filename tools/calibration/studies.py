"""A study made straight from arrays, so that thousands can be analysed with none being run."""

import numpy as np

from simstudy.analysis.estimates import estimates_of
from simstudy.config.validation import checked_entry
from simstudy.core.design import Design
from simstudy.core.rows import Rows
from simstudy.report.kinds import KINDS
from simstudy.store.simulation import Simulation

PERFORMANCE = {"kind": "performance", "estimate": "x", "se": "se", "truth": 0}


def simulation(values, shared=False, se=1.0):
    """`values` is by level of k, by method and by replicate. The methods are A, B and so on."""
    levels, methods, size = np.shape(values)
    labels, numbers = [chr(ord("A") + at) for at in range(methods)], range(levels)
    design = Design(
        ["k"], [{"k": k} for k in numbers], labels, data_of=[0] * levels if shared else [*numbers]
    )
    fixed = np.arange(1, size + 1), np.zeros(size, np.int8), np.full(size, None), np.zeros(size)
    cells = {
        (k, label): Rows(*fixed, {"x": np.array(own, float), "se": np.full(size, se)})
        for k in numbers
        for label, own in zip(labels, values[k], strict=True)
    }
    return Simulation.of(design, cells)


def estimates(values, shared=False, **keys):
    """Of a `performance` entry with a truth of 0 and SEs of 1, unless the keys name a kind."""
    entry = checked_entry({"of": "x"} | keys if "kind" in keys else PERFORMANCE | keys, KINDS)
    return estimates_of(entry, simulation(values, shared), {})
