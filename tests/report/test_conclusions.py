"""`best`, `relative_to`, `claims` and the notice about wild rows, through the command line."""

import re
import shlex

import docx
import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.support.lab import Lab, write_recipes
from tools.calibration import conclusions

CODE = """
def fit(data, scale=1, shift=0):
    return {"x": scale * data.mean() + shift, "se": len(data) ** -0.5}

def wild(data, replicate):
    return {"x": 500 if replicate == 17 else data.mean(), "se": 1}

def mad(cell):
    return cell.x.abs().median()
"""
STUDY = {
    "replicates": 200,
    "methods": {
        "Plain": "study.py:fit",
        "Twin": "study.py:fit",
        "Wide": {"use": "study.py:fit", "with": {"scale": 2}},
    },
}
ENTRY = {"name": "T", "kind": "performance", "estimate": "x", "se": "se", "truth": 0}
OWN = {"measures": ["rmse", {"name": "mad", "use": "study.py:mad"}]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("conclusions"))
    lab.study(CODE, **STUDY, report=[ENTRY | OWN])
    lab.run()
    return lab


def load(lab, **keys):
    lab.config(**STUDY, report=[ENTRY | keys])
    return simstudy.load(lab.path / "study.yaml", out=lab.out)


def test_the_best_are_bold_in_every_format_and_identical_methods_tie(study):
    load(study, best=["rmse", "cover"])
    assert re.search(
        r"Plain .*\[0\.\d+ \(0\.\d+\)\]", study.cli("report", "study.yaml", "--docx").stdout
    )
    best = study.summary().dropna(subset="is_best")
    assert set(best.measure) == {"rmse", "cover"}
    assert best.is_best.tolist() == (best.method != "Wide").tolist()
    texts = {
        name: (study.out / name).read_text("utf-8")
        for name in ("report.html", "report.md", "tables/t.tex")
    }
    assert [
        texts[name].count(bold)
        for name, bold in zip(texts, ("<td><b>", "| **", r"\bfseries"), strict=True)
    ] == [8] * 3
    cells = (
        cell
        for row in docx.Document(study.out / "report.docx").tables[0].rows
        for cell in row.cells
    )
    assert sum(bool(run.bold) for cell in cells for run in cell.paragraphs[0].runs) == 8
    assert pd.read_csv(study.out / "tables/t.csv")["RMSE best"].tolist() == [True, True, False] * 2


def test_a_ratio_has_no_error_where_the_methods_move_as_one(study):
    found = load(study, **OWN, relative_to={"method": "Plain"}, where={"method": "Wide"}).summary
    ratios = found[found.measure.str.endswith("_ratio")]
    assert ratios.measure.tolist() == ["rmse_ratio"] * 2 + ["mad_ratio"] * 2
    np.testing.assert_allclose(ratios[["value", "mcse"]], [[2, 0]] * 4, atol=1e-9)


def test_a_ratio_to_a_level_with_its_own_data_has_both_errors(study):
    found = load(study, measures=["rmse"], relative_to={"n": 5}, where={"method": "Plain"}).summary
    first, second, _, ratio = found.itertuples()
    relative = np.hypot(first.mcse / first.value, second.mcse / second.value)
    assert ratio.value == pytest.approx(second.value / first.value)
    assert ratio.mc_upper == pytest.approx(ratio.value * np.exp(1.959964 * relative))


HOLDING = [
    {"measure": "rmse", "method": "Plain", "below": "Wide"},
    {"measure": "cover", "method": ["Plain", "Twin"], "at": {"n": [5, 9]}, "between": [0.8, 0.999]},
]


def test_claims_open_the_report_and_strict_needs_them_all(study):
    load(study, claims=HOLDING)
    printed = study.cli("report", "study.yaml", "--strict").stdout
    assert printed.splitlines()[2].startswith(
        "Claim holds: the RMSE of Plain is below that of Wide"
    )
    others = [
        {"measure": "cover", "above": 0.9, "name": "All cover"},
        {"measure": "rmse", "method": "Plain", "at": {"n": 5}, "below": "Twin"},
        {"measure": "rmse", "method": "Plain", "at": {"n": 9}, "below": 0.34},
    ]
    claims = load(study, claims=HOLDING + others).claims
    assert claims.verdict.tolist() == ["holds", "holds", "fails", "undecided", "undecided"]
    assert claims.cells.tolist() == [2, 4, 6, 1, 1]
    assert claims.weakest_cell[2].endswith("method = Wide")
    assert claims.replicates_needed.isna().tolist() == [True] * 4 + [False]
    assert claims.replicates_needed[4] == np.ceil(200 * (2.3263479 / claims.z[4]) ** 2)
    done = study.cli("report", "study.yaml", "--strict", status=1)
    assert "3 of 5 did not" in done.stderr and "Claim fails: All cover. At n = " in done.stdout


def test_no_claim_holds_in_a_partial_run(lab):
    lab.study(CODE, **STUDY, report=[ENTRY | {"claims": HOLDING[:1]}])
    lab.run("--shard", "1/2")
    assert simstudy.load(lab.out).claims.verdict.tolist() == ["undecided"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"best": ["power"]}, 'Use "adjusted_power"'),
        ({"best": ["modelse"]}, "no value of"),
        ({**OWN, "best": ["mad"]}, '"better: lower"'),
        ({"relative_to": {"method": "Plian"}}, 'Did you mean "Plain"'),
        ({"relative_to": {"n": 5}, "measures": ["bias"]}, "is a size"),
        ({"relative_to": {"n": 5}, "average_over": ["n"]}, 'averages over "n"'),
        ({"measures": ["rmse_ratio"]}, 'needs "relative_to"'),
        ({"claims": [{"measure": "bias"}]}, 'needs "above", "below" or "between"'),
        ({"claims": [{"measure": "bias", "under": 0}]}, 'unknown key "under"'),
        ({"claims": [{"measure": "cover", "above": 90}]}, "is a share"),
        ({"claims": [{"measure": "bias", "between": [1, 0]}]}, "lower bound"),
        ({"claims": [{"measure": "bias", "below": "Wid"}]}, 'no method "Wid"'),
        ({"claims": [{"measure": "bias", "at": {"n": 7}, "below": 1}]}, 'no level of "n"'),
        (
            {"claims": [{"measure": "bias", "at": {"n": 5}, "below": 1}], "where": {"n": 9}},
            "covers no cell",
        ),
        ({"claims": [{"measure": "bias", "method": "Wide", "below": "Wide"}]}, "covers no cell"),
    ],
)
def test_bad_use_is_refused_before_any_row(lab, keys, message):
    lab.study(CODE, **STUDY, report=[ENTRY | keys])
    assert message in lab.refused("run", "study.yaml")
    assert not lab.out.exists()


def test_a_wild_row_is_named_once_with_the_command_that_replays_it(lab):
    lab.study(CODE, replicates=60, methods={"W": "study.py:wild"}, report=[ENTRY])
    (notice,) = [
        line for line in lab.cli("run", "study.yaml").stdout.splitlines() if "wild" in line
    ]
    rows = lab.rows().query("n == 9")
    assert (
        "in 2 cells" in notice
        and f"and {rows.x[rows.replicate != 17].std():.3g} without 1 of the 60" in notice
    )
    assert "500" in lab.cli(*shlex.split(notice.partition("worst: simstudy ")[2])).stdout
    assert lab.summary().query("measure == 'bias'").value.min() > 8
    rows[["x"]].to_csv(lab.path / "rows.csv", index=False)
    assert "The worst is 500." in lab.cli("report", "rows.csv", "--estimate", "x").stdout


def test_the_recipe_for_a_package_passes_and_can_fail(lab):
    write_recipes(lab)
    recipe = (lab.path / "test_coverage.py").read_text("utf-8")
    exec(recipe, names := {"__name__": "__main__"})
    names["test_the_interval_covers"](lab.path / "right")
    exec(recipe.replace("ddof=1)", "ddof=1) * 0.8"), names)
    with pytest.raises(AssertionError, match="fails"):
        names["test_the_interval_covers"](lab.path / "wrong")


def test_the_rules_are_roughly_calibrated():
    """`make calibrate` has the full form. These bounds allow for so few studies."""
    best, worse = conclusions.best_rates("normal", "rmse", 60)
    assert best >= 0.85 and worse <= 0.1
    assert conclusions.ratio_coverage("normal", "level", 100) >= 0.88
    assert max(conclusions.claim_rates("normal", "a share of 0.01 below it", 10)) <= 0.1
    assert conclusions.wild_found("normal", 50) >= 0.95
    assert conclusions.false_alarms(0.1, 200, 300) < 0.01
