"""`expected.file`: a table typed as a paper prints it."""

import pytest

import simstudy
from tests.support.lab import Lab

CODE = """
def fit(data):
    return {"b": data.mean(), "se": 1 / len(data) ** 0.5, "v": {"x1": data[0], "x2": data[1]}}
"""
ENTRY = {"kind": "performance", "estimate": "b", "se": "se", "truth": 0}
EXPECTED = {"replicates": 30, "file": "paper.csv"}
STUDY = {
    "methods": {"A": "study.py:fit", "B": "study.py:fit"},
    "labels": {"A": "Plain", "n": "Size", "x1": "β₁"},
}
VALUES = {
    ("bias", 5, "A"): -0.012,
    ("bias", 5, "B"): 0.02,
    ("bias", 9, "B"): 0.001,
    ("cover", 5, "A"): 0.95,
    ("cover", 9, "B"): 0.941,
}
BY_METHOD = "measure,n,scale,A,B\nbias,5,100,−1.2,2.0\n,9,,,0.1\ncover,5,100,95.0,\n,9,100,–,94.1\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("published"))
    lab.study(CODE, **STUDY, report=[ENTRY | {"expected": EXPECTED}])
    lab.write("paper.csv", BY_METHOD)
    lab.run()
    return lab


def read(lab, table):
    lab.write("paper.csv", table)
    return simstudy.load(lab.path / "study.yaml", out=lab.out)


def expected(results):
    rows = results.summary.dropna(subset="expected")
    return {(row.measure, row.n, row.method): row.expected for row in rows.itertuples()}


@pytest.mark.parametrize(
    "table",
    [
        BY_METHOD,
        "Size,METHOD,Bias,Coverage\n5,plain,-0.012 (0.08),95.0%\n,b,.020 (0.08)†,\n9,B,0.001 (0.06),94.1% (1.2)\n",
        "n;method;bias;cover (%)\n5,0;A;-0,012;95,0\n5;B;0,020;NA\n9;B;0,001;94,1\n",
        "measure,method,n,value\nbias,A,5,-0.012\n,B,5,0.020\n,,9,0.001\ncover,A,5,0.950\n,B,9,0.941\n",
    ],
)
def test_each_layout_gives_the_same_values_and_digits(study, table):
    results = read(study, table)
    assert expected(results) == VALUES
    assert {"0.020", "0.950"} <= set(results.table().to_numpy().ravel())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("n,method,bias\n5,A,0.1\n5,C,0.1\n", ':3: there is no method "C"'),
        ("n,method,bias\n5,A,0.1\n7,A,0.1\n", ':3: there is no level of n "7"'),
        ("n,method,bais\n5,A,0.1\n", ':1: there is no factor, method or measure "bais"'),
        ("n,A,B\n5,0.1,0.2\n", ':1: add a column "measure"'),
        ("n,method,cover\n5,A,95.0\n", ":2: .* is no share"),
        ("n,method,bias\n5,A,0.1\n9,,0.1\n", ":3: .* is empty"),
        ("method,bias\nA,0.1\nA,0.2\n", ":3: .* same cell as line 2"),
        ("n,method,bias\n5,A,0.1\n9,A,<0.1\n", ":3: .* is not a number"),
        ('n,method,bias\n5,A,"1,234"\n', ":2: .* unclear comma"),
        ("method,bias,mse\nA,0.1 (0.1),0.2\nB,0.1 (0.1)\n", ":3: this row has 2 fields"),
        ("n,scale,bias\n5,50,1\n", ":2: .* no power of ten"),
    ],
)
def test_a_fault_is_refused_with_its_line(study, table, message):
    with pytest.raises(simstudy.InputError, match=f"paper.csv{message}"):
        read(study, table)


def test_stored_results_need_no_file_and_listed_values_win(lab):
    own = {"values": [{"at": {"n": 5}, "method": "B", "bias": 0.03}]}
    lab.study(CODE, **STUDY, report=[ENTRY | {"expected": EXPECTED | own}])
    lab.write("paper.csv", BY_METHOD)
    lab.run()
    (lab.path / "paper.csv").unlink()
    results = simstudy.load(lab.out)
    assert expected(results) == VALUES | {("bias", 5, "B"): 0.03}
    assert "0.950" in results.table().to_numpy()


def test_an_unknown_estimand_is_refused_with_its_line(lab):
    lab.study(CODE, **STUDY, report=[{"kind": "mean", "of": "v", "expected": EXPECTED}])
    lab.write("paper.csv", "estimand,A,B\nβ₁,0.0,0.1\nx3,0.0,0.1\n")
    assert 'paper.csv:3: "v" has no estimand "x3"' in lab.run(status=2)
