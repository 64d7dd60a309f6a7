"""A study is a graph of steps, in which no call is made twice within a replicate."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest

import simstudy
from tests.support.lab import assert_same

CODE = """
import os, time
def log(*words):
    with open("calls.log", "a") as file:
        file.write(" ".join(map(str, words)) + "\\n")
def draw(rng, n, replicate):
    log("draw", n, replicate)
    return rng.normal(size=n)
def mask(data, rng, share, replicate):
    log("mask", data.size, share, replicate)
    data[1:][rng.random(data.size - 1) < share] = np.nan
    return data
def zeros(masked, replicate):
    log("zeros", masked.size, replicate)
    return np.nan_to_num(masked)
def random(masked, rng, replicate):
    log("random", masked.size, replicate)
    return np.where(np.isnan(masked), rng.normal(size=masked.size), masked)
def average(imputed, replicate):
    log("average", imputed.size, replicate)
    imputed += 1
    return {"x": imputed.mean() - 1}
def largest(imputed, replicate):
    log("largest", imputed.size, replicate)
    return {"x": imputed.max()}
def full(data, replicate):
    log("full", data.size, replicate)
    return {"x": data.mean()}
"""
IMPUTED = {"Zeros": "study.py:zeros", "Random": "study.py:random"}
PIPELINE = {
    "factors": {"n": [5, 9], "share": [0.2, 0.5]},
    "data": "study.py:draw",
    "stages": {"masked": "study.py:mask", "imputed": IMPUTED},
    "methods": {name: f"study.py:{name}" for name in ("average", "largest", "full")},
}


def pipeline(lab, code="", **changes):
    lab.study(CODE + code, **(PIPELINE | changes))


def with_imputers(**imputers):
    return {"stages": {"masked": "study.py:mask", "imputed": IMPUTED | imputers}}


def calls(lab):
    lines = (lab.path / "calls.log").read_text().splitlines()
    (lab.path / "calls.log").unlink()
    return Counter(line.split()[0] for line in lines)


@pytest.fixture
def unaudited(monkeypatch, no_audit):
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit._of_new", lambda *_, **__: None)


@pytest.mark.parametrize("workers", [1, 2])
def test_each_distinct_call_is_made_once(lab, unaudited, workers):
    pipeline(lab)
    lab.run("--workers", workers)
    once = {"draw": 60, "full": 60, "mask": 120, "zeros": 120, "random": 120}
    assert calls(lab) == once | {"average": 240, "largest": 240}
    rows = lab.rows()
    assert len(rows) == 720 and list(rows)[:4] == ["n", "share", "imputed", "method"]
    assert set(rows.query("method == 'full'").groupby(["n", "replicate"]).x.nunique()) == {1}


def test_a_slow_replicate_is_stored_as_it_goes_and_still_repeats_no_call(lab, unaudited):
    slow = "def slow(imputed):\n    time.sleep(0.35)\n    return {'x': imputed[0]}"
    pipeline(
        lab,
        slow,
        methods={"slow": "study.py:slow"},
        replicates=2,
        factors={"n": [5], "share": [0.2, 0.5]},
    )
    lab.run("--workers", 2)
    assert calls(lab) == {"draw": 2, "mask": 4, "zeros": 4, "random": 4}


def test_every_worker_is_used_for_one_replicate_of_many_conditions(lab, unaudited):
    code = "def pid(imputed):\n    time.sleep(0.2)\n    return {'x': os.getpid()}"
    pipeline(
        lab,
        code,
        methods={"pid": "study.py:pid"},
        replicates=1,
        factors={"n": [5], "share": [0.2, 0.5]},
    )
    lab.run("--workers", 2)
    assert lab.rows().x.nunique() == 2


def test_an_edit_to_one_alternative_makes_only_its_rows_stale(lab, unaudited):
    pipeline(lab)
    lab.run()
    calls(lab)
    lab.study(CODE.replace("nan_to_num(masked)", "nan_to_num(masked) + 1"), **PIPELINE)
    assert "Computing 240: 240 stale because study.py:zeros changed" in lab.run()
    assert calls(lab) == {"draw": 60, "mask": 120, "zeros": 120, "average": 120, "largest": 120}
    assert_same(lab.rows(), lab.computed())


def test_adding_stages_changes_no_other_row_and_kwargs_get_no_stage(lab):
    code = "def anything(data, **given):\n    return {'x': data[0] + len(given)}"
    methods = {"anything": "study.py:anything"}
    pipeline(lab, code, stages={}, methods=methods)
    lab.run()
    before = lab.rows()
    pipeline(lab, code, methods=methods | {"largest": "study.py:largest"})
    assert "Reusing 240 rows" in lab.run()
    after = lab.rows().query("method == 'anything' and imputed == 'Zeros'")
    assert_same(after.drop(columns="imputed"), before)


def test_labels_are_levels_in_conditions_exclude_when_and_replay(lab):
    methods = PIPELINE["methods"] | {"full": {"use": "study.py:full", "when": {"imputed": "Zeros"}}}
    listed = [{"share": 0.2, "imputed": "Zeros"}, {"share": 0.5, "imputed": "Random"}]
    changes = {"factors": {"n": [5, 9]}, "conditions": listed, "methods": methods}
    pipeline(lab, exclude=[{"n": 5, "imputed": "Random"}], **changes)
    lab.run()
    rows = lab.rows()
    assert len(rows) == 30 * (2 * 3 + 2)
    at = {"n": 9, "imputed": "Random"}
    one = simstudy.replay(lab.path / "study.yaml", method="largest", replicate=4, at=at)
    stored = rows.query("method == 'largest' and replicate == 4 and imputed == 'Random'")
    assert one.outputs["x"] == stored.x.item() == one.stages["imputed"].max()
    assert pd.isna(one.stages["masked"]).any() and not pd.isna(one.data).any()


BROKEN = {
    "error": ("1 / 0", "ZeroDivisionError"),
    "crash": ("os._exit(3)", "ended the process with status 3"),
    "timeout": ("time.sleep(30)", "took more than the timeout of 0.2 s"),
}


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("status", BROKEN)
def test_a_failing_stage_fails_only_the_rows_that_need_it(lab, status, batch):
    deed, message = BROKEN[status]
    code = f"""
def fragile(masked, replicate):
    if np.any(replicate == 3):
        {deed}
    return np.nan_to_num(masked)
def many(imputed):
    return {{"x": imputed.max(axis=1)}}
"""
    fragile = {"use": "study.py:fragile", "timeout": 0.2, "batch": batch}
    methods = PIPELINE["methods"] | {"many": {"use": "study.py:many", "batch": True}}
    design = {"factors": {"n": [5], "share": [0.5]}, "replicates": 6, "methods": methods}
    pipeline(lab, code, **design, **with_imputers(Fragile=fragile))
    lab.run()
    rows = lab.rows()
    failed = rows[rows.status != "ok"]
    assert set(failed.method) == {"average", "largest", "many"} and len(failed) == 3
    assert {*failed.status, *failed.imputed, *failed.replicate} == {status, "Fragile", 3}
    assert failed.message.str.startswith(f'in the stage "imputed" (Fragile): {message}').all()
    good = rows.query("replicate != 3").pivot(
        index=["method", "replicate"], columns="imputed", values="x"
    )
    assert good.Fragile.equals(good.Zeros)


def test_raising_a_stages_timeout_retries_its_rows_alone(lab):
    code = "def slow(masked, replicate):\n    time.sleep(0.4 * (replicate == 2))\n    return masked[:1]"
    design = {"factors": {"n": [5], "share": [0.5]}, "replicates": 3, "timeout": 60}
    said = []
    for limit in (0.1, 0.1, 5):
        pipeline(
            lab, code, **design, **with_imputers(Slow={"use": "study.py:slow", "timeout": limit})
        )
        said.append(lab.run())
    assert "Nothing to compute" in said[1]
    assert "Computing 2: 2 that timed out under a lower limit" in said[2]


@pytest.mark.parametrize("key", ["data", "setup"])
def test_a_step_whose_failure_stops_the_run_may_have_a_timeout(lab, key):
    lab.study(
        "import time\nhang = lambda **_: time.sleep(30)",
        **{key: {"use": "study.py:hang", "timeout": 0.2}},
    )
    assert f"the {key} function took more than the timeout of 0.2 s" in lab.run(status=1)


SETUPS = """
def design(rng, n):
    return rng.normal(size=n)
def truths(design, rng):
    return {"mu": design.mean() + rng.normal()}
def spread():
    return 2.0
def around(rng, truths, design):
    return truths["mu"] + rng.normal(size=design.size)
"""


def test_set_ups_take_each_other_and_truth_looks_in_all(lab):
    setup = {name: f"study.py:{name}" for name in ("truths", "spread", "design")}
    entries = [
        {
            "kind": "performance",
            "estimate": "x",
            "truth": truth,
            "name": truth,
            "measures": ["bias"],
        }
        for truth in ("mu", "mu + spread")
    ]
    lab.study(SETUPS, setup=setup, data="study.py:around", replicates=400, report=entries)
    lab.cli("run", "study.yaml")
    bias = lab.summary().groupby("entry").value.mean()
    assert abs(bias["mu"]) < 0.1 and bias["mu + spread"] == pytest.approx(bias["mu"] - 2)
    rows = lab.rows()
    lab.config(setup=dict(sorted(setup.items())), data="study.py:around", replicates=400)
    assert "Nothing to compute" in lab.run()
    for shard in ("1/2", "2/2"):
        lab.run("--out", "parts", "--shard", shard)
    assert "Nothing to compute" in lab.run("--out", "parts")
    assert_same(lab.rows("parts"), rows)


MISTAKES = {
    "a cycle": (
        {
            "stages": {"a": "study.py:from_b", "b": "study.py:from_a"},
            "methods": {"M": "study.py:from_a"},
        },
        '"a" takes "b", which takes "a"',
    ),
    "an unused stage": ({"stages": {"a": "study.py:mean"}}, 'no step takes the stage "a"'),
    "a factor's name": ({"stages": {"n": "study.py:mean"}}, '"n" is also a factor'),
    "a supplied name": ({"stages": {"data": "study.py:mean"}}, '"data" is an argument that'),
    "no parameter's name": ({"stages": {"my stage": "study.py:mean"}}, "is no name that a"),
    "a misspelt key": (
        {"stages": {"a": {"use": "study.py:mean", "wiht": {}}}},
        'Did you mean "with"',
    ),
    "arguments beside the alternatives": (
        {"stages": {"a": {"One": "study.py:mean", "with": {"k": 1}}}},
        '"with" must stand beside a "use"',
    ),
    "a claim against an alternative": (
        {
            "stages": {"a": {"One": "study.py:mean", "Two": "study.py:mean"}},
            "methods": {"M": "study.py:from_a"},
            "report": [
                {"kind": "mean", "of": "x", "claims": [{"measure": "mean", "below": "Two"}]}
            ],
        },
        '`relative_to: {a: Two}`, and claim that "mean_ratio" is below 1',
    ),
    "no alternative": ({"stages": {"a": {}}}, '"a" is empty'),
    "a list": ({"stages": {"a": ["study.py:mean"]}}, '"a" must be a mapping'),
    "an unknown label": (
        {"stages": {"a": {"One": "study.py:mean"}}, "conditions": [{"a": "one"}]},
        'Did you mean "One"',
    ),
    "data that take a stage": (
        {"stages": {"a": "study.py:mean"}, "data": "study.py:from_a"},
        'cannot take the stage "a"',
    ),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_in_the_graph_is_an_error_with_its_line(lab, case):
    changes, message = MISTAKES[case]
    lab.study("from_a = lambda a: a\nfrom_b = lambda b: b", **changes)
    assert any(
        message in line and line.startswith("error: study.yaml:")
        for line in lab.refused("run", "study.yaml").splitlines()
    )


def test_check_and_the_report_name_each_step(lab):
    pipeline(lab)
    shown = " ".join(lab.cli("check", "study.yaml").stdout.split())
    assert "study.py:mask share, data" in shown and "stage imputed (Random)" in shown
    lab.cli("run", "study.yaml")
    page = (lab.out / "report.md").read_text()
    assert "Stage imputed = Random: " in page and "| stage imputed (Zeros) |" in page


def test_a_batched_stage_that_mixes_its_replicates_is_stopped(lab):
    centred = {"use": "study.py:centred", "batch": True}
    code = "centred = lambda masked: np.nan_to_num(masked - np.nanmean(masked))"
    pipeline(lab, code, replicates=200, **with_imputers(Centred=centred))
    assert 'the stage "imputed" (Centred), study.py:centred, gives other' in lab.run(status=2)


def test_a_stage_with_state_is_named(lab):
    code = "seen = []\ndef counting(masked):\n    seen.append(1)\n    return np.array([len(seen)])"
    pipeline(lab, code, **with_imputers(Counting="study.py:counting"))
    assert 'or the stage "imputed" (Counting)' in lab.run(status=2)


def test_a_result_that_two_scores_share_is_each_ones_own(lab):
    code = """
    listed = lambda data: list(data)
    lazy = lambda data: (value for value in data)
    def last(result, cut):
        values = result if isinstance(result, list) else list(result)
        return {"x": values.pop() + 0 * cut}
    """
    methods = {"A": "study.py:listed", "B": "study.py:lazy"}
    lab.study(code, methods=methods, score="study.py:last", factors={"n": [5], "cut": [1, 2]})
    lab.run()
    assert set(lab.rows().groupby("replicate").x.nunique(dropna=False)) == {1}


def test_keep_and_verify_work_in_a_fresh_clone(lab):
    pipeline(
        lab,
        report=[
            {
                "kind": "mean",
                "of": "x",
                "average_over": ["imputed"],
                "best": ["mean"],
                "better": "lower",
            }
        ],
    )
    lab.cli("run", "study.yaml")
    shutil.rmtree(lab.out / ".cache")
    assert " 0 different" in lab.cli("verify", "study.yaml").stderr
    # The edit moves every row, so that no random sample can miss it.
    shifted = "def shifted(masked):\n    return np.nan_to_num(masked) + 1"
    pipeline(lab, shifted, **with_imputers(Zeros={"use": "study.py:shifted"}))
    assert "Reusing 480 rows. Computing 240" in lab.run("--keep")
    assert_same(lab.rows(), lab.computed())
    assert json.loads((lab.out / "run.json").read_text())["step_seconds"]


BATCHED = """
import os, time
def many(slow):
    return {"x": slow[:, 0]}
"""


def before_a_batch(lab, code, **stage):
    stages = {"slow": {"use": "study.py:slow"} | stage}
    methods = {"many": {"use": "study.py:many", "batch": True}}
    lab.study(BATCHED + code, stages=stages, methods=methods, factors={"n": [5]}, replicates=100)


def test_a_stage_that_hangs_before_a_batch_costs_each_timeout_once(lab, unaudited):
    code = """
def slow(data, replicate):
    if replicate % 20 == 0:
        print("hung", file=open("calls.log", "a"), flush=True)
        time.sleep(30)
    return data
"""
    before_a_batch(lab, code, timeout=0.1)
    lab.run()
    rows = lab.rows()
    assert calls(lab) == {"hung": 5} and rows.status.value_counts().to_dict() == {
        "ok": 95,
        "timeout": 5,
    }
    assert simstudy.replay(lab.path / "study.yaml", method="many", replicate=3).outputs == {
        "x": rows.x[2]
    }


@pytest.mark.parametrize("deed", ["os._exit(1)", "raise MemoryError"])
def test_a_stage_that_wears_its_process_out_fails_no_row_of_a_batch(lab, unaudited, deed):
    before_a_batch(
        lab,
        f"made = []\ndef slow(data):\n    made.append(1)\n    if len(made) > 60:\n        {deed}\n    return data",
    )
    lab.run()
    assert lab.rows().status.tolist() == ["ok"] * 100


def test_batched_and_other_methods_share_a_stage_in_a_single_block(lab, unaudited):
    many = {"many": {"use": "study.py:many", "batch": True}}
    code = "many = lambda imputed: {'x': imputed[:, 0]}"
    pipeline(
        lab,
        code,
        replicates=100,
        factors={"n": [5], "share": [0.5]},
        methods=PIPELINE["methods"] | many,
    )
    lab.run("--workers", 2)
    assert calls(lab)["zeros"] == 100


def test_a_coupled_method_does_not_get_its_batched_stage_accused(lab):
    code = "less = lambda data: data - 1\ncentred = lambda less: {'x': less[:, 0] - less.mean()}"
    stages = {"less": {"use": "study.py:less", "batch": True}}
    lab.study(code, stages=stages, methods={"A": {"use": "study.py:centred", "batch": "coupled"}})
    assert "All 60 rows are stored" in lab.run()


@pytest.mark.parametrize("batch", [False, True])
def test_a_score_gets_its_own_methods_result_from_a_reused_buffer_or_a_global(lab, batch):
    code = """
    buffer, last = np.zeros(100), []
    def fill(data, k):
        buffer[:], last[:] = k, [k]
        return buffer if data.ndim > 1 else None
    score = lambda result, cut: {"x": last[0] if result is None else result}
    """
    methods = {"A": {"use": "study.py:fill", "grid": {"k": [1, 2]}, "batch": batch}}
    lab.study(
        code,
        methods=methods,
        score="study.py:score",
        factors={"n": [5], "cut": [1, 2]},
        replicates=200,
    )
    lab.run()
    assert lab.rows().groupby("method").x.unique().map(list).tolist() == [[1], [2]]


def test_stages_and_named_set_ups_may_be_functions_in_a_script(tmp_path):
    study = {
        "seed": 1,
        "replicates": 5,
        "setup": {"offset": lambda: 3},
        "data": lambda rng: rng.random(),
        "stages": {
            "moved": {"up": lambda data, offset: data + offset},
            "whole": lambda moved: int(moved),
        },
        "methods": {"A": lambda whole, rng: {"x": whole, "u": rng.random()}},
    }
    assert simstudy.run(study, out=tmp_path, report=False).replicates.x.tolist() == [3] * 5
