"""The paper's tables from one finished run, each against pandas on replicates.parquet."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.support.lab import Lab
from tools.calibration.averages import mcse_over_spread

CODE = """
import warnings
def fit(data, shrink, wild):
    if wild and data[1] > 2.5:
        raise ValueError("singular")
    if wild and data[2] > 2.4:
        warnings.warn("slow")
    ok = not (wild and data[0] > 1.8)
    return {"estimate": shrink * data.mean() - 50 * (not ok), "se": data.std(ddof=1) / data.size**0.5, "ok": ok}
def extra(rows):
    return rows.assign(error=rows.estimate - rows["shift"]).sort_values("error")
def mad(cell):
    return (cell.estimate - cell.truth).abs().median()
"""
ENTRY = {"kind": "performance", "estimate": "estimate", "se": "se", "truth": "shift"}
STUDY = {
    "replicates": 120,
    "factors": {"n": [5, 9, 20], "shift": [1], "shrink": [0.9, 1]},
    "methods": {
        "ML": {"use": "study.py:fit", "with": {"wild": True}},
        "Firth": {"use": "study.py:fit", "with": {"wild": False}},
    },
}
OWN = {"measures": ["bias", {"name": "mad", "use": "study.py:mad"}], "converged": "ok"}
KEYS = ["n", "shrink", "method"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("shaping"))
    lab.study(CODE, **STUDY)
    lab.run()
    report = [
        ENTRY | OWN | {"name": "Own"},
        ENTRY | OWN | {"name": "Mean", "average_over": ["shrink"]},
    ]
    lab.config(
        **STUDY,
        derive="study.py:extra",
        labels={"shrink": "λ", "cover": "Coverage rate"},
        report=report,
    )
    assert "Nothing to compute" in lab.run()
    rows = lab.rows().query("status == 'ok'").eval("error = estimate - 1")
    return (
        lab,
        simstudy.load(lab.out),
        rows.assign(cover=rows.error.abs() <= 1.959963984540054 * rows.se),
    )


def values(table):
    return table.to_numpy().ravel().tolist()


def by(rows, keys=KEYS):
    return rows.groupby(keys, sort=False)


def test_three_measures_by_n_and_method_with_per_cent_and_labels(finished):
    _, results, rows = finished
    shape = {
        "measures": ["bias", "empse", "cover"],
        "where": {"shrink": 1},
        "rows": ["n", "method"],
        "columns": ["measure"],
        "percent": ["cover"],
    }
    table = results.table("value", **ENTRY, **shape, labels={"bias": "β̂ − β"})
    assert (list(table), table.index.names) == (
        ["β̂ − β", "Empirical SE", "Coverage rate, %"],
        ["n", "Method"],
    )
    groups = by(rows.query("shrink == 1"), ["n", "method"])
    expected = pd.concat(
        [groups.error.mean(), groups.estimate.std(), 100 * groups.cover.mean()], axis=1
    )
    assert values(table) == pytest.approx(values(expected))
    text = results.table(**ENTRY, **shape, digits=1)
    assert re.fullmatch(r"\d\d\.\d \(\d\.\d\)", text.iloc[1, 2])
    assert text.iloc[0, 2].endswith("†")


def test_a_subset_and_an_average(finished):
    _, results, rows = finished
    table = results.table(
        "value",
        **ENTRY,
        measures="mae",
        where={"n": [5, 20], "method": "Firth"},
        columns=["shrink"],
    )
    assert table.columns.name == "λ"
    assert values(table) == pytest.approx(
        values(by(rows.query("n != 9 and method == 'Firth'")).error.agg(lambda x: x.abs().mean()))
    )
    for over, errors in (("n", lambda x: np.sqrt((x**2).sum()) / 3), ("shrink", np.mean)):
        entry = ENTRY | {"measures": "bias", "average_over": over, "where": {"method": "Firth"}}
        cells = (
            by(rows.query("method == 'Firth'"))
            .error.agg(["mean", "sem"])
            .groupby([k for k in KEYS if k != over])
        )
        assert values(results.table("value", **entry)) == pytest.approx(
            values(cells["mean"].mean())
        )
        assert values(results.table("mcse", **entry)) == pytest.approx(
            values(cells["sem"].agg(errors))
        )


def test_unconverged_warned_and_common_rows(finished):
    _, results, rows = finished
    good = rows.query("ok == 1")
    common = good[good.groupby(["n", "shrink", "replicate"]).ok.transform("size") == 2]
    cases = [
        ({}, rows),
        ({"converged": "ok"}, good),
        ({"converged": "ok", "common": True}, common),
        ({"drop_warned": True}, rows[rows.message.isna()]),
    ]
    assert len({len(kept) for _, kept in cases}) == 4
    for keys, kept in cases:
        expected = kept.groupby(KEYS).error.mean().unstack()[["ML", "Firth"]]
        assert values(results.table("value", **ENTRY, **keys, measures="bias")) == pytest.approx(
            values(expected)
        )


def test_a_derived_output_and_a_users_measure(finished):
    _, results, rows = finished
    assert values(results.table("value", kind="mean", of="error")) == pytest.approx(
        values(by(rows).error.mean())
    )
    mad = by(rows.query("ok == 1")).error.agg(lambda x: x.abs().median())
    assert results.table("value", name="Own", columns=["measure"])["mad"].tolist() == pytest.approx(
        mad.tolist()
    )
    averaged = results.summary.query("entry == 'Mean' and measure == 'mad'")
    assert averaged.value.tolist() == pytest.approx(
        mad.groupby(["n", "method"], sort=False).mean().tolist()
    )
    assert averaged.shrink.isna().all()
    assert (averaged.mcse > 0).all()


def test_report_takes_the_config_as_it_is_now_and_shows_trouble(finished):
    lab, _, rows = finished
    config = json.loads((lab.path / "study.yaml").read_text())
    original = (lab.path / "study.py").read_text()

    def report(entry, status=0):
        lab.write("study.yaml", json.dumps(config | {"report": [entry]}, indent=1))
        return lab.cli("report", "study.yaml", "--out", "now", status=status)

    report(ENTRY | OWN | {"where": {"n": 5, "shrink": 1}})
    page = (lab.path / "now" / "report.md").read_text()
    assert "The methods lost different replicates" in page
    assert "common: true" in page
    counts = pd.read_csv(lab.path / "now" / "tables" / "performance-estimate--replicates.csv")
    own = rows.query("n == 5 and shrink == 1 and method == 'ML'")
    assert counts[["Failed", "Not converged"]].to_numpy().tolist() == [
        [120 - len(own), (own.ok == 0).sum()]
    ]
    assert "`simstudy run`" in report(ENTRY | OWN | {"common": True}, 2).stderr
    assert re.search(
        r"study.yaml:\d+: .*output called \"oj\"", report(ENTRY | {"converged": "oj"}, 2).stderr
    )
    lab.write("study.py", original.replace("abs().median", "abs().max"))
    assert "study.py:mad is new or has changed" in report(ENTRY | OWN, 2).stderr
    lab.write("study.py", original)


@pytest.mark.parametrize(
    ("keys", "heads"),
    [
        ({"truth": 0}, "Type I error"),
        ({"truth": 1, "null_value": 1}, "Type I error"),
        ({"truth": 1, "null_value": 0.5}, "Power"),
        ({"truth": 1}, "Coverage rate"),
    ],
)
def test_power_is_called_what_it_is_and_shown_only_for_a_test(finished, keys, heads):
    _, results, rows = finished
    table = results.table("value", **ENTRY | keys)
    assert table.columns[-1] == heads
    if keys.get("null_value") == 1:
        assert table[heads].tolist() == pytest.approx((1 - by(rows).cover.mean()).tolist())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"wher": {}}, 'Did you mean "where"?'),
        ({"where": {"n": 6}}, 'no level of "n" called "6"'),
        ({"where": {"method": "Frith"}}, 'Did you mean "Firth"?'),
        ({"measures": ["relprec"]}, "It needs: baseline"),
        ({"percent": ["mae"]}, 'no measure "mae"'),
        ({"rows": ["n"], "columns": ["n"]}, "stands twice"),
        ({"average_over": ["n"], "rows": ["n"]}, 'no factor "n"'),
        ({"digits": -1}, "at least 0"),
    ],
)
def test_a_mistake_in_a_key_is_named_alone(finished, keys, cause):
    with pytest.raises(simstudy.InputError) as refusal:
        finished[1].table(**ENTRY | keys)
    assert len(refusal.value.args) == 1
    assert cause in str(refusal.value)


def test_many_outputs_share_a_table_but_keep_their_rows_in_the_summary(lab):
    lab.study(
        "many = lambda data: {f'y{k}': data[0] + k for k in range(30)}",
        methods={"A": "study.py:many"},
    )
    lab.cli("run", "study.yaml")
    assert lab.summary().entry.nunique() == 30
    assert sorted(path.stem for path in lab.out.glob("tables/*.csv")) == [
        "failures",
        "means",
        "steps",
    ]
    assert len(pd.read_csv(lab.out / "tables" / "means.csv")) == 60


def test_mcses_of_averages_and_own_measures_in_brief():
    """With 100 studies the spread itself is known to 7%, so this allows three times that more."""
    ratios = mcse_over_spread(100)
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.25)
