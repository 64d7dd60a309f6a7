"""A table as a paper prints it: its layout, its digits, and a published one to judge it by."""

import io
import re

import docx
import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.config.arithmetic import arithmetic_in
from simstudy.core.digits import rounded
from tests.support.lab import Lab

CODE = """
def draw(rng, n, a, b):
    return rng.normal(a * b, 1, min(n, 30))

def fit(data, a, wide=False):
    error = float("nan") if wide else data[0] - data.mean()
    sides = {"left": data[0] > 0, "right": data[0] < -1}
    return {"x": data.mean(), "se": 0.2, "big": data.mean() > 0, "miss": sides, "own": a, "error": error}
"""
STUDY = {
    "replicates": 40,
    "data": "study.py:draw",
    "factors": {"n": [25, 2500]},
    "conditions": [
        {"effect": effect, "a": a, "b": b}
        for effect, a, b in [("Null", 0, 1), ("Null", 0, 2), ("Real", -1, 2), ("Real", 2, 2)]
    ],
    "methods": {"A": "study.py:fit", "B": {"use": "study.py:fit", "with": {"wide": True}}},
    "labels": {"n": "Sample size", "x": "Mean effect"},
}
SIDES = {
    "name": "Sides",
    "kind": "mean",
    "of": "miss",
    "average_over": ["a", "b"],
    "rows": ["effect", "method"],
    "columns": ["n", "estimand"],
}
BIAS = {"kind": "performance", "estimate": "x", "se": "se", "truth": "a * b"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("paper"))
    lab.study(CODE, **STUDY, report=[SIDES])
    lab.run()
    return lab


def load(lab, *entries, file=""):
    lab.write("paper.csv", file)
    lab.config(**STUDY, report=[*entries, SIDES | {"name": "Keeps the factor"}])
    return simstudy.load(lab.path / "study.yaml", out=lab.out)


def report(lab, *entries, file="", flags=()):
    load(lab, *entries, file=file)
    return lab.cli("report", "study.yaml", *flags).stdout


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a * b", 6),
        ("1 / lambda", 0.25),
        ("-a ** 2 + (b − 1e0)", -2),
        ("true.b - v[x 1]", 1),
        ("1/4", 0.25),
    ],
)
def test_arithmetic(text, value):
    names = {"a": 2, "b": 3, "lambda": 4, "true.b": 6, "v[x 1]": 5}
    assert arithmetic_in(text).value(names) == value


@pytest.mark.parametrize(
    "text", ["a", "f(a)", "a ^ 2", "a if b else 1", "'a' * 2", "a % 2", "1+" * 200 + "1"]
)
def test_only_arithmetic_is_parsed(text):
    assert arithmetic_in(text) is None


@pytest.mark.parametrize("truth", ["a * b", "own * b"])
def test_a_truth_is_computed_from_factors_or_outputs(study, truth):
    rows = study.rows()
    errors = (rows.x - rows.a * rows.b).groupby([rows.a, rows.b, rows.n, rows.method]).mean()
    bias = load(study, BIAS | {"truth": truth}).summary.query("measure == 'bias'")
    np.testing.assert_allclose(bias.sort_values(["a", "b", "n", "method"]).value, errors)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"truth": "a * c"}, 'output called "c"'),
        ({"truth": "a ^ 2"}, "Arithmetic has only"),
        ({"truth": "1 / a"}, "not a finite number where a = 0"),
        ({"scale": {"bias": 3}}, "power of ten"),
        ({"digits": {"bais": 3}}, 'no measure "bais"'),
        ({"hide": ["se"]}, "'mcse' or 'expected'"),
        ({"se": None, "df": 5}, 'needs "se"'),
    ],
)
def test_bad_keys_are_refused(study, keys, message):
    with pytest.raises(simstudy.InputError, match=message):
        load(study, BIAS | keys).summary  # noqa: B018


def test_several_outputs_each_have_their_scale_and_digits(study):
    keys = {"kind": "mean", "of": ["big", "x"], "where": {"n": 25, "a": -1, "method": "A"}}
    shaping = {"percent": ["big"], "scale": {"x": 10}, "digits": {"big": 0, "x": 2}, "hide": "mcse"}
    table = load(study).table(**keys, **shaping)
    mean = study.rows().query("n == 25 and a == -1 and method == 'A'").x.mean()
    assert table.to_dict("records") == [{"big, %": "0", "Mean effect × 10": f"{10 * mean:.2f}"}]
    summary = load(study, {"kind": "mean", "of": ["big", "miss"], "name": "Both"}).summary
    both = summary.query("entry == 'Both'")
    assert set(zip(both.of, both.output, both.estimand, strict=True)) == {
        ("big", "big", ""),
        ("miss", "miss", "left"),
        ("miss", "miss", "right"),
    }


def test_an_output_that_a_method_never_has_is_no_trouble(study):
    table = load(study).table(
        kind="mean", of=["x", "error"], rows=["method"], where={"n": 25, "a": 2}
    )
    assert table.loc["B", "error"] == ""
    assert "†" not in table.to_string()


@pytest.mark.parametrize("half", [21 / 4000, np.nextafter(0.00525, 0), np.nextafter(0.00525, 1)])
def test_a_half_is_rounded_one_way(half):
    assert (rounded(half, 4), rounded(-half, 4)) == ("0.0053", "-0.0053")


def test_every_format_has_the_caption_the_headings_and_a_true_minus(study):
    layout = {
        "rows": ["a", "b", "method"],
        "columns": ["n", "measure"],
        "measures": ["bias", "cover"],
    }
    entry = (
        BIAS | layout | {"name": "T", "caption": "Of <b>", "hide": ["mcse"], "scale": {"bias": 100}}
    )
    printed = report(study, entry, flags=["--docx"])
    assert "The largest Monte Carlo standard error is" in printed
    assert "Each averages 2 values from 40 replicates" in " ".join(printed.split())
    tex = (study.out / "tables" / "t.tex").read_text("utf-8")
    assert tex.count(r"\begin{table}") == 1
    assert r"\multicolumn{4}{c}{Sample size}" in tex and r"\caption{Of \textless{}b" in tex
    page = (study.out / "report.html").read_text("utf-8")
    assert "<td>−" in page and "<td>-" not in page and "Bias × 100" in page
    assert "Sample size: 25, 2500" in page and "its true value is a * b" in page
    table = docx.Document(study.out / "report.docx").tables[0]
    assert [row.cells[4].text for row in table.rows[:3]] == ["Sample size", "25", "Bias × 100"]
    values = pd.read_csv(study.out / "tables" / "t.csv")["Sample size = 25: Bias × 100"]
    assert values.min() < 0


@pytest.mark.parametrize(
    ("columns", "turned"), [(["n", "measure"], False), (["n", "method", "measure"], True)]
)
def test_a_wide_table_is_turned_before_it_is_cut(study, columns, turned):
    report(
        study,
        BIAS | {"name": "W", "columns": columns, "measures": ["bias", "cover"], "digits": 2},
        flags=["--docx"],
    )
    tex = (study.out / "tables" / "w.tex").read_text("utf-8")
    assert (tex.count(r"\begin{table}"), "rotatebox" in tex) == (1, turned)
    tables = docx.Document(study.out / "report.docx").tables
    assert len(tables[0].columns) == (11 if turned else 8)


BODY = "Null,A,0.11,0.12,0.13,0.14\n,B,0.21,0.22,0.23,0.24\nReal,A,0.31,0.32,0.33,0.34\n"
NAMES = "effect,method,left,right,left,right\n"


@pytest.mark.parametrize(
    "file",
    [
        ',,25,,"2,500",\n' + NAMES + BODY,
        "Table 3\n\n,,Sample size,,,\n,,25,25,2500,2500\n" + NAMES + BODY,
        "Effect,Method,n = 25,,n = 2500,\n,,left,right,left,right\n" + BODY,
        (",n,25,,2 500,\n" + NAMES + BODY).replace(",", ";").replace(".", ","),
    ],
)
def test_a_file_in_the_tables_own_layout(study, file):
    found = load(study, SIDES | {"expected": {"file": "paper.csv"}}, file=file).summary
    found = found.dropna(subset="expected").sort_values(["effect", "method", "n", "estimand"])
    assert found.expected.tolist() == [float(text) for text in re.findall(r"0\.\d\d", BODY)]


def test_partial_skips_and_lists_what_the_study_lacks(study):
    file = "effect,method,25,500\nNull,A,50,1\n,Z,2,3\nReal,A,50,4\n"
    entry = SIDES | {"of": "big", "columns": ["n"], "percent": ["mean"]}
    with pytest.raises(simstudy.InputError, match=r'paper.csv:1: there is no level of n "500"'):
        load(study, entry | {"expected": {"file": "paper.csv"}}, file=file)
    entry["expected"] = {"file": "paper.csv", "partial": True, "replicates": 40}
    assert "for n = 500, method = Z in paper.csv were skipped" in report(study, entry, file=file)
    assert study.summary().expected.dropna().tolist() == [0.5, 0.5]


def test_partial_skips_no_misspelt_measure(study):
    entry = BIAS | {
        "measures": ["bias", "relerror"],
        "expected": {"file": "paper.csv", "partial": True},
    }
    file = "measure,A\nError of the SE,5% (–)\nCoverage,0.9\n"
    assert set(load(study, entry, file=file).summary.expected.dropna()) == {5}
    with pytest.raises(simstudy.InputError, match='no measure "Bais"'):
        load(study, entry, file="measure,A\nBais,0.1\n")


def test_the_verdict_says_where_and_how_close(study):
    value = {"at": {"n": 25, "a": 2}, "method": "B", "bias": "0.50"}
    entry = BIAS | {"name": "T", "columns": ["n", "measure"], "expected": {"values": [value]}}
    printed = report(study, entry)
    row = study.summary().dropna(subset="expected").iloc[0]
    assert row.expected_z == pytest.approx((row.value - 0.5) / row.mcse)
    assert re.search(
        rf"T, at .*a = 2.*method = B: Bias is .*expected 0.50 \(z = {row.expected_z:.1f}\)", printed
    )
    headings = (text := (study.out / "tables" / "t.csv").read_text()).splitlines()[0].split(",")
    assert len(set(headings)) == len(headings)
    assert pd.read_csv(io.StringIO(text))["Sample size = 25: Bias trouble"].count() == 1
    entry["expected"] = {"replicates": 999, "values": [value | {"bias": "0.00"}]}
    assert re.search(r"inconclusive.*the largest \|z\| is \d", report(study, entry))


SEARCH = """
def draw(rng, n, d, sd):
    return rng.normal(d * n**0.5 / sd)

def test(data, critical):
    return {"rejected": data > critical}
"""


def test_a_search_is_laid_out_and_judged_like_any_table(lab):
    criticals = {"Strict": 1.96, "Loose": 1.645}
    sizes = {
        label: [int(np.ceil(((z + 0.8416) * sd / d) ** 2)) for d in (0.3, 0.5) for sd in (1, 2)]
        for label, z in criticals.items()
    }
    rows = [",".join(map(str, [label, *own])) for label, own in sizes.items()]
    lab.write("sizes.csv", "\n".join([",0.3,,0.5,", "method,1,2,1,2", *rows]))
    solve = {"for": "n", "between": [5, 1000], "of": "rejected", "target": 0.8}
    entry = {
        "kind": "solution",
        "rows": ["method"],
        "columns": ["d", "sd"],
        "measures": ["smallest"],
    }
    keys = {
        "replicates": 800,
        "data": "study.py:draw",
        "factors": {"d": [0.3, 0.5], "sd": [1, 2]},
        "methods": {
            label: {"use": "study.py:test", "with": {"critical": z}}
            for label, z in criticals.items()
        },
    }
    lab.study(SEARCH, **keys, solve=solve, report=[entry | {"expected": {"file": "sizes.csv"}}])
    assert "rejects none of 8 expected values" in lab.cli("run", "study.yaml", "--strict").stdout
    results = simstudy.load(lab.out)
    assert results.table(hide=["expected"]).shape == (2, 4)
    assert "4 conditions" in (page := (lab.out / "report.md").read_text("utf-8"))
    assert "replicates by condition" not in page
    lab.write("sizes.csv", "d,sd,method,solution\n0.3,1,Strict,40\n")
    lab.config(**keys, solve=solve | {"expected": {"file": "sizes.csv"}})
    assert "Verdict: disagrees" in lab.cli("report", "study.yaml").stdout


def test_derive_gets_its_arguments_and_a_misspelt_factor_is_still_refused(lab):
    code = "def more(rows, by):\n    return {'y': rows.x * by}"
    lab.study(code, derive={"use": "study.py:more", "with": {"by": 3}})
    lab.run()
    rows = simstudy.load(lab.out).replicates
    assert rows.y.equals(3 * rows.x)
    lab.config(derive={"use": "study.py:more", "with": {"by": 4}})
    assert "has changed" in lab.refused("report", "study.yaml")
    lab.config(
        factors={"n": [5], "shfit": [0, 1]}, report=[{"kind": "mean", "of": "x", "rows": ["shfit"]}]
    )
    assert 'Did you mean "shift"' in lab.refused("run", "study.yaml")


def test_an_outputs_scale_is_not_for_a_measure_without_a_unit(study):
    keys = {
        "kind": "paired",
        "of": ["x", "big"],
        "baseline": "A",
        "better": "lower",
        "measures": ["win_rate"],
    }
    assert set(load(study).table("value", **keys, scale={"x": 1000}).to_numpy().ravel()) == {0.5}


def test_a_short_row_of_headings_counts_and_a_name_is_no_scale(lab):
    code = "fit = lambda data: {'x10': data[0], 'y': data[1]}"
    entry = {
        "kind": "mean",
        "of": ["x10", "y"],
        "columns": ["n", "output"],
        "expected": {"file": "paper.csv"},
    }
    lab.study(code, methods={"A": "study.py:fit"}, report=[entry])
    lab.write("paper.csv", ",9\nmethod,x10,y (×10)\nA,0.1,2\n")
    found = simstudy.run(lab.path / "study.yaml", out=lab.out, report=False).summary.dropna(
        subset="expected"
    )
    assert found[["n", "expected"]].to_numpy().tolist() == [[9, 0.1], [9, 0.2]]


def test_an_average_of_shares_that_are_all_1_is_not_certain(study):
    entry = BIAS | {"se": "own", "measures": ["cover"], "average_over": ["n"], "where": {"a": 2}}
    results = load(study, entry | {"expected": {"values": [{"at": {"a": 2}, "cover": 0.95}]}})
    assert set(results.summary.query("measure == 'cover'").value) == {1}
    assert results.verdict == "agrees"
