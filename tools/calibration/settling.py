"""Studies that stop on their claims, where each claim is only just false: it is on its boundary."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from simstudy.analysis.claims import judged_claims
from simstudy.analysis.estimates import estimates_of
from simstudy.config.load import read_config
from simstudy.core.rows import Rows
from simstudy.report.kinds import KINDS
from simstudy.store.simulation import Simulation
from simstudy.workflow.rounds import Rounds

MOST = 3200


def stopped(entry, values):
    """Take a study through its looks, and return its one entry's estimates at the end.

    `values` holds the output x by level of k, by method (A, B) and by replicate, up to `max`.
    """
    levels, methods, most = np.shape(values)
    config = {
        "seed": 1,
        "replicates": {"until": {"claims": True}, "max": most},
        "factors": {"k": list(range(levels))},
        "data": "study.py:data",
        "methods": dict.fromkeys("AB"[:methods], "study.py:method"),
        "report": [{"name": "it"} | entry],
    }
    study = read_config(config, KINDS, {}).study
    fixed = np.arange(1, most + 1), np.zeros(most, np.int8), np.full(most, None), np.zeros(most)
    whole = {
        (k, label): Rows(*fixed, {"x": 1.0 * values[k]["AB".index(label)]})
        for k, label in study.design.cell_keys()
    }
    so_far = []
    for current in Rounds(study, lambda: so_far[-1]):
        cells = {key: whole[key][:count] for key, count in current.counts.items()}
        so_far.append(Simulation.of(study.design, cells))
    return estimates_of(study.report[0], so_far[-1], {})


class Case(NamedTuple):
    draw: object
    truth: float  # of the claim's measure, for the last method in the last condition
    claim: dict
    keys: dict = {}  # noqa: RUF012


def _shares(*by_level):
    return lambda rng: rng.random((len(by_level), 1, MOST)) < np.reshape(by_level, (-1, 1, 1))


def _two_tests(rng):
    """Two tests of equal power, whose statistics have a correlation of 0.8."""
    return (2 * rng.normal(size=MOST) + rng.normal(size=(1, 2, MOST))) / 5**0.5 > -0.5


CASES = {
    "a coverage of 0.93": Case(_shares(0.93), 0.93, {"between": [0.93, 0.97]}),
    "a power of 0.8": Case(_shares(0.8), 0.8, {"above": 0.8}),
    "12 powers of 0.8": Case(_shares(*[0.8] * 12), 0.8, {"above": 0.8}),
    "two equal powers": Case(_two_tests, stats.norm.cdf(0.5), {"method": "A", "above": "B"}),
    "an average": Case(_shares(0.7, 0.9), 0.8, {"above": 0.8}, {"average_over": "k"}),
    "a ratio": Case(
        _shares(0.4, 0.6),
        1.5,
        {"measure": "mean_ratio", "at": {"k": 1}, "above": 1.5},
        {"relative_to": {"k": 0}},
    ),
    "a win rate with ties": Case(
        lambda rng: rng.poisson(1, (1, 2, MOST)),
        0.5,
        {"measure": "win_rate", "above": 0.5},
        {"kind": "paired", "baseline": "A", "better": "lower"},
    ),
}


def rates(case, studies):
    """How often the claim holds, how often it fails, and how often the usual limits cover."""
    rng, claim, found = np.random.default_rng(40), {"measure": "mean"} | case.claim, []
    entry = {"kind": "mean", "of": "x", "claims": [claim]} | case.keys
    for _ in range(studies):
        estimates = stopped(entry, case.draw(rng))
        verdict = next(judged_claims(estimates, False, MOST)).verdict
        last = estimates.values[claim["measure"]][-1].estimate
        found.append(
            (verdict == "holds", verdict == "fails", last.lower <= case.truth <= last.upper)
        )
    return np.mean(found, axis=0)


def checks(studies):
    """A rate is out of bounds if a true 1% would exceed it less than one time in a hundred."""
    most = stats.binom.ppf(0.99, studies, 0.01) / studies
    for name, case in CASES.items():
        holds, fails, covered = rates(case, studies)
        yield (
            max(holds, fails) <= most,
            f"until claims, {name}: holds {holds:.2%}, fails {fails:.2%}, limits cover {covered:.1%}",
        )
