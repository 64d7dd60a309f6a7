"""How often `best`, `relative_to`, `claims` and the notice about wild rows are right."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from simstudy.analysis.claims import judged_claims
from simstudy.stats.wild import wild_rows
from tools.calibration.studies import estimates


class Noise(NamedTuple):
    """Errors with mean 0 and SD 1, and how many replicates a study of them has."""

    draw: object
    replicates: int

    def methods(self, rng, methods, levels=1):
        """Each method has the shared error in 70% of the replicates, and else one of its own."""
        own = self.draw(rng, (levels, methods, self.replicates))
        return np.where(
            rng.random(own.shape) < 0.7, self.draw(rng, (levels, 1, self.replicates)), own
        )


NOISES = {
    "normal": Noise(lambda rng, size: rng.normal(size=size), 200),
    "exponential": Noise(lambda rng, size: rng.exponential(size=size) - 1, 1000),
}


def _rng(*words):
    return np.random.default_rng([28, *"".join(map(str, words)).encode()])


def _five_mcses(name, measure):
    """How to make a method worse by five MCSEs of what is tested, found on one huge sample."""
    noise, rng = NOISES[name], _rng("pilot")
    ((best, other),) = noise._replace(replicates=10**6).methods(rng, 2)
    for step in np.arange(0.01, 3, 0.005):
        worse = other + step if measure == "bias" else other * (1 + step)
        if measure == "cover":
            gaps = [
                1.0 * (abs(best) < 1.96) - (abs(worse) < 1.96),
                1.9 - (abs(best) < 1.96) - (abs(worse) < 1.96),
            ]
        else:
            gaps = [worse - best, worse + best] if measure == "bias" else [worse**2 - best**2]
        if all(gap.mean() >= 5 * gap.std() / noise.replicates**0.5 for gap in gaps):
            return step
    raise AssertionError("no step is large enough")


def best_rates(name, measure, studies):
    """How often A, one of three equally good methods, is in bold, and how often a worse D is."""
    noise, rng, step, bold = (
        NOISES[name],
        _rng("best", name, measure),
        _five_mcses(name, measure),
        [],
    )
    for _ in range(studies):
        values = noise.methods(rng, 4)
        values[0, 3] = values[0, 3] + step if measure == "bias" else values[0, 3] * (1 + step)
        bold.append([one.is_best for one in estimates(values, measures=[measure], best=[measure])])
    return np.mean(bold, axis=0)[[0, 3]]


def ratio_coverage(name, against, studies):
    """The true ratio of RMSEs is 1.5, against a method or against a level that shares the data."""
    noise, rng, held = NOISES[name], _rng("ratio", name, against), 0
    for _ in range(studies):
        values = noise.methods(rng, 2) * np.array([1, 1.5])[:, None]
        values, reference = (
            (values, {"method": "A"}) if against == "method" else (values.swapaxes(0, 1), {"k": 0})
        )
        *_, found = estimates(values, True, measures=["rmse_ratio"], relative_to=reference)
        held += found.estimate.lower <= 1.5 <= found.estimate.upper
    return held / studies


def _verdict(values, claim, **keys):
    found = estimates(values, measures=[claim["measure"]], claims=[claim], **keys)
    return next(judged_claims(found, False)).verdict


def claim_cases(name):
    """Each is on the edge of being false: a way to draw cells, a claim, and the entry's other keys."""
    noise = NOISES[name]

    def events(chance):
        return lambda rng, levels: rng.random((levels, 2, noise.replicates)) < chance

    def errors(rng, levels):
        return noise.methods(rng, 2, levels)

    mean = {"kind": "mean"}
    return {
        "RMSE below a number": (errors, {"measure": "rmse", "below": 1}, {}),
        "RMSE above a number": (errors, {"measure": "rmse", "above": 1}, {}),
        "RMSE below a method's": (errors, {"measure": "rmse", "below": "B"}, {}),
        "bias above a number": (errors, {"measure": "bias", "above": 0}, {}),
        "a share of 0.01 below it": (events(0.01), {"measure": "mean", "below": 0.01}, mean),
        "a share of 0.99 below it": (events(0.99), {"measure": "mean", "below": 0.99}, mean),
        "a share of 0.02 below a method's": (events(0.02), {"measure": "mean", "below": "B"}, mean),
    }


def claim_rates(name, case, studies):
    """How often the claim holds in one cell, and how often it fails over 50."""
    (draw, claim, keys), rng = claim_cases(name)[case], _rng("claim", name, case)
    claim = claim | {"method": "A"}
    keys = keys | ({} if claim.get("below") == "B" else {"where": {"method": "A"}})
    holds = np.mean([_verdict(draw(rng, 1), claim, **keys) == "holds" for _ in range(studies)])
    return holds, np.mean(
        [_verdict(draw(rng, 50), claim, **keys) == "fails" for _ in range(studies)]
    )


TAME = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "counts": stats.poisson(3),
    "rare counts": stats.poisson(0.1),
    "0/1": stats.bernoulli(0.02),
}


def false_alarms(output, replicates, studies):
    """`output` is one of `TAME`, or the share of rows that are exponential where the rest are 0."""
    rng, size = _rng("wild", output, replicates), (studies, replicates)
    if output in TAME:
        cells = TAME[output].rvs(size, random_state=rng).astype(float)
    else:
        cells = rng.exponential(size=size) * (rng.random(size) < output)
    return np.mean([wild_rows(cell).size > 0 for cell in cells])


def wild_found(name, studies):
    """How often the notice fires where one row in 500 is at 50 SDs, among the cells that have one."""
    noise, rng, found = NOISES[name], _rng("found", name), []
    while len(found) < studies:
        if (is_wild := rng.random(noise.replicates) < 1 / 500).any():
            found.append(
                wild_rows(np.where(is_wild, 50, noise.draw(rng, noise.replicates))).size > 0
            )
    return np.mean(found)


def checks(studies):
    """Each line of the calibration, after whether it is within its bounds."""
    for name in NOISES:
        for measure in ("rmse", "bias", "cover"):
            best, worse = best_rates(name, measure, studies)
            yield (
                best >= 0.94 and worse <= 0.05,
                f"best {measure}, {name}: in bold {best:.1%} if best, {worse:.1%} if worse",
            )
        for against in ("method", "level"):
            covered = ratio_coverage(name, against, studies)
            yield (
                0.93 <= covered <= 0.97,
                f"ratio to a {against}, {name}: limits cover {covered:.1%}",
            )
        found = wild_found(name, studies)
        yield found >= 0.95, f"wild rows, {name}: found {found:.1%}"
    for output in (*TAME, 0.01, 0.03, 0.1, 0.3):
        worst = max(false_alarms(output, replicates, studies) for replicates in (200, 1000))
        yield (
            worst < 0.01,
            f"wild rows, {output if output in TAME else f'{output:.0%} not zero'}: false alarms {worst:.1%}",
        )
    for name in NOISES:
        for case in claim_cases(name):
            holds, fails = claim_rates(name, case, studies)
            yield (
                holds <= 0.02 and fails <= 0.03,
                f"claim, {name}, {case}: holds {holds:.1%}, and fails {fails:.1%} over 50 cells",
            )
