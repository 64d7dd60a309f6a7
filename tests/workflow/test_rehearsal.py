"""What the report would refuse at the end is refused from the first rows."""

import pytest

from simstudy.workflow import rehearsal

CODE = """
import time

def fit(data, replicate):
    label = "A"
    rare = {"late": 1} if replicate > 1000 else {}
    return {"x": data.mean(), "low": -1 - data.var(), "b": {"u": data[0], "v": data[1]}} | rare

def slow(data, replicate):
    time.sleep(0.01)
    return fit(data, replicate)

def picked(data, replicate):
    return {"b": {f"x{replicate // 1000}": data[0]}}

def early(data):
    return {"x": data.mean(), "late": data[0]}

def squared(rows):
    return {"square": rows.x**2}

def needs_two(rows, more):
    return {}
"""
MEAN = {"kind": "mean", "of": "x", "name": "M"}
VECTOR = MEAN | {"of": "b"}
DERIVE = {"derive": "study.py:squared"}
WRONG = {
    "a method as x": (MEAN | {"plot": {"type": "scatter", "x": "A"}}, {}, 'output called "A"'),
    "a type that does not suit": (MEAN | {"plot": {"type": "nested"}}, {}, "two or more factors"),
    "a log axis through 0": (
        MEAN | {"plot": {"x": "shift", "x_log": True}},
        {"factors": {"n": [5], "shift": [0, 1, 2]}},
        '"x_log" needs levels above 0',
    ),
    "an estimand in where": (VECTOR | {"where": {"estimand": "w"}}, {}, 'no estimand "w"'),
    "an estimand in a claim": (
        VECTOR | {"claims": [{"measure": "mean", "at": {"estimand": "w"}, "below": 1}]},
        {},
        'no estimand "w"',
    ),
    "an estimand in a number": (
        VECTOR,
        {"numbers": {"k": {"entry": "M", "measure": "mean", "at": {"estimand": "w"}}}},
        "no value in such a cell",
    ),
    "a derived column": (MEAN | {"of": "sqare"}, DERIVE, 'Did you mean "square"?'),
    "the parameters of derive": (MEAN, {"derive": "study.py:needs_two"}, "must take one argument"),
}
DOUBTFUL = {
    "a rare output": (MEAN | {"of": "late"}, 'output called "late"'),
    "a sign": (MEAN | {"of": "low", "plot": {"log": True}}, "a log scale needs values above 0"),
}


@pytest.mark.parametrize(("entry", "changes", "cause"), WRONG.values(), ids=WRONG)
def test_check_refuses_what_the_report_would(lab, entry, changes, cause):
    lab.study(CODE, methods={"A": "study.py:fit"}, report=[entry], **changes)
    assert cause in lab.refused("check", "study.yaml")


@pytest.mark.parametrize(("entry", "cause"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_what_later_rows_could_mend_is_only_a_warning(lab, entry, cause):
    lab.study(CODE, methods={"A": "study.py:fit"}, report=[entry])
    said = lab.cli("check", "study.yaml").stderr
    assert "Unless later rows differ" in said and cause in said


@pytest.mark.parametrize(
    ("functions", "of", "cell"),
    [
        (["picked"], "b", {"at": {"estimand": "x1"}}),
        (["fit", "early"], "late", {"method": "fit"}),
    ],
    ids=["a computed name", "rare in one method"],
)
def test_a_number_that_only_later_rows_give_is_not_refused(lab, functions, of, cell):
    lab.study(
        CODE,
        replicates=1010,
        methods={name: f"study.py:{name}" for name in functions},
        report=[MEAN | {"of": of}],
        numbers={"k": {"entry": "M", "measure": "mean"} | cell},
    )
    assert "Unless later rows differ" in lab.cli("check", "study.yaml").stderr


def test_a_sound_report_passes_in_silence(lab):
    entries = [MEAN | {"of": "square", "plot": {"log": True}}, VECTOR | {"name": "V"}]
    lab.study(CODE, methods={"A": "study.py:fit"}, report=entries, **DERIVE)
    assert "report" not in lab.cli("check", "study.yaml").stderr


def test_a_long_run_is_refused_at_its_start(lab, monkeypatch):
    monkeypatch.setattr(rehearsal, "_SHORT_RUN", 0)
    entry, _, cause = WRONG["a type that does not suit"]
    lab.study(CODE, methods={"A": "study.py:slow"}, report=[entry], replicates=3000)
    assert cause in lab.refused("run", "study.yaml", "--workers", 1)
    assert not (lab.out / "replicates.parquet").exists()
