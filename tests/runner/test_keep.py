"""`--keep` takes stale rows on the user's word, if a recomputed sample bears it out."""

import json
import shutil

import pytest

import simstudy
from tests.support.lab import CONFIGS, ROOT, assert_same, frozen_study

LEARNERS = """
LEARNERS = {{"mean": np.mean, "max": np.max{more}}}
def learn(data, name):
    with open("calls.log", "a") as log:
        print(name, file=log)
    return {{"x": LEARNERS[name](data)}}
"""


def learners(lab, *more, **changes):
    methods = {
        name: {"use": "study.py:learn", "with": {"name": name}} for name in ("mean", "max", *more)
    }
    code = LEARNERS.format(more="".join(f", {name!r}: np.{name}" for name in more))
    lab.study(code, methods=methods, **changes)
    (lab.path / "calls.log").unlink(missing_ok=True)


def calls(lab, name):
    return (lab.path / "calls.log").read_text().split().count(name)


def checks(lab):
    return json.loads((lab.out / "run.json").read_text())["checks"]


@pytest.mark.parametrize("origin", ["the cache", "a fresh clone"])
def test_a_new_learner_costs_only_itself_and_a_sample(lab, origin):
    learners(lab, replicates=500)
    lab.run()
    before = lab.rows(with_seconds=True)
    if origin == "a fresh clone":
        shutil.rmtree(lab.out / ".cache")
    learners(lab, "median", replicates=500)
    said = lab.run("--keep")
    assert (calls(lab, "mean"), calls(lab, "max")) == (100, 100)
    assert "Reusing 2,000 rows. Computing 1,000" in said
    assert_same(lab.rows(with_seconds=True).query("method != 'median'"), before)
    assert not (lab.out / "earlier").exists()
    assert "Nothing to compute" in lab.run(), "and without the flag from then on"
    # 100 rows miss a change to 3% of the rows with a chance of 0.97 ** 100, or one in 20.
    assert (
        'Kept 1,000 stale rows of "mean": 100 were' in checks(lab)[0]
        and "than 3%" in checks(lab)[0]
    )
    assert "Kept 1,000 stale rows" in simstudy.load(lab.out)._repr_html_()


def test_an_edit_that_changes_one_row_in_twenty_is_caught_and_others_are_kept(lab):
    code = "CUT = float({})\ndef fit(data):\n    return {{'x': min(data[0], CUT)}}\nprint(end={!r})"
    methods = {"A": "study.py:fit", "B": "study.py:mean"}
    lab.study(code.format(99, ""), replicates=1500, methods=methods)
    lab.run()
    lab.study(code.format(1.645, " "), replicates=1500, methods=methods)
    said = lab.run("--keep")
    assert 'Not keeping the 3,000 stale rows of "A": x differs for A at n =' in said
    assert 'Kept 3,000 stale rows of "B": 300 were' in said
    assert_same(lab.rows(), lab.computed())


def test_every_cell_is_sampled_and_batched_methods_in_whole_blocks(lab):
    code = """
    def fit(data, n):
        return {"x": data[0] + K * (n == 40)}
    def many(data):
        return {"x": data[:, 0] + 0 * K}
    K = """
    changes = {"replicates": 3, "factors": {"n": list(range(1, 41))}}
    methods = {"A": "study.py:fit", "B": {"use": "study.py:many", "batch": True}}
    for k in "01":
        lab.study(code + k, methods=methods, **changes)
        said = lab.run("--keep")
    assert "x differs for A at n = 40" in said
    assert 'Kept 120 stale rows of "B": 120 were' in said


def test_a_timing_is_kept_with_its_rows_and_named(lab):
    code = "import time\nfit = lambda data: {'x': data[0] + 0 * %d, 't': time.perf_counter()}"
    for number in (1, 2):
        lab.study(code % number, methods={"A": "study.py:fit"})
        said = lab.run("--keep")
    assert "t seems to be a timing, and was not compared" in said
    assert "Nothing to compute" in said


def test_kept_rows_depend_on_their_data_files_as_they_now_are(lab, no_audit):
    lab.study(
        "fit = lambda data: {'x': data[0] + np.loadtxt('k' + '.txt')}",
        methods={"A": "study.py:fit"},
    )
    for text, flags, expected in [
        ("1", [], "Computing 60"),
        ("1.0", ["--keep"], "Nothing"),
        ("2", [], "60 stale"),
    ]:
        lab.write("k.txt", text)
        assert expected in lab.run(*flags)


@pytest.mark.parametrize(
    "change", [{"seed": 8}, {"data": {"use": "study.py:sample", "with": {"shift": 1e-9}}}]
)
def test_rows_of_another_seed_or_other_arguments_are_never_kept(lab, change):
    lab.study()
    lab.run()
    shutil.rmtree(lab.out / ".cache")
    lab.config(**change)
    assert "Computing 120 rows" in lab.run("--keep")
    assert "and not both" in lab.run("--keep", "--fresh", status=2)


@pytest.mark.parametrize("frozen", ["format-1-study", "format-2-study"])
def test_an_earlier_versions_cache_is_trusted_only_after_a_check(lab, frozen):
    frozen_study(lab, frozen)
    stored = lab.rows(with_seconds=True)
    shutil.copytree(lab.out, lab.path / "results" / "other")
    lab.cli("report", "study.yaml")
    assert "an earlier version of simstudy stored them" in lab.run("--out", "results/other")
    assert "Kept" in lab.run("--keep")
    assert lab.rows(with_seconds=True).equals(stored)


def test_a_run_names_the_flag_when_it_would_save_over_a_minute(lab, monkeypatch):
    for number, limit in enumerate([60, 60, 0]):
        monkeypatch.setattr("simstudy.runner.keep._WORTH_A_HINT", limit)
        lab.study(f"print(end='' * {number})")
        assert ("run with --keep" in lab.run()) == (limit == 0)


def test_table_1_gains_a_method_in_a_fresh_clone(lab):
    lab.out.mkdir(parents=True)
    for name in ("replicates.parquet", "run.json"):
        shutil.copy(ROOT / "results" / "table1" / name, lab.out)
    fourth = (
        "methods:\n  New: {use: 'simstudy.studies.wahba:fit', with: {start: uniform, noise: 2}}\n"
    )
    lab.write(
        "study.yaml", (CONFIGS / "table1.yaml").read_text("utf-8").replace("methods:\n", fourth, 1)
    )
    said = lab.run("--keep")
    assert said.count("60 were recomputed, and are the same") == 3
    assert "Reusing 1,800 rows. Computing 600" in said


@pytest.mark.parametrize("clock_is_in", ["the outputs", "the data"])
def test_a_clock_excuses_no_change_in_another_output(lab, clock_is_in, monkeypatch):
    # As on a busy machine, there is too little time to find out why a value differs.
    monkeypatch.setattr("simstudy.audit.auditor._CONFIRM_SECONDS", 1.5)
    code = """
    import time
    draw = lambda rng: (rng.normal(), time.perf_counter() * {in_data})
    def fit(data):
        time.sleep(0.02)
        return {{"x": max(data[0], {least}), "t": time.perf_counter() * (1 - {in_data})}}
    """
    for least in (-9, 0.3):
        text = code.format(in_data=int(clock_is_in == "the data"), least=least)
        lab.study(
            text, factors={}, replicates=100, data="study.py:draw", methods={"A": "study.py:fit"}
        )
        said = lab.run("--keep")
    assert "Not keeping" in said and "has moved" not in said
    assert lab.rows().x.min() == 0.3


def test_the_account_names_each_alternative_and_counts_rows_as_status_does(lab):
    methods = {"After": "study.py:after", "Before": "study.py:before"}
    stages = {"prep": {"A": "study.py:same", "B": "study.py:twice"}}
    code = "same = lambda data: data\ntwice = lambda data: 2 * data\n"
    code += "after = lambda prep: {'x': prep[0]}\nbefore = lambda data: {'x': data[0]}\n"
    lab.study(code, stages=stages, methods=methods, factors={"n": [5]}, replicates=10)
    lab.run()
    lab.write("study.py", (lab.path / "study.py").read_text().replace("[0]", "[0] + 0"))
    said = lab.run("--keep")
    assert 'Kept 10 stale rows of "After" with prep = B: 1 was recomputed, and is the same' in said
    assert 'Kept 20 stale rows of "Before": ' in said
