"""The search for where a curve meets its target, on curves whose roots are known."""

import numpy as np
import pytest
from scipy import optimize, stats

from simstudy.analysis.solutions import curves
from simstudy.config.amount import Solve
from simstudy.stats.curve import Curve, Range, _rising
from simstudy.stats.search_levels import first_round, next_round
from tests.support.made import (
    NAN,
    Z,
    close,
    events,
    floats,
    near,
    no_value,
    numbers,
    rows,
    study,
    with_mean,
)

LINEAR, LOG = Range(0, 10), Range(10, 1000)


def _curve(means, target=0.0, sem=0.1, size=100, between=LINEAR, shared=False):
    """`means` is by level. Every level has the same noise, replicate by replicate."""
    seen = {level: with_mean(mean, sem, size) for level, mean in means.items()}
    return Curve(seen, between, target, shared)


def _line(slope=1, root=5, levels=(4.8, 4.9, 5, 5.1, 5.2), **more):
    return _curve({level: 7 + slope * (level - root) for level in levels}, 7, **more)


def _power(n):
    return stats.norm.cdf(0.3 * np.sqrt(n) - Z)


def _shares(chance, levels, size, target=0.8):
    return Curve({n: events(round(size * chance(n)), size) for n in levels}, LOG, target, False)


def test_the_scale_is_the_log_if_the_range_is_positive():
    assert (Range(0.5, 9).to_scale(np.e), Range(0.5, 9).to_level(2)) == close((1, np.e**2))
    assert (Range(-5, 15).to_scale(8), Range(-5, 15).to_level(2)) == close((2, 8))


def test_isotonic_regression_is_scipys():
    rng = np.random.default_rng(1)
    values, weights = np.arange(30) / 5 + rng.normal(size=30), rng.uniform(0.1, 3, 30)
    assert _rising(values, weights) == close(
        optimize.isotonic_regression(values, weights=weights).x
    )


def test_each_level_has_its_mean_and_the_variance_of_that():
    seen = {3: floats(1, NAN, 2, 6), 1: floats(0, 2), 2: floats(5, NAN)}
    curve = Curve(seen, LINEAR, 0.5, False)
    assert curve.levels.tolist() == [1, 3]
    assert np.array(curve.points) == close(floats([1, 3], [1, 7 / 3], [2, 3]))
    shares = Curve({1: events(0, 16), 2: events(6, 16)}, LINEAR, 0.5, False)
    assert shares.points[1] == close([0.1 * 0.9 / 16, 0.4 * 0.6 / 16])
    assert not any(Curve(shares.seen, LINEAR, target, False).is_share for target in (0, 1))


@pytest.mark.parametrize("slope", [3, -3])
def test_the_root_of_a_line_has_the_error_of_inverse_regression(slope):
    curve = _line(slope)
    found, obstacle = curve.solution()
    mcse = 0.1 / np.sqrt(5) / 3
    assert (obstacle, found.replicates) == ("", 500)
    assert found.value == near(5, 1e-3)
    assert mcse < found.mcse < 1.05 * mcse  # a little more, since the fit may bend
    assert (found.lower, found.upper) == close(stats.norm.interval(0.95, found.value, found.mcse))
    assert curve.fitted(floats(4.9, 5.2)) == near([7 - slope / 10, 7 + slope / 5], 0.005)


def test_levels_that_share_their_data_do_not_average_out_its_noise():
    assert _line(3, shared=True).solution()[0].mcse == close(0.1 / 3, 0.02)


@pytest.mark.parametrize("root", [1.3, 4.4, 8.9])
def test_a_line_is_solved_from_levels_far_apart(root):
    assert _line(-2, root, range(0, 11, 2)).solution()[0].value == near(root, 0.01)


def test_a_curve_that_bends_is_solved_within_its_limits():
    levels = (0, 2, 3.5, 3.9, 4.2, 4.6, 7, 10)
    found, _ = _curve({x: np.exp(x) for x in levels}, np.exp(4), sem=0.5).solution()
    assert found.lower < 4 < found.upper < found.lower + 0.1


def test_a_power_curve_gives_the_textbook_sample_size():
    n = ((Z + stats.norm.ppf(0.8)) / 0.3) ** 2
    curve = _shares(_power, [10, 30, 82, 87, 92, 300, 1000], 2000)
    found, _ = curve.solution()
    steepness = optimize.approx_fprime(n, _power, 1e-4).item()
    assert found.value == near(n, 0.2)
    assert found.mcse == close(np.sqrt(0.8 * 0.2 / 6000) / steepness, 0.1)
    assert found.lower * found.upper == close(found.value**2)
    assert curve.fitted(floats(80, 95)) == near(_power(floats(80, 95)), 0.003)


def test_a_flat_curve_gives_no_solution():
    found, obstacle = _line(0.002, levels=range(0, 11, 2)).solution()
    assert (numbers(found), obstacle) == (no_value(600), "flat")


@pytest.mark.parametrize(("z", "obstacle"), [(1.8, "flat"), (2.2, "")])
def test_a_slope_must_be_two_standard_errors_from_flat(z, obstacle):
    error = 0.1 / np.sqrt(2 * 0.1**2 + 2 * 0.2**2)
    assert _line(z * error).solution()[1] == obstacle


@pytest.mark.parametrize(
    ("means", "obstacle"),
    [
        ((-1, 1), "failed"),
        ((-1, 1, -1), "not monotone"),
        ((0.41, 1, 2), "above"),
        ((2, 1, 0.41), "above"),
        ((-2, -1, -0.41), "below"),
        ((-0.41, -1, -2), "below"),
        ((0.39, 1, 2), ""),
        ((2, 1, 0.39), ""),
        ((-2, -1, -0.39), ""),
        ((-0.39, -1, -2), ""),
        ((0.41, 0.1, 2), "above"),
        ((-2, -0.1, -0.41), "below"),
    ],
)
def test_what_stands_in_the_way_of_a_solution(means, obstacle):
    curve = _curve({level: 3 + mean for level, mean in enumerate(means)}, 3)
    assert curve.obstacle == obstacle
    if obstacle:
        found, reason = curve.solution()
        assert (numbers(found), reason) == (no_value(100 * len(means)), obstacle)
        assert next_round(curve, False, 10**6, None) is None


@pytest.mark.parametrize(("p", "obstacle"), [(0.9e-4, "not monotone"), (1.1e-4, "")])
def test_a_dip_must_be_clear(p, obstacle):
    dip = 0.1 * np.sqrt(stats.chi2.isf(p, 3) / 2)
    assert _curve({0: -5, 1: dip, 2: -dip, 3: 5}).obstacle == obstacle


@pytest.mark.parametrize(
    ("slope", "root", "side"),
    [(1, -0.2, "above"), (-1, -0.2, "below"), (1, 10.2, "below"), (-1, 10.2, "above")],
)
def test_a_root_just_outside_the_range_is_no_solution(slope, root, side):
    found, obstacle = _line(slope, root, range(0, 11, 2)).solution()
    assert (numbers(found), obstacle) == (no_value(600), side)


def test_an_output_with_no_noise_is_solved():
    assert _line(2, 4.95, sem=0).solution()[0].value == near(4.95, 1e-6)


def test_the_first_round_is_even_on_the_searchs_scale():
    assert first_round(Range(2, 256), True, 10_000) == {2**power: 40 for power in range(1, 9)}
    assert first_round(Range(0, 7), False, 500) == dict.fromkeys(range(8), 20)
    assert first_round(Range(0, 1), False, 200) == {round(at / 7, 2): 10 for at in range(8)}


def _added(curve, whole=False, most=10**6, target=None):
    counts = next_round(curve, whole, most, target)
    more = {level: count - len(curve.seen.get(level, ())) for level, count in counts.items()}
    return {level: count for level, count in more.items() if count}


def test_a_round_adds_replicates_three_standard_errors_either_side_of_the_root():
    added, reach = _added(_line(3)), 3 * 0.1 / np.sqrt(5) / 3
    assert (list(added), list(added.values())) == (near([5 - reach, 5 + reach], 0.003), [175, 175])


def test_whole_levels_straddle_the_root_and_stay_in_range():
    assert _added(_line(3, 5.3, range(11)), whole=True) == {5: 385, 6: 385}  # 0.7 × 1,100
    assert min(_added(_line(1, 0.05, range(11)))) == 0
    assert max(_added(_line(1, 9.95, range(11)))) == 10


@pytest.mark.parametrize(("most", "added"), [(501, 1), (977, 477), (978, 350)])
def test_the_last_round_takes_all_that_is_left(most, added):
    assert sum(_added(_line(3), most=most).values()) == added
    assert next_round(_line(3), False, 500, None) is None


def test_a_search_for_a_target_mcse_adds_what_that_needs():
    curve = _line(3, size=192)
    mcse = curve.solution()[0].mcse
    assert next_round(curve, False, 10**6, mcse) is None
    for times, added in [(1.5, 480), (1.01, 96), (9, 672)]:
        assert sum(_added(curve, target=mcse / times**0.5).values()) == near(added, 1)
    assert sum(_added(_line(3, size=191), target=1).values()) == 96  # too early to trust


@pytest.mark.parametrize("shared", [False, True])
def test_a_study_has_a_curve_for_each_other_condition_and_method(shared):
    conditions = [{"d": d, "n": n} for d in (1, 2) for n in (10, 20)]
    cells = {(at, "B"): rows([1, 3], x=[at, 9]) for at in range(4)} | {(1, "A"): [5]}
    solve = Solve.model_validate({"for": "n", "between": [5, 50], "of": "x", "target": 2})
    found = list(curves(solve, study(cells, conditions, shared)))
    assert [one[:3] for one in found] == [
        (0, {"d": 1}, "A"),
        (0, {"d": 1}, "B"),
        (2, {"d": 2}, "B"),
    ]
    curve = found[2][3]
    assert curve.seen == {10: near([2, NAN, 9]), 20: near([3, NAN, 9])}
    assert (curve.between, curve.target, curve.shared) == ((5, 50), 2, shared)


def test_no_level_is_taken_to_be_free_of_noise():
    seen = {1: floats(5, 5), 2: floats(0, 2), 3: floats(0, 4)}
    assert Curve(seen, LINEAR, 3, False).points[1] == close([1e-3, 1, 4])
    assert Curve({1: floats(5, 5)}, LINEAR, 3, False).points[1] == close([(5e-9) ** 2 / 2])


def _posterior(u, y, variances, slope, roughness):
    """The fit's model as a Gaussian process with a constant mean, by kriging.

    The result is the deviance, and the constant with its variance.
    """
    covariance = (
        np.diag(variances + (slope * 0.12 * roughness**2 * abs(u) ** 3) ** 2)
        + (30 * slope) ** 2 * np.outer(u, u)
        + (slope * 0.4 * roughness) ** 2 * np.outer(u**2, u**2)
    )
    weights = np.linalg.solve(covariance, np.ones(u.size))
    constant = weights @ y / weights.sum()
    likelihood = stats.multivariate_normal.logpdf(y - constant, cov=covariance)
    return -2 * likelihood + np.log(weights.sum()), constant, 1 / weights.sum()


def test_the_fit_is_kriging_at_the_likeliest_roughness():
    u, chosen = floats(-1, -0.5, -0.2, -0.05, 0.1, 0.3, 0.6, 1.1), set()
    for bend in np.geomspace(0.5, 30, 12):
        y = 0.1 + 2 * u + bend * u**2 * np.cos(3 * u)
        fits = [_posterior(u, y, 0.01, 2, 2**step) for step in range(6)]
        step = np.argmin([deviance + 10 * step for step, (deviance, *_) in enumerate(fits)])
        curve = _curve(dict(enumerate(y)))
        coefficients, covariance, weights, roughness = curve._fit(u, floats(0, 2, 0))
        assert (coefficients[0], covariance[0, 0]) == close(fits[step][1:], 1e-6)
        assert (roughness, weights @ y) == close((2**step, coefficients[0]))
        chosen.add(roughness)
    assert len(chosen) > 2


@pytest.mark.parametrize("target", [0.3, 0.8])
def test_shares_near_the_root_give_what_probit_regression_does(target):
    x, size = np.linspace(-0.006, 0.006, 5), 20_000
    counts = np.random.default_rng(1).binomial(
        size, stats.norm.cdf(stats.norm.ppf(target) + 30 * x)
    )

    def scores(line):
        z = line[0] + line[1] * x
        p = stats.norm.cdf(z)
        residuals = (counts / size - p) * stats.norm.pdf(z) / (p * (1 - p))
        return residuals.sum(), residuals @ x

    intercept, slope = optimize.fsolve(scores, [stats.norm.ppf(target), 30])
    seen = {100 * np.exp(at): events(count, size) for at, count in zip(x, counts, strict=True)}
    found, _ = Curve(seen, LOG, target, False).solution()
    assert found.value == near(100 * np.exp((stats.norm.ppf(target) - intercept) / slope), 2e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_fit_passes_through_the_target_at_the_root(sign):
    curve = _curve({x: sign * np.exp(x / 2) for x in (0, 2, 3, 5, 7, 10)}, sign * np.exp(2))
    assert curve.fitted(floats(curve.solution()[0].value)) == close([sign * np.exp(2)])


def test_a_share_is_put_on_the_probit_scale_with_half_an_event_added():
    curve = Curve({1: events(0, 9), 2: events(6, 9)}, LINEAR, 0.8, False)
    assert curve._link(curve.points[0]) == close(stats.norm.ppf([0.05, 0.65]) - stats.norm.ppf(0.8))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_nearest_monotone_curve_pools_the_levels_that_are_out_of_order(sign):
    direction, means, chi2 = _curve(dict(enumerate(sign * floats(0, 2.1, 1.9, 5))))._monotone
    assert (direction, *means, chi2) == near((sign, *sign * floats(0, 2, 2, 5), 2))


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_solution_does_not_depend_on_the_outputs_unit(unit):
    def solved(unit):
        means = {x: unit * np.exp(x / 2) for x in (0, 2, 3, 5, 7, 10)}
        return numbers(_curve(means, unit * np.exp(2), unit / 10).solution()[0])

    assert solved(unit) == close(solved(1), 1e-6)


def test_a_precise_level_counts_for_more_in_the_monotone_curve():
    seen = {0: with_mean(0, 1), 1: with_mean(6, 1), 2: with_mean(5, 0.5), 3: with_mean(20, 1)}
    assert Curve(seen, LINEAR, 3, False)._monotone[1] == near([0, 5.2, 5.2, 20])
