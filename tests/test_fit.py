"""The trend of a user's series."""

import numpy as np
import pandas as pd
import pytest

from simstudy.studies import trends
from simstudy.trend import fit_trend
from tests.lab import CONFIGS

X, Y, TRUTH = trends.series(np.random.default_rng(0), "bump")


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize(
    ("shift", "stretch", "lift", "scale"),
    [(1900, 12, 0, 1), (0, 1e-9, 1e4, 0.3), (1.6e9, 86400, 0, -1e200)],
)
def test_a_change_of_units_changes_only_the_units(shift, stretch, lift, scale, biases):
    time = shift + stretch * X
    moved, plain = fit_trend(time, lift + scale * Y, biases=biases), fit_trend(X, Y, biases=biases)
    for (_, one), (_, other) in zip(moved.members, plain.members, strict=True):
        assert np.array_equal(one.weights, other.weights)
    # The same networks, but the sum over neurons rounds in proportion to its largest weight.
    rounding = 1e-14 * sum(weight * np.abs(one.c).sum() for weight, one in plain.members)
    assert (moved(time) - lift) / scale == pytest.approx(plain(X), abs=1e-9 + rounding)


def test_the_order_of_rows_and_gaps_do_not_matter_even_with_tied_times():
    time, order = X.round(1), np.random.default_rng(1).permutation(X.size)
    shuffled = fit_trend([*time[order], 1, np.nan], [*Y[order], np.nan, 1])
    assert shuffled(X) == pytest.approx(fit_trend(time, Y)(X), abs=1e-9)
    assert np.mean((shuffled(X) - TRUTH) ** 2) < 0.01


def test_a_season_is_not_taken_for_the_trend():
    t = np.arange(144)
    line = 100 + 2.5 * t
    y = line * (1 + 0.15 * np.sin(2 * np.pi * t / 12)) + np.random.default_rng(2).normal(0, 5, 144)
    assert np.std(fit_trend(t, y)(t) - line) < np.std(y - line) / 3


def test_a_noise_free_curve_is_followed_closely():
    assert np.abs(fit_trend(X, TRUTH)(X) - TRUTH).max() < 0.01


def test_a_long_series_is_binned_without_losing_precision():
    x, y, truth = trends.series(np.random.default_rng(3), "wahba", points=100_000)
    assert np.mean((fit_trend(x, y, max_m=4)(x) - truth) ** 2) < 40 * 0.04 / 100_000


def test_the_default_beats_the_spline_on_the_wahba_curve_and_a_step(lab):
    text = (CONFIGS / "trend-estimators.yaml").read_text().replace("[0, 0.5]", "[0]")
    lab.write("study.yaml", text.replace("sine, bump, step, doppler, quadratic", "step"))
    lab.run("--replicates", 30)
    mise = lab.rows().groupby(["shape", "method"]).mise.mean().unstack()
    assert (mise["With biases"] < mise["Spline"]).all()
    assert mise.loc["step", "No biases"] > mise.loc["step", "Spline"]


def test_the_command_says_what_it_read_and_writes_the_python_calls_fit(lab):
    days = pd.date_range("2020-01-01", periods=X.size)
    frame = pd.DataFrame(
        {"note": "a", "Day": days.strftime("%d/%m/%Y"), "$y": np.r_[np.nan, Y[1:]]}
    )
    frame[::-1].to_csv(lab.path / "mine.csv", sep=";", decimal=",", index=False)
    shown = lab.cli("fit", "mine.csv", "--out", "out").stdout
    assert 'time "Day", value "$y".\n199 points, 1 gap' in shown
    assert f"First: {Y[1]} at 2020-01-02. Last: {Y[-1]} at 2020-07-18.\nChose m = " in shown
    written = pd.read_csv(lab.path / "out" / "trend.csv")
    assert list(written) == ["time", "value", "trend", "residual"]
    assert written.time.tolist() == days[1:].strftime("%Y-%m-%d").tolist()
    assert written.trend.to_numpy() == pytest.approx(fit_trend(days[1:], Y[1:])(days[1:]))
    assert (written.trend + written.residual).to_numpy() == pytest.approx(Y[1:])
    assert (lab.path / "out" / "trend.png").read_bytes().startswith(b"\x89PNG")


def test_a_constant_series_is_its_own_trend_and_too_few_points_are_refused(lab):
    lab.write("flat.csv", "t,y\n" + "".join(f"{t},0.1\n" for t in range(9)))
    lab.cli("fit", "flat.csv", "--out", "out")
    assert set(pd.read_csv(lab.path / "out" / "trend.csv").trend) == {0.1}
    lab.write("short.csv", "t,y\n1,1\n2,3\n3,2\n")
    assert "short.csv: too few points" in lab.refused("fit", "short.csv")
