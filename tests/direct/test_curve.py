"""The search for where a curve meets its target, on curves whose roots are known."""

import numpy as np
import pytest
from scipy import optimize, stats

from simstudy.analysis.solutions import curves
from simstudy.config.amount import Solve
from simstudy.stats.curve import Curve, Range, _rising
from simstudy.stats.search_levels import first_round, next_round
from tests.direct.made import (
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
    assert list(_added(_line(3, 5.3, range(11)), whole=True)) == [5, 6]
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
