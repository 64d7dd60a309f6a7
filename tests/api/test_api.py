"""`simstudy.run`, `load` and `Results`, from scripts, threads and notebooks."""

import functools
import re
import subprocess
import sys
import textwrap
import threading

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.report.kinds import KINDS
from simstudy.report.kinds.base import Kind
from simstudy.stats import estimate
from simstudy.stats.measures import MEASURES, Measure
from tests.support.lab import CODE, ROOT, STUDY, assert_same

HASHED = """
def hashed(data):
    return {"x": hash("text") % 1000 + np.random.random()}
"""
METHODS = STUDY["methods"] | {"C": "study.py:hashed"}
MAPPING = """
study = {"seed": 7, "replicates": 30, "factors": {"n": np.array([5, 9])}, "data": sample,
         "methods": {"A": mean, "B": {"use": noisy}, "C": hashed}}
"""
SCRIPT = """
import logging, multiprocessing, os, signal, threading
import matplotlib, simstudy

def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    level = logging.getLogger("matplotlib").level
    return dict(os.environ), handlers, repr(matplotlib.rcParams), level

if __name__ == "__main__":  # multiprocessing's own need
    with multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver").Pool(1) as pool:
        pool.map(abs, [1])
    matplotlib.rcParams["font.size"] = 31
    before = state()
    simstudy.run(study, out="after-pool")
    thread = threading.Thread(target=lambda: simstudy.run("study.yaml", out="thread", report=False))
    thread.start()
    thread.join()
    assert state() == before
"""


@pytest.fixture
def expected(lab):
    lab.study(HASHED, methods=METHODS)
    return lab.computed()


def python(lab, text):
    lab.write("script.py", text)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=lab.path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_scripts_and_threads_get_the_commands_rows_and_keep_their_state(lab, expected):
    unguarded = "import simstudy\nprint('top')\nsimstudy.run(study, out='script', report=False)"
    assert python(lab, CODE + HASHED + MAPPING + unguarded).stdout == "top\n"
    python(lab, "from study import *" + MAPPING + SCRIPT)
    for out in ("script", "after-pool", "thread"):
        assert_same(lab.rows(out), expected)


@pytest.mark.linux
def test_a_notebook_gets_the_same_rows_sees_edits_and_survives_an_interrupt(lab, expected):
    interrupted = """
    import os, psutil, signal, time
    class Impatient(simstudy.Listener):
        def progress(self, progress):
            if progress.done > 20:
                os.kill(os.getpid(), signal.SIGINT)
    def slow(data):
        time.sleep(0.01)
        return {"x": 1}
    try:
        study["methods"] = {"S": slow}
        simstudy.run(study, replicates=9000, out="slow", listener=Impatient())
    except KeyboardInterrupt:
        workers = [one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == os.getcwd()]
        print(len(simstudy.load("slow").replicates) > 20, workers == [psutil.Process()])
    """
    again = "print(simstudy.run(study, report=False).replicates.x.iloc[-1] > 5000)"
    cells = [
        "import simstudy\n" + CODE + HASHED + MAPPING,
        "simstudy.run(study, out='notebook')",
        "K = 0\ndef hashed(data):\n    return {'x': K}\n" + MAPPING + again,
        "# the same\n\ndef hashed(data):\n    'Doc.'\n    return {'x': K}\n" + MAPPING + again,
        "K = 9999\n" + again,
        textwrap.dedent(interrupted),
    ]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(book, cwd=str(lab.path), timeout=120)
    said = ["".join(output.get("text", "") for output in cell.outputs) for cell in book.cells]
    assert_same(lab.rows("notebook"), expected)
    assert re.search("<img.*<table>", book.cells[1].outputs[-1].data["text/html"], re.DOTALL)
    assert "Nothing to compute" in said[3]
    assert "Reusing 120 rows. Computing 60: 60 stale because hashed changed" in said[4]
    assert ["True" in text for text in said[2:5]] == [False, False, True]
    assert "True True" in said[5]


def test_closures_partials_classes_and_caches_travel_and_count(lab):
    def study(offset, scale):
        class Model:
            @functools.cached_property
            def value(self):
                return offset

        @functools.cache
        def design():
            return Model().value

        method = functools.partial(lambda data, by: {"x": design() * by[0]}, by=np.array([scale]))
        return {
            "seed": 1,
            "replicates": 2,
            "data": lambda rng: rng.random(),
            "methods": {"A": method},
        }

    runs = [
        simstudy.run(study(*one), out=lab.out, report=False) for one in [(1, 2), (3, 2), (3, 5)]
    ]
    assert [set(results.replicates.x) for results in runs] == [{2}, {6}, {15}]


def test_raising_replicates_in_a_script_recomputes_nothing(lab):
    script = (
        CODE + "import simstudy\nN = %d\nstudy = dict(seed=1, replicates=N, factors=dict(n=[3]))\n"
    )
    script += "simstudy.run(study | dict(data=sample, methods=dict(A=mean)), report=False)"
    python(lab, script % 10)
    assert "Reusing 10 rows. Computing 5: 5 not stored yet" in python(lab, script % 15).stderr


def test_results_are_the_files_as_data_frames(lab):
    report = [{"kind": "mean", "of": "x", "expected": {"values": [{"mean": 0}]}}]
    lab.study(methods={"None": "study.py:mean"}, report=report)
    ran = simstudy.run(lab.path / "study.yaml", out=lab.out)
    (lab.path / "study.py").unlink()
    for results in (ran, simstudy.load(lab.out)):
        pd.testing.assert_frame_equal(
            results.replicates, pd.read_parquet(lab.out / "replicates.parquet")
        )
        blanks = {"keep_default_na": False, "na_values": [""], "dtype": {"is_best": "boolean"}}
        written = pd.read_csv(lab.out / "summary.csv", **blanks)
        pd.testing.assert_frame_equal(results.summary, written)
        assert (results.verdict, set(results.summary.method)) == ("agrees", {"None"})


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"seed": -1}, {}, r"config\['seed'\]: \"seed\" must be at least 0"),
        ({"factors": {"m": [1]}}, {}, r"config\['factors'\]\['m'\]: no function takes"),
        ({"data": {"use": print, "with": {"a": np.ones(2)}}}, {}, "not ndarray"),
        ({"data": lambda: LOCK}, {}, "cannot be sent to the workers"),
        ({}, {"workers": 0}, "`workers=` must be"),
    ],
)
def test_mistakes_are_exceptions_that_name_their_place(lab, change, options, message):
    study = {"seed": 1, "replicates": 2, "data": lambda: 0, "methods": {"A": lambda: {"x": 1}}}
    with pytest.raises(simstudy.InputError, match=message):
        simstudy.run(study | change, out=lab.out, **options)


def test_a_new_kind_and_a_new_measure_each_need_one_entry(lab, monkeypatch):
    class Level(Kind):
        of: str
        offered = property(lambda self: ("median",))
        subject = staticmethod(lambda labels: "The level")

    absolute = Measure("Size", "performance", lambda sample: estimate.mean(abs(sample.estimate)))
    monkeypatch.setitem(KINDS, "level", Level)
    monkeypatch.setitem(MEASURES, "size", absolute)
    report = [{"kind": "level", "of": "x"}, {"kind": "performance", "estimate": "x"}]
    lab.study(methods={"A": "study.py:mean"}, factors={"n": [5]}, report=report)
    assert "The level" in lab.cli("run", "study.yaml").stdout
    found, x = lab.summary().set_index("measure").value, lab.rows().x
    assert [found["median"], found["size"]] == pytest.approx([x.median(), x.abs().mean()])


def test_only_the_command_line_spells_flags():
    sources = [path for path in (ROOT / "simstudy").rglob("*.py") if path.parent.name != "cli"]
    assert len(sources) > 50
    lines = [line for path in sources for line in path.read_text("utf-8").splitlines()]
    ours = [line for line in lines if '["git", ' not in line]
    assert [line for line in ours if re.search(r"(?<![\w}-])--[a-z]", line)] == []


def test_the_manuals_examples_of_the_networks_run(lab):
    page = (ROOT / "docs/papers/networks.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert python(lab, "\n".join(examples)).stdout
