"""The random RBF network, against quadrature and the exact error."""

from unittest.mock import Mock

import numpy as np
import pytest
import yaml
from scipy import integrate, optimize, special

import simstudy
from simstudy.networks import exact, rbf, ridge
from simstudy.studies import rbf as study
from tests.support.lab import CONFIGS

GAUSS, CUSP = exact.PRODUCTS["gauss"], exact.PRODUCTS["cusp"]


def by_quadrature(target, d, widths):
    """B and V at Ω = 100 from the definitions, on a grid over K, with none of the closed forms."""

    def rule(edges, size):
        nodes, weights = np.polynomial.legendre.leggauss(size)
        half = np.diff(edges)[:, None] / 2
        return (np.array(edges)[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()

    (x, dx), (y, dy), (root, droot) = (
        rule([0.1, 0.5, 0.9], 20),
        rule([0, 0.5, 1], 60),
        rule([0, 10], 50),
    )
    theta, chance = root[:, None, None] ** 2, 2 * root * droot / 100
    terms = target.phi(y) * np.sqrt(theta / np.pi) * np.exp(-theta * (x[:, None] - y) ** 2)

    def over_k(sides):
        return sides if d == 1 else sides[..., :, None] * sides[..., None, :]

    first, second = (
        np.tensordot(chance, over_k(one), 1) if widths == "node" else over_k(chance @ one)
        for one in (terms @ dy, terms**2 @ dy)
    )
    volume, f = over_k(dx), over_k(target.phi(x))
    return np.sqrt(((f - first) ** 2 * volume).sum()), ((second - first**2) * volume).sum()


@pytest.mark.parametrize("name", exact.PRODUCTS)
@pytest.mark.parametrize(("d", "widths"), [(1, "node"), (2, "node"), (2, "coordinate")])
def test_bias_and_variance_match_quadrature(name, d, widths):
    found = exact.moments(exact.PRODUCTS[name], d, 100, widths=widths)
    assert found[:2] == pytest.approx(by_quadrature(exact.PRODUCTS[name], d, widths), rel=1e-8)


@pytest.mark.parametrize("name", exact.PRODUCTS)
@pytest.mark.parametrize(("omega", "alpha"), [(100, None), (1e4, None), (100, 0.25)])
def test_the_smoothed_target_matches_adaptive_quadrature(name, omega, alpha):
    target, reach = exact.PRODUCTS[name], alpha or 1

    def blurred(theta):
        def integrand(y):
            return target.phi(y) * np.sqrt(theta / np.pi) * np.exp(-theta * (0.3 - y) ** 2)

        return integrate.quad(
            integrand, max(0, 0.3 - reach), min(1, 0.3 + reach), points=[0.3, 0.5]
        )[0]

    expected = integrate.quad(lambda root: 2 * root * blurred(root**2), 0, omega**0.5)[0] / omega
    assert exact.smoothed(target, [[0.3]], omega, alpha=alpha) == pytest.approx(
        [expected], rel=1e-7
    )


@pytest.mark.parametrize("widths", ["node", "coordinate"])
@pytest.mark.parametrize(
    ("alpha", "truncation"), [(None, "literal"), (0.1, "literal"), (0.1, "renormalised")]
)
def test_the_mean_squared_distance_is_the_exact_one(widths, alpha, truncation):
    rng, kernel = (
        np.random.default_rng(0),
        {"widths": widths, "alpha": alpha, "truncation": truncation},
    )
    runs = [
        study.constructive(study.problem(rng, "cusp", 2, test_points=256), rng, 100, 100, **kernel)
        for _ in range(200)
    ]
    squares = np.array([run["error"] for run in runs]) ** 2
    assert abs(squares.mean() - runs[0]["exact"] ** 2) < 4 * squares.std() / np.sqrt(200)


def test_the_network_is_the_formula_across_blocks():
    rng = np.random.default_rng(1)
    layer, x = rbf.random_layer(rng, 700, 3, 500, widths="coordinate"), rng.random((600, 3))
    kernels = np.sqrt(layer.widths / np.pi) * np.exp(
        -layer.widths * (x[:, None] - layer.centres) ** 2
    )
    expected = kernels.prod(axis=2) @ GAUSS(layer.centres) / 700
    assert rbf.constructive(layer, GAUSS)(x) == pytest.approx(expected, rel=1e-11, abs=1e-18)


@pytest.mark.parametrize(("d", "omega"), [(1, 1e4), (3, 30)])
def test_least_squares_is_ridge_regression(d, omega):
    rng = np.random.default_rng(2)
    layer, x, y = rbf.random_layer(rng, 80, d, omega), rng.random((1500, d)), rng.normal(size=1500)
    stacked = np.vstack([layer.design(x), np.sqrt(1500 * 1e-6) * np.eye(80)])
    expected = np.linalg.lstsq(stacked, np.r_[y, np.zeros(80)])[0]
    assert rbf.least_squares(layer, x, y, penalty=1e-6).weights == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("d", "omega", "penalty", "steps", "needs_qr"),
    [
        (2, 100, 1e-18, 12, False),
        (5, 3, 1e-18, 12, False),
        (5, 3, 1e-18, 1, True),  # the refinement runs out of steps
        (2, 100, 1e-24, 12, True),  # Cholesky fails
    ],
)
def test_a_large_ill_conditioned_fit_is_as_good_as_the_svds(
    monkeypatch, d, omega, penalty, steps, needs_qr
):
    by_qr = Mock(wraps=ridge._by_qr)
    monkeypatch.setattr(ridge, "_by_qr", by_qr)
    monkeypatch.setattr(ridge, "_MOST_STEPS", steps)
    rng = np.random.default_rng(6)
    layer, x = rbf.random_layer(rng, 512, d, omega), rng.random((1100, d))
    design, y = layer.design(x), CUSP(x)
    stacked = np.vstack([design, np.sqrt(1100 * penalty) * np.eye(512)])
    expected = np.linalg.lstsq(stacked, np.r_[y, np.zeros(512)], rcond=0)[0]
    gap = design @ (rbf.least_squares(layer, x, y, penalty=penalty).weights - expected)
    rounding = np.finfo(float).eps * np.linalg.norm(design) * np.linalg.norm(expected)
    assert np.linalg.norm(gap) < rounding
    assert by_qr.called == needs_qr


def test_sobol_draws_come_far_closer_to_the_smoothed_target():
    rng = np.random.default_rng(3)
    data = study.problem(rng, "gauss", 1)
    uniform, sobol = (
        study.constructive(data, rng, 1024, 100, draws=draws, to_smoothed=True)["error_smoothed"]
        for draws in ("uniform", "sobol")
    )
    assert sobol < uniform / 10


def test_at_a_fixed_omega_the_rate_holds_only_for_the_smoothed_target(lab):
    results = simstudy.run(CONFIGS / "rbf-convergence.yaml", out=lab.out, report=False)
    assert (results.verdict, results.claims.verdict.tolist()) == ("agrees", ["holds", "fails"])
    summary = results.summary
    slopes = summary.query("of == 'error_smoothed' and measure == 'slope'").value
    assert slopes.tolist() == pytest.approx([-0.5] * 3, abs=0.05)
    bias, variance = by_quadrature(GAUSS, 1, "node")
    norm = integrate.quad(lambda x: GAUSS.phi(x) ** 2, 0.1, 0.9)[0] ** 0.5
    first = lab.rows().query("d == 1").iloc[0]
    assert [first.floor, first.constant] == pytest.approx([bias, variance**0.5 / norm])
    floor = [exact.moments(GAUSS, d, 100).distance(1024) for d in (1, 2, 5)]
    assert summary.query("of == 'error' and n == 1024").value.tolist() == pytest.approx(
        floor, rel=0.07
    )


def test_with_a_growing_omega_the_slopes_are_the_exact_ones(lab):
    results = simstudy.run(CONFIGS / "rbf-growing-omega.yaml", out=lab.out, report=False)
    assert (results.verdict, results.claims.verdict.tolist()) == ("agrees", ["holds", "fails"])
    slopes, n = results.summary.query("measure == 'slope'"), 4 ** np.arange(3, 7)
    for row, omega in zip(slopes.itertuples(), (300, 165, 55), strict=True):
        curve = [
            exact.moments(CUSP, row.d, omega * (k / 1024) ** (2 / (row.d + 3))).distance(k)
            for k in n
        ]
        assert row.expected == pytest.approx(np.polyfit(np.log(n), np.log(curve), 1)[0], abs=1e-4)
        assert row.value == pytest.approx(row.expected, abs=0.04)


def truncated_by_quadrature(alpha, d, n):
    """√E ρ² for the cusp and the renormalised kernel at Ω = 100, from the definitions."""
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def rule(*edges):
        edges = np.stack(np.broadcast_arrays(*edges), axis=-1)[..., None]
        half, shape = np.diff(edges, axis=-2) / 2, (*edges.shape[:-2], -1)
        points = edges[..., :-1, :] + half * (1 + nodes)
        return points.reshape(shape), (half * weights).reshape(shape)

    x, dx = rule(
        *np.sort(np.clip([0, alpha, 0.5 - alpha, 0.5, 0.5 + alpha, 1 - alpha, 1], 0.1, 0.9))
    )
    low, high = np.maximum(x - alpha, 0), np.minimum(x + alpha, 1)
    (y, dy), (root, droot) = rule(low, np.clip(0.5, low, high), high), rule(0, 5, 10)
    chance, root = root * droot / 50, root[:, None, None]
    kernel = root * np.exp(-((root * (x[:, None] - y)) ** 2)) / special.erf(alpha * root)
    terms = np.exp(-2 * abs(y - 0.5)) * kernel / np.sqrt(np.pi)

    def over_k(sides):
        return sides if d == 1 else sides[..., :, None] * sides[..., None, :]

    first, second = (np.tensordot(chance, over_k((terms**k * dy).sum(-1)), 1) for k in (1, 2))
    squares = (over_k(np.exp(-2 * abs(x - 0.5))) - first) ** 2 + (second - first**2) / n
    return np.sqrt((squares * over_k(dx)).sum())


@pytest.mark.parametrize("d", [1, 2])
def test_the_best_cutoffs_and_their_expected_slopes_match_quadrature(d):
    config = yaml.safe_load((CONFIGS / "rbf-shrinking-cutoff.yaml").read_text())
    sizes, least, rng = config["factors"]["n"], [], np.random.default_rng(5)
    data = study.problem(rng, "cusp", d, test_points=4)
    for n in sizes:
        best = optimize.minimize_scalar(truncated_by_quadrature, bounds=(0.01, 0.45), args=(d, n))
        found = study.constructive(data, rng, n, **config["methods"]["Renormalised"]["with"])
        assert found["cutoff"] == pytest.approx(best.x, rel=1e-2)
        assert found["exact"] == pytest.approx(best.fun, rel=1e-5)
        least.append(best.fun)
    expected = config["report"][0]["expected"]["values"][d - 1]["slope"]
    assert expected == pytest.approx(np.polyfit(np.log(sizes), np.log(least), 1)[0], abs=1e-4)


def test_a_user_can_name_a_target_and_an_edit_to_it_is_noticed(lab):
    data = {"use": "simstudy.studies.rbf:problem", "with": {"target": "mine.py:f", "d": 1}}
    method = {"use": "simstudy.studies.rbf:constructive", "with": {"omega": 100}}
    lab.config(replicates=3, data=data, methods={"A": method})
    errors = []
    for height in (1, 2):
        lab.write("mine.py", f"def f(x):\n    return {height} * x[:, 0]")
        lab.run()
        errors.append(lab.rows().error.to_numpy())
    assert errors[1] == pytest.approx(2 * errors[0])


@pytest.mark.parametrize("kind", ["uniform", "sobol", "k-means", "schmidt", "rvfl", "fourier"])
def test_each_rival_fits_a_smooth_target(kind):
    rng = np.random.default_rng(4)
    data = study.problem(rng, "franke", 2, train_points=1000)
    assert study.rival(data, rng, 128, kind, scale=8)["error"] < 0.05


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rng, layer: rbf.random_layer(rng, 5, 1, 0), "omega must be"),
        (lambda rng, layer: rbf.random_layer(rng, 0, 1, 1), "n must be"),
        (lambda rng, layer: rbf.points_in_k(rng, 5, 1, margin=0), "inside the cube"),
        (lambda rng, layer: layer.design([[np.nan, 0]]), "x must be finite"),
        (lambda rng, layer: layer.design([0.1, 0.2]), r"shape \(any, 2\)"),
        (lambda rng, layer: rbf.least_squares(layer, [[0, 0]], [1, 2]), "y must have the shape"),
        (lambda rng, layer: rbf.constructive(layer, lambda x: x), "target's values must have"),
        (
            lambda rng, layer: study.constructive(
                study.problem(rng, "kink", 1), rng, 4, 1, alpha="best"
            ),
            "needs one of the targets",
        ),
        (lambda rng, layer: study.problem(rng, "gaus", 1), 'Did you mean "gauss"'),
    ],
)
def test_bad_arguments_are_named(call, cause):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=cause):
        call(rng, rbf.random_layer(rng, 4, 2, 10))
