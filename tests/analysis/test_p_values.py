"""Size-adjusted power, and the band around uniform p-values."""

import numpy as np
import pytest
from scipy import stats

from simstudy.stats.adjusted_power import adjusted_power
from simstudy.stats.uniform import band, ranks_shown
from tests.support.made import NAN, close, floats, no_value, normal, numbers, share_of

NULL, P = stats.norm.sf(normal(1, 99)), stats.norm.sf(normal(2, 80) + 1.5)


def test_adjusted_power_and_the_exact_bootstrap_of_its_critical_value():
    ordered, rank = np.sort(NULL), 11  # ⌊0.1 × 100⌋ + 1
    powers = np.array([np.mean(critical > P) for critical in ordered])
    # A resample's critical value is at most the ith smallest if `rank` of its draws are.
    chances = np.diff(stats.binom.sf(rank - 1, 99, np.arange(100) / 99))
    noise, power = np.cov(powers, aweights=chances, ddof=0), powers[rank - 1]
    mcse = np.sqrt(noise + power * (1 - power) / 80)
    found = adjusted_power(floats(NAN, *P), floats(NAN, *NULL), 1 - 0.9)
    assert (found.critical, found.critical_error) == close((ordered[rank - 1], np.sqrt(noise)))
    assert (found.power.value, found.power.mcse, found.power.replicates) == close((power, mcse, 80))
    worth = round(power * (1 - power) / mcse**2)
    for limit, side in ((found.power.lower, -1), (found.power.upper, 1)):
        z = (limit - power) / np.sqrt(limit * (1 - limit) / worth)
        assert z == close(side * stats.norm.ppf(0.975))


def test_a_discrete_test_is_adjusted_to_exactly_its_size():
    null = np.repeat([0.01, 0.04, 0.5], [3, 10, 87])
    assert adjusted_power(null, null, 0.05).power.value == close(0.05)


@pytest.mark.parametrize(("p", "power"), [(0, 1), (1, 0)])
def test_a_power_of_all_or_none_has_wilsons_limits(p, power):
    found = adjusted_power(np.full(30, float(p)), NULL, 0.05)
    assert numbers(found.power) == share_of([power] * 30)
    assert (found.critical, found.critical_error) == (np.sort(NULL)[5], 0)


def test_adjusted_power_needs_enough_replicates_to_reject_one():
    assert numbers(adjusted_power(P, NULL[:18], 0.05).power) == no_value(80)
    assert adjusted_power(P[:2], NULL[:19], 0.05).critical == np.sort(NULL[:19])[1]
    assert numbers(adjusted_power(P[:1], NULL, 0.05).power) == no_value(1)
    assert adjusted_power(P, NULL[:2], 0.5).critical == NULL[:2].max()
    assert numbers(adjusted_power(P, NULL[:2], 0.7).power) == no_value(80)


def test_the_ranks_shown_are_dense_in_the_tails():
    assert ranks_shown(60).tolist() == list(range(1, 61))
    ranks = ranks_shown(10_000).tolist()
    assert (ranks[:5], ranks[-3:]) == ([1, 2, 3, 4, 5], [9_998, 9_999, 10_000])
    assert len(ranks) <= 180
    assert max(np.diff(ranks)) <= 101


@pytest.mark.parametrize("size", [3, 12])
def test_the_band_has_equal_local_levels_and_holds_95_per_cent_of_samples(size):
    (lower, upper), ranks = band(size), np.arange(1, size + 1)
    order = stats.beta(ranks, size + 1 - ranks)
    assert [*order.cdf(lower), *order.sf(upper)] == close([order.cdf(lower)[0]] * 2 * size, 1e-6)
    samples = np.sort(np.random.default_rng(1).random((10_000, size)))
    assert 0.94 < ((lower <= samples) & (samples <= upper)).all(axis=1).mean() < 0.96


def test_a_power_of_one_keeps_the_noise_of_a_critical_value_that_matters():
    found = adjusted_power(np.full(30, np.sort(NULL)[3]), NULL, 0.05)
    chance = stats.binom.sf(5, 99, 4 / 99)  # that a resample's critical value is no higher than p
    assert (found.power.value, found.power.mcse) == close((1, np.sqrt(chance * (1 - chance))))


def test_a_power_that_no_critical_value_would_change_is_a_plain_share():
    found = adjusted_power(np.repeat([0.0, 1], [9, 21]), NULL, 0.05)
    assert numbers(found.power) == share_of([1] * 9 + [0] * 21)
