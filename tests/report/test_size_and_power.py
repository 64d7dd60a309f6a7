"""Entries with `p` alone, size-adjusted power, and simultaneous coverage."""

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.stats.adjusted_power import adjusted_power
from tests.support.lab import Lab
from tools.calibration import sizes

CODE = """
from scipy.special import ndtr

def test(data, n):
    z = data.mean() * n**0.5
    return {"p": 2 * ndtr(-abs(1.5 * z)), "b": {"u": data[0], "v": data[1]}, "se": 0.6}
"""
TEST = {"kind": "performance", "p": "p", "null_at": {"shift": 0}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("power"))
    factors = {"n": [5, 9], "shift": [0, 0.5]}
    lab.study(CODE, replicates=99, factors=factors, methods={"A": "study.py:test"}, report=[TEST])
    lab.cli("run", "study.yaml")
    return lab


def by_hand(rows):
    null, other = (rows.query(f"n == 9 and shift == {shift}").p for shift in (0, 0.5))
    return (other < np.sort(null)[5]).mean()


def test_adjusted_power_uses_the_matching_null_condition_even_if_it_is_not_shown(study):
    found = study.summary().query("measure == 'adjusted_power'")
    assert found[["n", "shift"]].to_numpy().tolist() == [[5, 0.5], [9, 0.5]]
    assert found.value.iloc[1] == pytest.approx(by_hand(study.rows()))
    table = simstudy.load(study.out).table("value", **TEST, where={"n": 9, "shift": 0.5})
    assert table.columns.tolist() == ["Power", "Size-adjusted power"]
    assert table.iloc[:, 1].tolist() == [by_hand(study.rows())]


def test_a_table_made_elsewhere_gets_it_too(study):
    study.rows()[["n", "shift", "p"]].to_csv(study.path / "rows.csv", index=False)
    command = ["report", "rows.csv", "--p", "p", "--by", "n", "--by", "shift", "--null-at"]
    study.cli(*command, "shift=0.0")
    found = pd.read_csv(study.path / "results/rows/summary.csv").query(
        "measure == 'adjusted_power'"
    )
    assert found.value.iloc[1] == pytest.approx(by_hand(study.rows()))
    assert 'has no level "1"' in study.refused(*command, "shift=1")


def test_a_condition_with_no_null_is_refused_before_the_run(lab):
    factors, methods = {"n": [5, 9], "shift": [0, 0.5]}, {"A": "study.py:test"}
    lab.study(CODE, factors=factors, methods=methods, exclude=[{"n": 9, "shift": 0}], report=[TEST])
    assert "the study lacks n = 9, shift = 0" in lab.refused("run", "study.yaml")
    lab.config(report=[{"kind": "performance", "se": "x"}])
    assert 'the key "estimate" is missing' in lab.refused("run", "study.yaml")


def test_cover_all_needs_every_estimand_covered(study):
    keys = {
        "kind": "performance",
        "estimate": "b",
        "se": "se",
        "truth": "shift",
        "measures": ["cover_all"],
    }
    rows = study.rows().query("n == 5 and shift == 0")
    covered = (rows[["b[u]", "b[v]"]].abs() <= 1.959964 * 0.6).all(axis=1).mean()
    assert simstudy.load(study.out).table("value", **keys).iloc[0, 0] == pytest.approx(covered)


def test_tied_p_values_are_rejected_in_part_at_the_critical_value():
    null = np.array([0.01] * 3 + [0.2] * 96)
    found = adjusted_power(np.array([0.01, 0.2, 0.2, 0.9]), null, 0.05).power
    assert found.value == pytest.approx(0.25 + 0.5 * 2 / 96)
    assert np.isnan(adjusted_power(null, null[:18], 0.05).power.value)


def test_the_limits_and_the_band_are_calibrated():
    """The bounds are three standard errors of these few studies."""
    assert 0.917 <= sizes.adjusted_coverage(1, 500, 400) <= 0.983
    assert 0.046 <= sizes.discrete_size(25, 500, 50) <= 0.054
    assert 0.929 <= sizes.inside_band(300, 1000) <= 0.971


def test_an_adjusted_power_of_1_keeps_narrow_limits():
    """A tenth of the p-values lie just under the critical value, so its noise counts."""
    null = np.arange(1, 201) / 201
    found = adjusted_power(np.repeat([1e-6, null[9]], [180, 20]), null, 0.05).power
    assert found.value == 1 and found.mcse > 0.01 and found.lower > 0.7
