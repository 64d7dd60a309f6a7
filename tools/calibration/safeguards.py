"""The error rate and the power of each rule that keeps a conclusion from misleading."""

import numpy as np
from scipy import stats

from simstudy.analysis.claims import judged_claims
from simstudy.stats.adjusted_power import adjusted_power
from tests.support.made import analysed, rows
from tools.calibration.conclusions import NOISES

A_BELOW_B = {"method": "A", "below": "B"}
RMSE = {"truth": 0, "measures": ["rmse"], "best": ["rmse"]}


def _rng(*words):
    return np.random.default_rng([35, *"".join(map(str, words)).encode()])


def _holding(found):
    return [claim.verdict == "holds" for claim in judged_claims(found, False)]


def _a_wins(cells, measure, kind, **keys):
    """Whether B loses its bold, and whether the claim that A is below B holds."""
    found = analysed(cells, kind, claims=[{"measure": measure} | A_BELOW_B], **keys)
    return [found.values[measure][1].is_best is False, *_holding(found)]


def _errors(rng, replicates):
    return NOISES["normal"]._replace(replicates=replicates).methods(rng, 2)[0]


def survivor(studies):
    """A is as good as B, but gives up on the 7% of data sets that triple the error.

    The rates are of B losing its bold, of A's claim holding, and of the same claim as a ratio.
    """
    rng, wins = _rng("survivor"), []
    ratio = {"claims": [{"measure": "rmse_ratio", "below": 0.9}], "relative_to": {"method": "B"}}
    for _ in range(studies):
        is_hard = rng.random(1000) < 0.07
        a, b = _errors(rng, 1000) * np.where(is_hard, 3, 1)
        a[is_hard] = np.nan
        as_ratio = analysed({"A": 0.9 * a, "B": b}, "performance", truth=0, **ratio)
        wins.append(_a_wins({"A": a, "B": b}, "rmse", "performance", **RMSE) + _holding(as_ratio))
    return np.mean(wins, axis=0)


def power_with_lost_rows(lost, studies):
    """How often A's claim holds if its RMSE is 5% lower, and it loses so many rows of 2,000."""
    rng, wins = _rng("lost"), []  # the same studies, whatever is lost
    for _ in range(studies):
        a, b = _errors(rng, 2000)
        a[:lost] = np.nan
        wins.append(_a_wins({"A": 0.95 * a, "B": b}, "rmse", "performance", **RMSE)[1])
    return np.mean(wins)


def medians_of_counts(mean_a, mean_b, studies):
    rng, keys = _rng("counts", mean_a, mean_b), {"best": ["median"], "better": "lower"}
    draws = ({"A": rng.poisson(mean_a, 200), "B": rng.poisson(mean_b, 200)} for _ in range(studies))
    return np.mean([_a_wins(cells, "median", "boxplot", **keys) for cells in draws], axis=0)


def tied_p_values(draws, scale, replicates, studies):
    """How often the limits hold the adjusted power of a Monte Carlo test, whose SE is scaled.

    The truth is the power of the randomised test of size 5%, by quadrature.
    """
    rng, shift = _rng("tied", draws, replicates), 2.0
    z = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    size, power = (
        stats.binom.cdf(np.arange(-1, draws + 1)[:, None], draws, tails).mean(axis=1)
        for tails in stats.norm.sf(np.array([z, z + shift]) / scale)
    )
    truth, held = np.interp(0.05, size, power), 0
    for _ in range(studies):
        tails = stats.norm.sf(rng.normal([[shift], [0]], 1, (2, replicates)) / scale)
        p, null_p = (1 + rng.binomial(draws, tails)) / (draws + 1)
        found = adjusted_power(p, null_p, 0.05).power
        held += found.lower <= truth <= found.upper
    return held / studies


def _intervals(rng, misses, replicates=1000):
    """Wald intervals about a truth of 0, which miss it at that rate."""
    se = stats.norm.isf(misses / 2) / stats.norm.isf(0.025)
    return rows(x=rng.normal(size=replicates), se=np.full(replicates, se))


def erring(rate, studies):
    """How often A, which errs at that rate, is barred from the best width and from more power."""
    rng, barred = _rng("erring", rate), []
    more_power = {"measure": "power", "method": "A", "at": {"k": 1}, "above": "B"}
    for _ in range(studies):
        widths = analysed(
            {"A": _intervals(rng, rate)},
            "performance",
            **{"truth": 0, "se": "se", "measures": ["width"], "best": ["width"]},
        )
        # B never rejects, so nothing but A's size can keep the claim from holding.
        p = {(0, "A"): rng.random(1000) * 0.05 / rate, (1, "A"): rng.random(1000) / 10}
        p |= {(k, "B"): np.ones(1000) for k in (0, 1)}
        keys = {"p": "x", "null_at": {"k": 0}, "measures": ["power"], "claims": [more_power]}
        (holds,) = _holding(analysed(p, "performance", **keys))
        barred.append([not widths.values["width"][0].is_best, not holds])
    return np.mean(barred, axis=0)


def cancelling(measure, first, second, studies):
    """How often an average is barred, if two cells have each of these biases or rates of misses."""
    rng, barred = _rng("cancelling", measure, first, second), 0
    keys = {"truth": 0, "se": "se", "measures": [measure], "best": [measure], "average_over": "k"}
    for _ in range(studies):
        cells = {
            (k, "A"): rng.normal(size, 1, 1000) if measure == "bias" else _intervals(rng, size)
            for k, size in enumerate([first, second] * 2)
        }
        (average,) = analysed(cells, "performance", **keys)
        barred += not average.is_best
    return barred / studies


def unbounded(share_a, share_b, studies):
    """How often A's width is shown to be below B's, if those shares of 1,000 are unbounded."""
    rng, wins = _rng("unbounded", share_a, share_b), 0
    keys = {"se": "se", "measures": ["width"], "claims": [{"measure": "width"} | A_BELOW_B]}
    for _ in range(studies):
        cells = {
            label: rows(x=np.zeros(1000), se=np.where(rng.random(1000) < share, np.inf, 1))
            for label, share in {"A": share_a, "B": share_b}.items()
        }
        wins += _holding(analysed(cells, "performance", **keys))[0]
    return wins / studies


def blowing_up(studies):
    """A's errors are 0.8 times B's, but 25 times that in 0.2% of rows. Its true RMSE is 1.2 to 1."""
    rng, wins = _rng("blowing up"), []
    for _ in range(studies):
        a, b = _errors(rng, 1000)
        a *= 0.8 * np.where(rng.random(1000) < 0.002, 25, 1)
        wins.append(_a_wins({"A": a, "B": b}, "rmse", "performance", **RMSE))
    return np.mean(wins, axis=0)


def checks(studies):
    """Each line of the calibration, after whether it is within its bounds."""

    def at_most(rate, level):
        return rate <= stats.binom.ppf(0.999, studies, level) / studies

    bold, holds, ratio = survivor(studies)
    yield (
        at_most(bold, 0.05) and at_most(max(holds, ratio), 0.01),
        f"a survivor: takes the bold {bold:.1%}, its claim holds {holds:.1%}, as a ratio {ratio:.1%}",
    )
    none, one, many = (power_with_lost_rows(lost, studies) for lost in (0, 1, 140))
    yield (
        none - one <= 0.01 and none - many <= 0.1,
        f"a true claim holds {none:.1%} with no row lost, {one:.1%} with one, {many:.1%} with 7%",
    )
    for mean in (2.2, 2.6, 2.674):  # at the last, the median is on the step from 2 to 3
        bold, holds = medians_of_counts(mean, mean, studies)
        yield (
            at_most(bold, 0.05) and at_most(holds, 0.01),
            f"equal medians of counts, mean {mean}: beaten {bold:.1%}, claim holds {holds:.1%}",
        )
    bold, holds = medians_of_counts(2.2, 3.2, studies)
    yield bold >= 0.8, f"medians of counts, 2 and 3: beaten {bold:.1%}, claim holds {holds:.1%}"
    # In the last, the smallest p-value has a chance of 5.4%, so the critical value is at the edge
    # of a large tie. The power has a kink there, and the limits are known to fall short.
    for draws, scale, least in (
        (19, 0.6, 0.92),
        (199, 1, 0.92),
        (1999, 0.6, 0.92),
        (199, 0.6, 0.8),
    ):
        for replicates in (200, 2000):
            covered = tied_p_values(draws, scale, replicates, studies)
            yield (
                least <= covered <= 0.98,
                f"adjusted power, {draws} draws, SE × {scale}, R = {replicates}: covers {covered:.1%}",
            )
    for rate in (0.05, 0.075, 0.12):
        barred = erring(rate, studies)
        yield (
            min(barred) >= 0.95 if rate > 0.075 else at_most(max(barred), 0.01),
            f"erring {rate:.1%}: barred for width {barred[0]:.1%}, for power {barred[1]:.1%}",
        )
    for measure, edge, beyond in (
        ("bias", (-0.1, 0.3), (-0.25, 0.25)),
        ("cover", (0.075, 0.02), (0.12, 0.02)),
    ):
        wrongly, rightly = (cancelling(measure, *sizes, studies) for sizes in (edge, beyond))
        yield (
            at_most(wrongly, 0.01) and rightly >= 0.95,
            f"cancelling {measure}: barred {wrongly:.1%} at {edge}, {rightly:.1%} at {beyond}",
        )
    rightly, by_luck = unbounded(0, 0.005, studies), unbounded(0.001, 0.001, studies)
    yield (
        rightly >= 0.98 and at_most(by_luck, 0.25),
        f"unbounded: 0.5% loses to none {rightly:.1%}, and 0.1% to another 0.1% {by_luck:.1%}",
    )
    # No rule can do better than the share of studies that have no such row.
    bold, holds = blowing_up(studies)
    yield (
        0.1 <= holds <= bold <= 0.3,
        f"blowing up in 0.2% of rows: takes the bold {bold:.1%}, its claim holds {holds:.1%}",
    )
