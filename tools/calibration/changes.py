"""How often a difference of `diff`, ± 1.96 MCSE, covers the true effect of an edit."""

import math

import numpy as np
from scipy.stats import norm

from simstudy.analysis.changes import changes_between
from simstudy.analysis.sides import Side
from simstudy.config.validation import checked_entry
from simstudy.report.kinds import KINDS
from tools.calibration.studies import PERFORMANCE, simulation

R, Z = 500, norm.ppf(0.975)
MEASURES = ["bias", "empse", "rmse", "cover", "median_bias"]


def truths(mean, sd):
    """Of normal estimates of 0, whose stated SE is 1."""
    cover = norm.cdf(Z, mean, sd) - norm.cdf(-Z, mean, sd)
    return dict(zip(MEASURES, (mean, sd, math.hypot(mean, sd), cover, mean), strict=True))


def noisier(noise):
    def edit(old, rng):
        return old + rng.normal(noise / 2, noise, old.shape)

    return edit, truths(noise / 2, math.hypot(1, noise))


def extended(old, rng):
    return np.concatenate([old, rng.normal(size=old.shape)], axis=-1)


def failing(old, rng):
    return np.where(rng.random(old.shape) < 0.2, np.nan, noisier(0.3)[0](old, rng))


# Each has a maker of the new estimates from the old, which are standard normal, and their truths.
EDITS = {
    "an edit of 0.3 SD": noisier(0.3),
    "an edit of 0.01 SD": noisier(0.01),
    "another seed": (lambda old, rng: rng.normal(size=old.shape), truths(0, 1)),
    "twice the replicates": (extended, truths(0, 1)),
    "an edit that fails in a fifth of the rows": (failing, noisier(0.3)[1]),
    "an average of three renumbered conditions": noisier(0.3),
}


def coverage(name, studies):
    """By measure."""
    (edit, after), before, rng = EDITS[name], truths(0, 1), np.random.default_rng(0)
    levels, keys = (3, {"average_over": ["k"]}) if "average" in name else (1, {})
    entry = checked_entry(PERFORMANCE | {"measures": MEASURES} | keys, KINDS)
    covered = dict.fromkeys(MEASURES, 0)
    for _ in range(studies):
        old = rng.normal(size=(levels, 1, R))
        sides = (Side(simulation(values), {}) for values in (old, edit(old, rng)[::-1]))
        for change in changes_between(*sides, [entry]).estimates:
            error = change.new - change.old - (after[change.measure] - before[change.measure])
            covered[change.measure] += abs(error) <= Z * change.mcse
    return {measure: count / studies for measure, count in covered.items()}


def checks(studies, names=EDITS):
    """The bound is 95%, with three MCSEs of room. Limits that rest on a few rows may be wider."""
    room = 3 * math.sqrt(0.95 * 0.05 / studies)
    for name in names:
        for measure, share in coverage(name, studies).items():
            may_be_wide = measure == "median_bias" or (measure == "cover" and "0.01" in name)
            holds = share >= 0.95 - room and (share <= 0.95 + room or may_be_wide)
            yield holds, f"diff, {name}, {measure}: limits cover {share:.1%}"
