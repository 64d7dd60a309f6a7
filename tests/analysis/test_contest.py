"""The rules by which one value beats another, for each kind of value."""

import math

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.claims import judged_claims
from simstudy.analysis.common_rows import on_common_rows
from simstudy.analysis.contest import beats
from simstudy.analysis.estimator import Obstacle
from simstudy.stats.adjusted_power import adjusted_power
from simstudy.stats.estimate import quantile
from simstudy.stats.one_sided import of_tied_quantiles
from tests.support.made import (
    NAN,
    analysed,
    close,
    events,
    normal,
    numbers,
    rows,
    skewed,
    study,
    with_mean,
)

ERRORS = normal(1, 300)
IS_HARD = abs(ERRORS) > 1.5


def _outcome(cells, measure, kind="mean", aim="lower", level=0.01, **keys):
    found = analysed(cells, kind, measures=[measure], **keys)
    return beats(found.entry, found.view, *found.values[measure][:2], aim, level)


def _verdict(cells, claim, kind="performance", **keys):
    (found,) = judged_claims(analysed(cells, kind, claims=[claim], **keys), False)
    return found.verdict


@pytest.mark.parametrize(
    ("measure", "kind", "keys"),
    [
        ("q3", "boxplot", {}),
        ("slope", "rate", {"over": "k"}),
        ("difference", "paired", {"baseline": "C", "better": "lower"}),
        ("mean", "mean", {"average_over": "k"}),
        ("mean_ratio", "mean", {"relative_to": {"k": 1}}),
        ("relprec", "performance", {"baseline": "C"}),
        ("cover_all", "performance", {"se": "x", "truth": 2}),
        ("adjusted_power", "performance", {"p": "x", "null_at": {"k": 1}}),
    ],
)
def test_a_value_on_common_rows_is_that_of_a_study_with_only_those(measure, kind, keys):
    x, lost = skewed(2, 2, 3, 80), {"A": [3, 9], "B": [9, 20, 21], "C": [50]}

    def found(lost):
        cells = {
            (k, label): rows(x=x[k, at], failed=[number + k for number in lost[label]])
            for k in (0, 1)
            for at, label in enumerate("ABC")
        }
        return analysed(study(cells, [{"k": 1}, {"k": 2}]), kind, measures=[measure], **keys)

    whole, cut = found(lost), found(lost | {"A": [3, 9, 20, 21]})
    own, expected = (
        [value for value in estimates if value.method == "A"][-1] for estimates in (whole, cut)
    )
    common = on_common_rows(whole.entry, whole.view, own, "AB")
    assert numbers(common.estimate) == close(numbers(expected.estimate))
    assert common.estimate.replicates == own.estimate.replicates - 2


def test_rows_that_lack_only_an_se_are_lost_to_the_width():
    se = 1 + abs(ERRORS)
    cells = {"A": rows(x=ERRORS, se=np.where(IS_HARD, NAN, se)), "B": rows(x=ERRORS, se=se)}
    outcome = _outcome(cells, "width", "performance", se="se")
    assert (outcome.wins, outcome.obstacle) == (False, Obstacle.ROWS_DISAGREE)
    assert outcome.share == close(1 - IS_HARD.mean())


def test_a_method_that_is_better_on_both_sets_of_rows_wins_at_the_level_asked():
    cells = {"A": np.r_[np.zeros(100), NAN], "B": np.r_[with_mean(2, 1), 2]}
    assert [_outcome(cells, "mean", level=level).wins for level in (0.05, 0.01)] == [True, False]


@pytest.mark.parametrize(("common", "wins"), [(9, False), (10, True)])
def test_two_methods_need_ten_rows_in_common(common, wins):
    cells = {
        "A": rows(x=ERRORS[:50]),
        "B": rows(range(51 - common, 101 - common), x=99 + ERRORS[:50]),
    }
    outcome = _outcome(cells, "mean")
    assert (outcome.wins, outcome.obstacle) == (wins, None if wins else Obstacle.FEW_IN_COMMON)


def test_a_claim_needs_more_replicates_if_most_are_lost():
    x = np.r_[with_mean(1, 1, 5), np.full(95, NAN)]
    (found,) = judged_claims(analysed({"A": x}, claims=[{"measure": "mean", "above": 0}]), False)
    assert found.replicates_needed == 200


@pytest.mark.parametrize("probability", [0.25, 0.5])
def test_tied_quantiles_differ_where_their_exact_limits_part(probability):
    rng = np.random.default_rng(3)
    high, low = rng.poisson(4.4, 90).astype(float), rng.poisson(2.6, 70).astype(float)
    p = of_tied_quantiles(quantile(high, probability), quantile(low, probability)).above

    def are_apart(level):
        lower, upper = (
            stats.quantile_test(x, p=probability, alternative=side).confidence_interval(1 - level)
            for x, side in ((high, "greater"), (low, "less"))
        )
        return lower.low > upper.high

    assert are_apart(1.001 * p) and not are_apart(0.999 * p)


def test_medians_that_a_step_parts_by_chance_are_both_best_and_a_wide_gap_is_not():
    a, b = 2 + events(80, 200), 2 + events(101, 200)[::-1]
    for measure, kind, keys in (
        ("median", "boxplot", {"better": "lower"}),
        ("median_bias", "performance", {"truth": 0}),
    ):
        found = analysed({"A": a, "B": b, "C": a + 2}, kind, measures=measure, best=measure, **keys)
        assert [value.is_best for value in found] == [True, True, False]
    claim, keys = {"measure": "median_ratio", "above": 1.01}, {"relative_to": {"method": "A"}}
    assert _verdict({"A": a, "B": b}, claim, "boxplot", **keys) == "undecided"
    assert _verdict({"A": a, "B": a + 2}, claim, "boxplot", **keys) == "holds"


def test_adjusted_power_rejects_part_of_a_tie_at_the_critical_value():
    null, p = (
        np.repeat([0.01, 0.04, 0.5], [10, 40, 350]),
        np.repeat([0.01, 0.04, 0.5], [30, 50, 20]),
    )
    phi, null_phi = ((values == 0.01) + 0.25 * (values == 0.04) for values in (p, null))
    variance = phi.var() / 100 + (0.5 / 0.1) ** 2 * null_phi.var() / 400
    found = adjusted_power(p, null, 0.05).power
    assert (found.value, found.mcse) == (close(0.425), close(variance**0.5, 0.02))


def _missing(count, se):
    return rows(x=99 * events(count, 400), se=np.full(400, se))


@pytest.mark.parametrize(
    ("beyond", "rival", "wins"), [(0, 20, True), (1, 20, False), (1, 90, True)]
)
def test_a_narrower_interval_wins_unless_it_misses_too_often_and_more(beyond, rival, wins):
    most = int(stats.binom.isf(0.01, 400, 0.075))  # that the exact test lets pass
    cells = {"A": _missing(most + beyond, 1), "B": _missing(rival, 2)}
    assert _outcome(cells, "width", "performance", se="se", truth=0).wins == wins
    claim, keys = {"measure": "width_ratio", "below": 0.8}, {"se": "se", "truth": 0}
    verdict = _verdict(cells, claim, relative_to={"method": "B"}, **keys)
    assert verdict == ("holds" if wins else "undecided")


def test_an_infinite_width_stays_so_in_averages_and_ratios():
    cells = {(k, label): rows(x=ERRORS, se=np.ones(300)) for k in (0, 1) for label in "AB"}
    cells[1, "B"] = rows(x=ERRORS, se=np.where(events(30, 300), np.inf, 1))
    keys = {"se": "se", "measures": ["width"], "average_over": "k"}
    found = analysed(cells, "performance", relative_to={"method": "A"}, **keys)
    for measure in ("width", "width_ratio"):
        estimate = found.values[measure][1].estimate
        assert (estimate.value, estimate.unbounded) == (math.inf, 0.05)
    assert _verdict(cells, {"measure": "width", "below": 1e9}, **keys) == "fails"
    claim = {"measure": "width_ratio", "below": 0.5}
    assert _verdict(cells, claim, relative_to={"method": "B"}, **keys) == "holds"
