"""A method against a baseline."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from simstudy.stats import pairs
from simstudy.stats.pairs import Pairs
from tests.support.made import NAN, Z, close, floats, mean_of, near, no_value, numbers, wald, wilson


def _of(wins, ties, losses, exact=True):
    values = np.repeat([2.0, 1, 0], [wins, ties, losses])
    return Pairs.of(values, np.ones(values.size), False, exact)


def test_scores_and_differences_keep_their_rows():
    values, baseline = (
        floats(1, NAN, 5, 0, 1e6 + 1e-4, 1 + 1e-8, 7),
        floats(2, 1, 3, 0, 1e6, 1, NAN),
    )
    found = Pairs.of(values, baseline, True, True)
    assert pairs.scores_by_row(found) == near([1, NAN, 0, 0.5, 0.5, 0, NAN])
    assert pairs.differences_by_row(found) == near(values - baseline)
    assert numbers(pairs.difference(found)) == mean_of((values - baseline)[[0, 2, 3, 4, 5]])
    assert numbers(pairs.ties(found)) == wald(2, NAN, 5)
    assert Pairs.of(values, baseline, False, True).scores.tolist() == [0, 1, 0.5, 0.5, 1]


@pytest.mark.parametrize(("wins", "losses"), [(14, 5), (3, 11), (6, 6), (0, 9)])
def test_the_sign_test_leaves_out_ties(wins, losses):
    exact, size = stats.binomtest(wins, wins + losses).pvalue, wins + losses + 4
    assert numbers(pairs.p_value(_of(wins, 4, losses))) == wald(exact, NAN, size)
    mcnemar = stats.chisquare([wins, losses]).pvalue
    assert pairs.p_value(_of(wins, 4, losses, exact=False)).value == close(mcnemar)


def test_nothing_but_ties_or_no_pairs_at_all():
    assert pairs.p_value(_of(0, 5, 0, exact=False)).value == 1
    for measure in (pairs.p_value, pairs.ties, pairs.win_rate):
        assert numbers(measure(_of(0, 0, 0))) == no_value(0)


def test_a_win_rate_without_ties_has_wilsons_limits():
    found = pairs.win_rate(_of(14, 0, 6))
    assert (found.value, found.lower, found.upper) == close((0.7, *wilson(14, 20)))
    assert (found.is_share, found.tied) == (True, 0)


def _likeliest_variance(rate, counts):
    """Of a score, by maximising the trinomial likelihood numerically at that win rate."""

    def chances(tie):
        return floats(rate - tie / 2, tie, 1 - rate - tie / 2)

    tie = optimize.minimize_scalar(
        lambda tie: -special.xlogy(counts, chances(tie)).sum(),
        bounds=(0, 2 * min(rate, 1 - rate)),
        options={"xatol": 1e-10},
    ).x
    return chances(tie) @ (floats(1, 0.5, 0) - rate) ** 2


@pytest.mark.parametrize("counts", [(12, 5, 3), (2, 10, 8), (0, 20, 0), (4, 16, 0)])
def test_a_win_rates_limits_are_where_the_score_test_just_rejects(counts):
    found, rate = pairs.win_rate(_of(*counts)), (counts[0] + counts[1] / 2) / 20
    assert (found.value, found.tied) == close((rate, counts[1] / 20))
    for limit, side in ((found.lower, -1), (found.upper, 1)):
        z = (limit - rate) / np.sqrt(_likeliest_variance(limit, counts) / 20)
        assert z == close(side * Z, 1e-5)


def test_without_ties_the_variance_is_binomial():
    assert pairs.score_variance(0.3, 0.6, 0) == close(0.21)
    assert pairs.score_variance(0.5, 0.5, 1) == 0


def test_a_single_pair_may_tie():
    assert pairs.win_rate(_of(0, 1, 0)).tied == 1
