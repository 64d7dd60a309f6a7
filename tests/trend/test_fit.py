"""The trend of a user's series."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from simstudy.studies import trends
from simstudy.studies.shapes import surge
from simstudy.trend import fit_trend
from tests.support.lab import CONFIGS
from tools.calibration.trends import (
    SKEWED,
    bends_to_the_last_point,
    invented_steps,
    level_over_mean,
    surge_outcomes,
)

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
    rounding = 1e-14 * sum(weight * np.abs(one.weights).sum() for weight, one in plain.members)
    assert (moved(time) - lift) / scale == pytest.approx(plain(X), abs=1e-9 + rounding)


def test_the_order_of_rows_and_gaps_do_not_matter_even_with_tied_times():
    time, order = X.round(1), np.random.default_rng(1).permutation(X.size)
    shuffled = fit_trend([*time[order], 1, np.nan], [*Y[order], np.nan, 1])
    assert shuffled(X) == pytest.approx(fit_trend(time, Y)(X), abs=1e-9)
    assert np.mean((shuffled(X) - TRUTH) ** 2) < 0.01


def test_a_cycle_of_unknown_length_is_not_taken_for_the_trend():
    t = np.arange(144)
    line = 100 + 2.5 * t
    y = line * (1 + 0.15 * np.sin(2 * np.pi * t / 12)) + np.random.default_rng(2).normal(0, 5, 144)
    assert np.std(fit_trend(t, y)(t) - line) < np.std(y - line) / 3
    assert np.std(fit_trend(t, y, period=12).season(t) - (y - line)) < 6


def test_quick_swings_in_correlated_noise_are_not_smoothed_away():
    rng = np.random.default_rng(9)
    for _ in range(12):
        x, y, truth = trends.series(rng, "doppler", ar=0.6)
        assert np.mean((fit_trend(x, y)(x) - truth) ** 2) < truth.var() / 4


@pytest.mark.parametrize(("shape", "points"), [("sine", 40), ("doppler", 80)])
def test_a_short_series_keeps_its_swings(shape, points):
    rng = np.random.default_rng(10)
    for _ in range(4):
        x, y, truth = trends.series(rng, shape, points=points)
        assert np.mean((fit_trend(x, y)(x) - truth) ** 2) < 0.2**2  # the data's own distance


def test_a_random_walk_is_followed_alike_from_any_seed():
    x, y = np.arange(400), np.random.default_rng(11).normal(size=400).cumsum()
    fits = np.array([fit_trend(x, y, seed=seed)(x) for seed in range(3)])
    assert np.ptp(fits, axis=0).max() < np.std(y - fits[0]) / 2 < np.std(y) / 4


def test_the_band_allows_for_more_correlation_than_the_fit_does():
    rng = np.random.default_rng(12)
    lines = (trends.scenario(rng, "line", ar=0.9) for _ in range(20))
    scores = [trends.distance(one, trends.network_and_band(one, rng)) for one in lines]
    assert np.mean([score["covered"] for score in scores]) > 0.85


def test_misfit_without_biases_is_not_taken_for_correlated_noise():
    x, y, truth = trends.series(np.random.default_rng(9), "doppler")
    assert np.mean((fit_trend(x, y, biases=False)(x) - truth) ** 2) < 0.75 * truth.var()


MONTHS = pd.period_range("2001-01", periods=60, freq="M")
HOURS = pd.date_range("2021-03-20", periods=400, freq="h", tz="Europe/Rome")  # the clocks change
WEEKDAYS = pd.bdate_range("2021-01-04", periods=120)


@pytest.mark.parametrize(
    ("time", "season", "period"),
    [
        (MONTHS, 3.0 * (MONTHS.month == 12), None),
        (pd.Series(MONTHS), np.cos(MONTHS.month * np.pi / 2), 4),
        (list(MONTHS.to_timestamp().date), np.sin(MONTHS.month * np.pi / 6), None),
        (2001 + np.arange(60) / 12, np.sin(MONTHS.month * np.pi / 6), None),
        (pd.Series(HOURS), np.cos(HOURS.hour * np.pi / 6), None),
        (WEEKDAYS, 2.0 * (WEEKDAYS.day_of_week == 4), None),
        (np.arange(90), np.sin(np.arange(90) * 2 * np.pi / 7.5), 7.5),
    ],
)
def test_a_season_is_taken_out_despite_an_outlier(time, season, period):
    line, season = np.linspace(0, 2, len(time)), np.asarray(season) - np.mean(np.asarray(season))
    y = line + season + np.random.default_rng(4).normal(0, 0.1, line.size)
    y[30] += 20
    trend = fit_trend(time, y, period=period)
    assert np.flatnonzero(trend.outliers).tolist() == [30]
    assert trend(time) == pytest.approx(line, abs=0.15)
    assert trend.season(time) == pytest.approx(season, abs=0.2)
    assert not fit_trend(time, y, period=0, max_m=1).season(time).any()


@pytest.mark.parametrize("days", [730, 1100])
def test_a_season_grows_with_the_level_and_growth_is_no_season(days):
    time, level = pd.date_range("2018-03-01", periods=days), np.geomspace(8, 2000, days)
    pattern = np.where(time.day_of_week < 5, 1.2, 0.5)
    trend = fit_trend(time, np.random.default_rng(13).poisson(level * pattern))
    assert [cycle.name for cycle in trend.seasons.cycles] == ["weekly"]
    assert trend(time) == pytest.approx(level, rel=0.05, abs=2)
    assert trend.season(time) == pytest.approx(level * (pattern - 1), rel=0.05, abs=2)


def test_a_trend_reads_other_zones_as_the_same_instants():
    trend = fit_trend(HOURS, np.arange(400) + 9 * np.cos(HOURS.hour * np.pi / 12), max_m=1)
    for same in HOURS.tz_convert("Asia/Tokyo"), HOURS.tz_localize(None):
        assert trend(same) + trend.season(same) == pytest.approx(trend(HOURS) + trend.season(HOURS))
    assert trend(HOURS[5]) == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize("step", ["MS", "ME", "BME", "QS"])
def test_the_unequal_lengths_of_months_are_no_season(step):
    dates, line = pd.date_range("2010-01-01", periods=60, freq=step), np.arange(60.0)
    y = line + np.random.default_rng(16).normal(0, 0.005, 60)
    trend = fit_trend(dates[:48], y[:48], max_m=1)
    assert not trend.seasons.cycles
    assert trend(dates[:48]) == pytest.approx(line[:48], abs=0.005)
    assert trend(dates[48:]) == pytest.approx(line[48:], abs=0.2)
    assert trend(dates[3] + (dates[4] - dates[3]) / 2) == pytest.approx(3.5, abs=0.005)


def test_a_random_walk_has_no_season():
    walks = np.random.default_rng(5).normal(size=(8, 60)).cumsum(axis=1)
    assert not any(fit_trend(MONTHS, walk, max_m=1).seasons.cycles for walk in walks)


@pytest.mark.parametrize("width", [0.1, 60])
def test_a_rise_in_two_years_of_days_is_no_season(width):
    days, rise = pd.date_range("2021-01-01", periods=740), np.tanh((np.arange(740) - 260) / width)
    y = np.random.default_rng(15).poisson(110 + 100 * rise)
    assert not fit_trend(days, y).seasons.cycles


def test_one_surge_is_no_weekly_season_and_hides_none():
    rng, days = np.random.default_rng(23), pd.date_range("2020-01-06", periods=70)
    level = 5 + 300 * surge(np.arange(70), 20, decay=5, rise=1)
    pattern = np.where(days.day_of_week < 5, 1.2, 0.5)
    for _ in range(6):
        y = level * rng.lognormal(0, 0.2, 70)
        assert not fit_trend(days, y, max_m=3, starts=2).seasons.cycles
        assert fit_trend(days, y * pattern, max_m=3, starts=2).seasons.cycles


def test_a_week_and_a_year_that_multiply_each_other_leave_the_growth():
    days, level = pd.date_range("2016-01-01", periods=1461), np.geomspace(40, 400, 1461)
    factor = np.where(days.day_of_week < 5, 1.2, 0.5) * (1 + np.sin(days.day_of_year / 58.13) / 5)
    y = np.random.default_rng(16).poisson(level * factor)
    trend = fit_trend(days, y)
    assert trend(days) == pytest.approx(level, rel=0.05)
    assert trend(days) + trend.season(days) == pytest.approx(level * factor, rel=0.1)


@pytest.mark.parametrize("period", [-1, np.nan, 1, 150])
def test_a_period_that_the_times_cannot_show_is_refused(period):
    with pytest.raises(ValueError, match="`period=` must"):
        fit_trend(np.arange(200), Y, period=period)


@pytest.mark.parametrize(("place", "size"), [(0, 10), (57, -10), (99, 1e9)])
def test_an_outlier_is_marked_and_moves_nothing(place, size):
    x, y, _ = trends.scenario(np.random.default_rng(6), "line")
    trend = fit_trend(x, y + size * (x == place))
    assert np.flatnonzero(trend.outliers).tolist() == [place]
    assert trend(x) == pytest.approx(fit_trend(x, np.where(x == place, np.nan, y))(x), abs=0.1)


@pytest.mark.parametrize("last", [2, 3, 4])
def test_a_jump_at_the_end_is_followed_or_marked(last):
    x = np.arange(40)
    trend = fit_trend(x, 20 * (x >= 40 - last) + np.random.default_rng(14).normal(size=40))
    assert trend.outliers[-1] or trend(39) > 15


@pytest.mark.parametrize("start", [2, 4, 44])
def test_a_surge_in_a_quiet_series_is_followed(start):
    x = np.arange(50)
    level = 3.5 + 95 * surge(x, start, decay=3, rise=0.5)
    y = np.random.default_rng(17).normal(level, 0.3).round()
    assert fit_trend(x, y)(x)[start:] == pytest.approx(level[start:], rel=0.2, abs=2)


def test_no_surge_is_ignored():
    assert not surge_outcomes(30, 40)["ignored"]


@pytest.mark.parametrize("side", [1, -1])
def test_a_surge_does_not_pass_for_noise_that_grows_with_the_level(side):
    x, rng = np.arange(50), np.random.default_rng(20)
    truth = 20 * surge(x, 3, decay=6)
    for _ in range(15):
        y = 2 * np.round(rng.normal(truth, np.hypot(1, truth / 10)) / 2)
        trend = fit_trend(x, side * y)
        assert trend.outliers[3:5].any() or (side * trend(x)).max() > 10


def test_a_surge_in_skewed_noise_is_not_taken_for_its_tail():
    x, rng = np.arange(100), np.random.default_rng(21)
    for _ in range(12):
        trend = fit_trend(x, rng.exponential(size=100) + 16 * surge(x, 4, decay=2))
        assert trend.outliers[4] or trend(x).max() > 8


def test_a_value_that_is_one_unit_of_rounding_off_is_no_outlier():
    x, rng = np.arange(100), np.random.default_rng(22)
    for _ in range(20):
        assert not fit_trend(x, rng.normal(x / 50, 0.3).round(), max_m=2).outliers.any()


def test_a_run_that_the_trend_leaves_behind_is_marked():
    x, rng = np.arange(200), np.random.default_rng(18)
    for _ in range(8):
        trend = fit_trend(x, rng.normal(12 * surge(x, 195, decay=2)))
        assert trend.outliers[195] or trend(x).max() > 6


def test_the_trend_does_not_bend_to_a_wild_last_point():
    assert bends_to_the_last_point(40) == 0


def test_a_real_jump_is_kept_and_none_is_invented():
    x = np.arange(100)
    trend = fit_trend(x, 10 * (x > 60) + np.random.default_rng(7).normal(size=100))
    assert trend(62) - trend(59) > 8
    assert not trend.outliers.any()
    assert invented_steps("line", 30) < 0.05


@pytest.mark.parametrize("name", SKEWED)
def test_a_long_tail_counts_towards_the_trend(name):
    assert level_over_mean(name, 30) == pytest.approx(1, abs=0.12)  # three standard errors


def test_a_noise_free_curve_is_followed_closely():
    assert np.abs(fit_trend(X, TRUTH)(X) - TRUTH).max() < 0.01


def test_a_long_series_is_binned_without_losing_precision():
    x, y, truth = trends.series(np.random.default_rng(3), "wahba", points=100_000)
    assert np.mean((fit_trend(x, y, max_m=4)(x) - truth) ** 2) < 40 * 0.04 / 100_000


def test_the_default_beats_the_spline_and_its_band_covers(lab):
    config = YAML(typ="safe", pure=True).load(CONFIGS / "trend-estimators.yaml")
    config["factors"] = {"ar": [0], "shape": ["wahba", "step", "fanning", "seasonal"]}
    config["methods"]["No biases"]["when"] = {"shape": ["step"]}
    del config["exclude"]
    lab.write("study.yaml", json.dumps(config))
    lab.run("--replicates", 10)
    mise = lab.rows().groupby(["shape", "method"]).mise.mean().unstack()
    assert (mise["With biases"] < mise["Spline"]).all()
    assert mise.loc["step", "No biases"] > mise.loc["step", "Spline"]
    assert mise.loc["seasonal", "With biases"] < 1.5 * mise.loc["seasonal", "STL"]
    assert 0.88 < lab.rows().covered.mean() < 0.995


def test_the_command_counts_outliers_and_writes_the_season(lab):
    season = 2 * np.sin(MONTHS.month.to_numpy() * np.pi / 6)
    y = season + np.random.default_rng(8).normal(0, 0.1, 60) + 9 * (np.arange(60) == 20)
    pd.DataFrame({"month": MONTHS, "y": y}).to_csv(lab.path / "mine.csv", index=False)
    shown = lab.cli("fit", "mine.csv", "--out", "out").stdout
    assert "yearly season (1 harmonic).\nGave no weight to 1 outlier" in shown
    written = pd.read_csv(lab.path / "out" / "trend.csv")
    assert written.season.to_numpy() == pytest.approx(season, abs=0.1)
    assert (written.trend + written.season + written.residual).to_numpy() == pytest.approx(y)
    assert ((written.lower < written.trend) & (written.trend < written.upper)).all()


@pytest.mark.parametrize("is_cyclic", [True, False])
def test_the_command_reports_the_correlation_of_its_own_residuals(lab, is_cyclic):
    # The trend leaves a quick cycle in the residuals, but follows most of a short random walk.
    t, noise = np.arange(240 if is_cyclic else 60), np.random.default_rng(19).normal(size=240)
    y = 3 * np.sin(t / 2) + noise if is_cyclic else noise[:60].cumsum()
    pd.DataFrame({"t": t, "y": y}).to_csv(lab.path / "mine.csv", index=False)
    shown = re.search(r"correlate by (0\.\d+)", lab.cli("fit", "mine.csv", "--out", "out").stdout)
    actual = pd.read_csv(lab.path / "out" / "trend.csv").residual.autocorr()
    assert bool(shown) == (actual > 0.3)
    assert shown or not is_cyclic
    if shown:
        assert float(shown[1]) == pytest.approx(actual, abs=0.02)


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
    assert list(written) == ["time", "value", "trend", "residual", "season", "lower", "upper"]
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
