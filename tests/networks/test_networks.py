"""The compiled sigmoid network against plain NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.special import expit, logit

from simstudy.networks import elementary
from simstudy.networks.initialise import giordano, uniform, yam_chow
from simstudy.networks.sigmoid import Network
from simstudy.networks.train import OPTIMISERS, train
from simstudy.studies import wahba
from tools.benchmarks import plain


def plain_loss_and_gradient(weights, m, t, y):
    a, c, b, intercept = np.split(weights, [m, 2 * m, 3 * m])
    hidden = expit(np.outer(t, a) + (b if b.size else 0))
    residual = hidden @ c + intercept.sum() - y
    slope = c * hidden * (1 - hidden)
    parts = [(residual * t) @ slope, residual @ hidden, residual @ slope, [residual.sum()]]
    return np.mean(residual**2), np.concatenate(parts)[: weights.size] * 2 / t.size


@given(
    seed=st.integers(0, 10**6),
    m=st.integers(1, 12),
    size=st.integers(1, 300),
    steepness=st.sampled_from([1e-3, 0.1, 1, 30, 1e4, 1e200]),
    even=st.booleans(),
    biases=st.booleans(),
)
def test_loss_and_gradient_match_numpy_also_when_saturated(seed, m, size, steepness, even, biases):
    rng = np.random.default_rng(seed)
    t = np.arange(1.0, size + 1) if even else rng.uniform(-3, 3, size)
    y, weights = rng.normal(size=size), rng.uniform(-1, 1, 3 * m + 1 if biases else 2 * m)
    weights[:m] *= steepness
    loss, gradient = Network(weights, m).loss_and_gradient(t, y)
    expected_loss, expected = plain_loss_and_gradient(weights, m, t, y)
    assert loss == pytest.approx(expected_loss, rel=1e-12)
    assert gradient == pytest.approx(expected, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_minima_match_scipy_on_a_well_conditioned_problem(optimiser, biases):
    rng, t = np.random.default_rng(0), np.linspace(-4, 4, 150)
    truth = np.array([4, -0.7, 2, 1.5, *([-3, -1, 0.5] if biases else [])])
    y = Network(truth, 2)(t) + rng.normal(0, 0.05, t.size)
    start = truth * rng.uniform(0.8, 1.2, truth.size)
    best = least_squares(lambda weights: Network(weights, 2)(t) - y, start, ftol=1e-14, xtol=1e-14)
    tight = {"gradient_tolerance": 1e-9} if "bfgs" in optimiser else {}
    tight |= {} if optimiser == "scipy-bfgs" else {"tolerance": 1e-14}
    fit = train(Network(start, 2), t, y, optimiser, **tight)
    assert fit.loss == pytest.approx(np.mean(best.fun**2), rel=1e-7)
    assert fit.loss == pytest.approx(np.mean((fit.network(t) - y) ** 2), rel=1e-10)


def test_levenberg_marquardt_ends_as_low_as_scipy_from_ig_starts():
    rng, ratios = np.random.default_rng(1), []
    for m in (4, 6, 10) * 10:
        y = wahba.series(rng).y
        start = giordano(rng, plain.T, y, m).network
        theirs = np.mean(plain.levenberg_marquardt(start.weights, y).fun ** 2)
        ratios.append(train(start, plain.T, y, "lm").loss / theirs)
    assert np.median(ratios) <= 1.001


@pytest.mark.parametrize("initialise", [yam_chow, giordano])
def test_a_start_has_least_squares_outputs_or_else_uniform_weights(initialise):
    rng, outcomes = np.random.default_rng(2), set()
    for m in (2, 3, 4, 12):
        y = wahba.series(rng).y
        start = initialise(rng, plain.T, y, m)
        hidden = start.network.hidden(plain.T)
        outcomes.add(start.fell_back)
        assert start.loss == pytest.approx(np.mean((start.network(plain.T) - y) ** 2))
        if start.fell_back:
            assert np.abs(start.network.weights).max() <= 1
        else:
            assert np.linalg.cond(hidden) < 1 / 5e-5
            assert start.network.c == pytest.approx(np.linalg.lstsq(hidden, y)[0], rel=1e-7)
    assert outcomes == {False, True}


def test_more_candidates_give_a_better_start():
    rng = np.random.default_rng(3)
    series = [wahba.series(rng).y for _ in range(40)]
    means = [np.mean([giordano(rng, plain.T, y, 4, h=h).loss for y in series]) for h in (2, 8, 128)]
    assert means == sorted(means, reverse=True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rng: uniform(rng, [1, 2], [1, 2], 0), "m must be"),
        (lambda rng: uniform(rng, [1, 2], [1, 2, 3], 1), "y must have the shape"),
        (lambda rng: giordano(rng, [1, np.nan], [1, 2], 1), "t must be finite"),
        (lambda rng: giordano(rng, [1, 2], [1, 2], 2), "h = 4"),
        (lambda rng: train(Network(np.ones(2), 1), [1], [1], "adam"), "one of bfgs"),
        (lambda rng: train(Network(np.ones(2), 1), [1], [1], "lm", gradient_tolerance=1), "has no"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.random.default_rng(0))


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_fit_does_not_depend_on_what_memory_held_before(optimiser):
    rng = np.random.default_rng(4)
    y = wahba.series(rng).y
    starts, losses = [uniform(rng, plain.T, y, 6).network for _ in range(8)], set()
    for litter in (0.0, 1e3, -1e6):
        row = []
        for start in starts:
            [np.full(size, litter) for size in (2401, 2410, 2601, 2610) * 4]
            row.append(train(start, plain.T, y, optimiser, limit=100).loss)
        losses.add(tuple(row))
    assert len(losses) == 1


def test_exp_and_logit_are_scipys_to_rounding():
    rng = np.random.default_rng(5)
    x, u = rng.uniform(-350, 350, 10**5), rng.random(10**5) ** rng.choice([1, 10], 10**5)
    ours, odds = x.copy(), u.copy()
    elementary.exp_above(ours, -np.inf)
    elementary.logit(odds)
    np.testing.assert_allclose(ours, np.exp(x), rtol=5e-16)
    np.testing.assert_allclose(odds, logit(u), rtol=1e-15, atol=5e-16)


@pytest.mark.parametrize("m", [2, 5, 9])
def test_a_start_falls_back_exactly_where_numpys_condition_number_says(m):
    def start(tolerance):
        return yam_chow(np.random.default_rng(m), plain.T, plain.TREND, m, rank_tolerance=tolerance)

    boundary = 1 / np.linalg.cond(start(0).network.hidden(plain.T))
    assert [start(boundary * factor).fell_back for factor in (0.999, 1.001)] == [False, True]


@pytest.mark.parametrize(
    ("optimiser", "settings", "reason"),
    [
        *((name, {"limit": 2}, "limit") for name in OPTIMISERS),
        *((name, {"gradient_tolerance": 0.01}, "gradient") for name in ("bfgs", "scipy-bfgs")),
        *((name, {"tolerance": 0.9}, "early") for name in ("bfgs", "scipy-lbfgsb")),
        *((name, {"tolerance": 1e-6}, "gain") for name in ("lm", "varpro", "scipy-lm")),
        ("bfgs", {"tolerance": 1e-9, "gradient_tolerance": 0}, "gain"),
        ("scipy-bfgs", {"gradient_tolerance": 0}, "stuck"),
    ],
)
def test_a_fit_says_why_it_stopped(optimiser, settings, reason):
    t = np.linspace(-4, 4, 150)
    y = Network([4, -0.7, 2, 1.5], 2)(t) + np.random.default_rng(6).normal(0, 0.05, t.size)
    fit = train(Network([2, -1.5, 1, 1], 2), t, y, optimiser, **settings)
    assert (fit.stopped, fit.converged) == (reason, reason in ("gradient", "gain"))
