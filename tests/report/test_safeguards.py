"""Studies whose plain tests would mislead: what the report concludes, and what it says."""

import numpy as np
import pytest

import simstudy
from tests.support.lab import Lab
from tools.calibration import safeguards

CODE = """
from scipy.special import ndtr

def fit(data, n, shrink=1, se_times=1):
    x, se = shrink * data.mean(), se_times * n**-0.5
    return {"x": x, "se": se, "p": 2 * ndtr(-abs(x / se))}

def timid(data, n, shift):
    if abs(data.mean() - shift) > 1.7 * n**-0.5:
        raise ValueError("too hard")
    return fit(data, n)

def patchy(data, n):
    return fit(data, n) | ({"se": None} if n == 5 else {})

def bare(data):
    return {"x": data.mean()}

def worst(cell):
    return cell.x.abs().max()

def broken(data):
    raise ValueError("never works")

def open_ended(data, n, replicate):
    return fit(data, n) | {"se": np.inf if replicate % 4 == 0 else 0.9 * n**-0.5}
"""
METHODS = {
    "Plain": "study.py:fit",
    "Timid": "study.py:timid",
    "Patchy": "study.py:patchy",
    "Bare": "study.py:bare",
    "Broken": "study.py:broken",
    "Open": "study.py:open_ended",
    "Rash": {"use": "study.py:fit", "with": {"se_times": 0.5}},
    "Shrunk": {"use": "study.py:fit", "with": {"shrink": 0.5}},
}
STUDY = {"replicates": 200, "factors": {"n": [5, 9], "shift": [-0.6, 0, 0.6]}, "methods": METHODS}
ENTRY = {"name": "T", "kind": "performance", "estimate": "x", "se": "se", "truth": "shift"}
OWN = {
    "measures": [{"name": "worst", "use": "study.py:worst"}],
    "where": {"method": ["Plain", "Timid"], "shift": 0},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("safeguards"))
    lab.study(CODE, **STUDY, report=[ENTRY, ENTRY | OWN | {"name": "Own"}])
    lab.run("--workers", 1, status=1)  # since Broken never works
    return lab


def reported(lab, methods, measure, status, at=None, **keys):
    """What `report --strict` prints, on one line, and the methods that are ever in bold."""
    where = {"method": methods} | ({"shift": 0} if at is None else at)
    lab.config(**STUDY, report=[ENTRY | {"where": where, "measures": [measure]} | keys])
    printed = lab.cli("report", "study.yaml", "--strict", status=status).stdout
    summary = lab.summary()
    return " ".join(printed.split()), set(summary.method[summary.is_best.eq(True)])


def test_a_method_that_gives_up_on_hard_data_beats_nobody_by_it(study):
    claims = [
        {"measure": "rmse", "method": "Timid", "below": "Plain"},
        {"measure": "rmse", "method": "Timid", "above": "Plain"},
        {"measure": "rmse_ratio", "below": 0.95},
    ]
    keys = {"best": ["rmse"], "claims": claims, "relative_to": {"method": "Plain"}}
    printed, bold = reported(study, ["Plain", "Timid"], "rmse", 1, **keys)
    assert bold == {"Plain", "Timid"}
    assert printed.count("Claim undecided") == printed.count("own replicates disagree") == 3
    ok = study.rows().query("method == 'Timid' and shift == 0").status.eq("ok")
    share = ok.groupby(study.rows().n).mean().min()
    assert f"It rests on {100 * share:g}% of the replicates in the cell with fewest" in printed
    assert "in common: Plain (RMSE)." in printed


def test_a_measure_of_ones_own_is_compared_only_on_the_same_rows(study):
    claims = [{"measure": "worst", "method": "Timid", "below": "Plain"}]
    printed, bold = reported(study, [], "", 1, **OWN, best=["worst"], better="lower", claims=claims)
    assert bold == {"Plain", "Timid"}
    assert "But the two methods lost different replicates: `common: true`" in printed


def test_a_claim_cannot_hold_over_a_cell_with_no_value(study):
    claims = [{"measure": "cover", "above": 0.8}]
    printed, _ = reported(study, ["Patchy"], "cover", 1, claims=claims)
    assert "There is no value at n = 5, shift = 0, method = Patchy." in printed
    assert "5 n/a†" in printed
    assert "in rows that did not fail: 200 values of se." in printed


def test_a_method_that_never_gives_the_output_is_named_and_left_out(study):
    claims = [{"measure": "cover", "above": 0.8}]
    printed, _ = reported(study, ["Plain", "Bare"], "cover", 0, claims=claims)
    assert "It covers 2 cells. It leaves out Bare" in printed
    assert "Bare never gives se" in printed
    assert "Missing or not finite" not in printed


@pytest.mark.parametrize(
    "claim",
    [
        {"method": ["Plain", "Bare"], "above": 0.8},
        {"method": "Plain", "above": "Bare"},
        {"method": "Broken", "above": 0.8},
        {"above": 0.1, "at": {"n": 9}},
    ],
)
def test_no_number_of_replicates_gives_a_value_to_a_method_that_has_none(study, claim):
    study.config(**STUDY, report=[ENTRY | {"claims": [{"measure": "cover"} | claim]}])
    (found,) = simstudy.load(study.path / "study.yaml", out=study.out).claims.itertuples()
    assert found.verdict == "undecided"
    assert str(found.replicates_needed) == "<NA>"


def test_an_unbounded_interval_makes_the_width_infinite(study):
    claims = [{"measure": "width", "method": "Open", "above": "Plain"}]
    printed, bold = reported(study, ["Plain", "Open"], "width", 0, best=["width"], claims=claims)
    assert bold == {"Plain"}
    assert printed.count("∞ (25% unbounded)") == 2
    assert np.isposinf(study.summary().query("method == 'Open'").value).all()


def test_a_method_that_errs_too_often_wins_neither_on_width_nor_on_power(study):
    claims = [
        {"measure": "power", "method": "Rash", "at": {"shift": 0.6}, "above": "Plain"},
        {"measure": "power", "method": "Rash", "at": {"shift": 0.6}, "below": "Plain"},
        {"measure": "width", "method": "Rash", "below": "Plain"},
        {"measure": "power", "method": "Rash", "at": {"shift": 0}, "above": "Plain"},
    ]
    keys = {"p": "p", "null_at": {"shift": 0}, "measures": ["power", "width"], "best": ["width"]}
    at = {"n": 5, "shift": [0, 0.6]}
    printed, bold = reported(study, ["Plain", "Rash"], "", 1, at, **keys, claims=claims)
    assert bold == {"Plain"}
    assert printed.count("But Rash errs over 1.5 times") == 3
    assert "Claim holds: the power of Rash is above that of Plain where shift = 0 " in printed
    assert "as often as it should: Rash (Interval width)." in printed


def test_biases_that_cancel_are_not_best_and_can_only_refute_a_claim(study):
    claims = [
        {"measure": "bias", "method": "Shrunk", "between": [-0.1, 0.1]},
        {"measure": "bias", "method": "Shrunk", "above": 0.1},
        {"measure": "bias", "method": "Plain", "between": [-0.1, 0.1]},
    ]
    keys = {"average_over": ["shift", "n"], "best": ["bias"], "claims": claims}
    printed, bold = reported(study, ["Plain", "Shrunk"], "bias", 1, {}, **keys)
    assert bold == {"Plain"}
    verdicts = [sentence.partition(":")[0] for sentence in printed.split("Claim ")[1:]]
    assert verdicts == ["undecided", "fails", "holds"]
    assert "the average of Shrunk is of errors of opposite sign" in printed


def test_power_is_not_averaged_with_size(lab):
    entry = {"kind": "performance", "p": "p", "null_at": {"shift": 0}, "average_over": ["shift"]}
    design = STUDY | {"replicates": 20, "methods": {"Plain": "study.py:fit"}}
    lab.study(CODE, **design, report=[entry])
    assert 'would mix the size at "null_at"' in lab.refused("run", "study.yaml")
    lab.config(**design, report=[entry | {"measures": ["adjusted_power"]}])
    lab.run("--workers", 1)


def test_the_safeguards_are_roughly_calibrated():
    """`make calibrate` has the full form. These bounds allow for so few studies."""
    assert max(safeguards.survivor(40)) <= 0.15
    assert safeguards.power_with_lost_rows(1, 30) >= 0.6
    assert max(safeguards.medians_of_counts(2.6, 2.6, 100)) <= 0.06
    assert safeguards.medians_of_counts(2.2, 3.2, 30)[0] >= 0.7
    assert 0.91 <= safeguards.tied_p_values(19, 0.6, 500, 300) <= 0.99
    assert max(safeguards.erring(0.05, 20)) == 0 and min(safeguards.erring(0.12, 20)) >= 0.85
    assert safeguards.cancelling("cover", 0.075, 0.02, 30) <= 0.1
    assert safeguards.cancelling("cover", 0.12, 0.02, 20) >= 0.85
    assert safeguards.unbounded(0, 0.005, 20) >= 0.85
    assert 0.05 <= safeguards.blowing_up(100)[0] <= 0.35
