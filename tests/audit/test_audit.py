"""Everyday code gives right rows or stops, and honest code is left alone."""

import itertools
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.store.notes import Notes
from tests.support.lab import as_another_processor, assert_same

NOTHING = "Nothing to compute"
workers = pytest.mark.parametrize("workers", [1, 2])


def study(lab, code, *methods, data="sample", **changes):
    named = {name: f"study.py:{name}" for name in methods or ["mean"]}
    lab.study(code, data=f"study.py:{data}", methods=named, **changes)


GENERATORS = """
import random
from helper import other
top, legacy, plain = np.random.default_rng(42), np.random.RandomState(1), random.Random(3)
class Model:
    kept = {"rng": np.random.default_rng()}
def draw(n, own=np.random.default_rng(42)):
    draws = [top.normal(), legacy.normal(), plain.gauss(), own.normal(), other()]
    return np.array([*draws, Model.kept["rng"].spawn(1)[0].normal()])
def each(data):
    return {f"x{i}": value for i, value in enumerate(data)}
"""


def test_generators_made_on_import_are_independent_and_follow_the_seed(lab):
    lab.write(
        "helper.py", "import numpy as np\ntop = np.random.default_rng(42)\nother = top.normal"
    )
    study(lab, GENERATORS, "each", data="draw", replicates=200)
    rows = lab.computed("--workers", 1)
    assert rows.equals(lab.computed("--workers", 2))
    draws = rows.loc[:, "x0":].to_numpy()
    assert np.unique(draws).size == draws.size == 2400
    assert not np.isin(lab.computed("--seed", 1).loc[:, "x0":], draws).any()


STOPPED = {
    "seeds itself": (
        "def draw(n):\n    np.random.seed(5)\n    return np.random.normal(size=n)",
        "Does study.py:draw seed a generator itself",
    ),
    "makes its own": ("draw = lambda rng, n: np.random.default_rng(5).random(n)", "same data"),
    "keeps its first draw": (
        "kept = {}\ndraw = lambda rng, n: kept.setdefault(n, rng.random(n)) + rng.random(n)",
        "the data function, study.py:draw, gives other data.*`setup`",
    ),
    "draws unseeded on import": (
        "X = np.random.default_rng().random()\ndraw = lambda rng, n: X + rng.random(n)",
        "drawn on import.*`setup`",
    ),
    "counts its calls": (
        "draw, calls = sample, []\ndef mean(data):\n    calls.append(1)\n"
        "    return {'x': data.mean() + len(calls) % 7}",
        'the method "mean", study.py:mean, gives other "x".*what ran before it',
    ),
    "shares an array": (
        "draw, X = sample, np.arange(3.0)\nmean = lambda data: {'x': data[0] + X[0] > 0}\n"
        "def other(data):\n    X[:] -= X.mean()\n    return {'x': 1}",
        'the method "mean".*what ran before it',
    ),
}


@workers
@pytest.mark.parametrize("case", STOPPED)
def test_dependent_rows_stop_the_run_and_are_not_reported(lab, case, workers):
    code, message = STOPPED[case]
    study(lab, code, "mean", *["other"] * ("other" in code), data="draw", replicates=100)
    assert re.search(message, lab.run("--workers", workers, status=2))
    assert "holds no results" in lab.refused("report", lab.out)
    assert list(lab.out.glob(".cache/log/*/*.parquet"))
    if workers == 1:
        assert re.search(message, lab.refused("check", "study.yaml"))


def test_a_long_run_is_stopped_early(lab):
    study(lab, STOPPED["counts its calls"][0], data="draw", replicates=10**8)
    assert "what ran before it" in lab.run(status=2)


def test_each_method_has_its_own_cells_and_closures(lab):
    code = """
    import pandas as pd
    def draw(rng, n):
        count = 0
        if not n:
            never_assigned = 0
        def pull():
            nonlocal count
            count += 1
            return rng.normal() + (count if n else never_assigned)
        return {"cells": pd.DataFrame({"y": [np.full(k, 5.0) for k in (2, 3)]}), "a": pull, "b": pull}
    def first(data):
        for y in data["cells"].y:
            y -= 5
        return second(data)
    def second(data):
        return {"y": data["cells"].y[0][0], "a": data["a"](), "b": data["b"]()}
    """
    study(lab, code, "first", "second", data="draw")
    first, second = (rows.reset_index() for _, rows in lab.computed().groupby("method"))
    assert (set(first.y), set(second.y)) == ({0}, {5})
    assert first[["a", "b"]].equals(second[["a", "b"]])
    assert (first.b - first.a).std() > 0.5


def database(lab, value):
    (lab.path / "k.db").unlink(missing_ok=True)
    with sqlite3.connect(lab.path / "k.db") as connection:
        connection.execute(f"create table t as select {value}")
    connection.close()


def files(lab, value, folder=""):
    for number in range(value):
        lab.write(f"{folder}{number}.dat", "")


def text(lab, value):
    lab.write("k.txt", str(value))


INPUTS = {
    "a built path": (
        "pq.read_table('k' + '.' + 'parquet')[0][0].as_py()",
        lambda lab, value: pd.DataFrame({"k": [value]}).to_parquet(lab.path / "k.parquet"),
    ),
    "the environment": ("float(os.environ['K'])", lambda _, value: os.environ.update(K=str(value))),
    "a file that it once wrote": ("SAVED", lambda lab, v: v > 1 and np.save(lab.path / "k.npy", v)),
    "pyarrow's csv": (
        "csv.read_csv('k.csv')[0][0].as_py()",
        lambda lab, value: lab.write("k.csv", f"k\n{value}"),
    ),
    "a database's URI": (
        "sqlite3.connect('file:k.db?mode=ro', uri=True).execute('select * from t').fetchone()[0]",
        database,
    ),
    "a listing": ("sum(name.endswith('.dat') for name in os.listdir('.'))", files),
    "a deep search": ("len(list(Path().rglob('*.dat')))", lambda lab, v: files(lab, v, "a/b/")),
    "a distant glob": (
        "len(glob.glob('../../far/*.dat'))",
        lambda lab, value: files(lab, value, "../../far/"),
    ),
    "a subprocess": ("float(os.popen('cat k.txt').read())", text),
    "a file's size": ("os.path.getsize('k.txt')", lambda lab, value: text(lab, "x" * value)),
}
READER = """
import glob, os, sqlite3
from pathlib import Path
IMPORT
def read(data):
    return {"x": EXPRESSION}
"""
IMPORTS = {
    "pq.": "import pyarrow.parquet as pq",
    "csv.": "from pyarrow import csv",
    "SAVED": "if not Path('k.npy').exists():\n    np.save('k.npy', 1)\nSAVED = float(np.load('k.npy'))",
}


@pytest.mark.linux
@workers
@pytest.mark.parametrize("case", INPUTS)
def test_an_input_that_changes_never_leaves_a_mix(lab, monkeypatch, case, workers):
    lab = type(lab)(lab.path / "a" / "b")
    expression, put = INPUTS[case]
    monkeypatch.setenv("K", "")
    needed = "".join(line for start, line in IMPORTS.items() if expression.startswith(start))
    study(lab, READER.replace("EXPRESSION", expression).replace("IMPORT", needed), "read", "mean")
    for value in (1, 3):
        put(lab, value)
        said = lab.run("--workers", workers, "--replicates", 10 * value)
        assert set(lab.rows().query("method == 'read'").x) == {value}
    assert " stale because " in said


def test_changed_data_make_every_method_stale_though_an_output_is_0_or_1(lab, monkeypatch):
    code = """
    import os
    draw = lambda rng, n: rng.normal(float(os.environ.copy()["MU"]), 1, n)
    rare = lambda data: {"x": data[0] > 9}
    """
    study(lab, code, "rare", "mean", data="draw")
    for mu in ("0", "0.01"):
        monkeypatch.setenv("MU", mu)
        said = lab.run()
    assert "Computing 120: 120 stale because the data came out differently" in said
    assert_same(lab.rows(), lab.computed())
    (earlier,) = lab.out.glob("earlier/*")
    assert len(lab.rows(earlier)) == 120
    assert NOTHING in lab.run()


def test_a_change_that_flips_few_rows_is_found(lab, monkeypatch):
    code = "import os\ndef test(data):\n    return {'x': data[0] > float(os.environ.copy()['CUT'])}"
    study(lab, code, "test", replicates=2000)
    for cut in ("1.64", "1.28"):
        monkeypatch.setenv("CUT", cut)
        said = lab.run()
    assert "stale because x came out differently" in said


@pytest.mark.linux
@workers
@pytest.mark.parametrize("how", ["reinstalled", "edited behind bytecode"])
def test_ones_own_package_is_watched(lab, monkeypatch, how, workers):
    """The second is found as setuptools' editable installs are, past the usual finder."""
    finder = """
    import importlib.util, sys
    class Finder:
        def find_spec(self, name, *_):
            return importlib.util.spec_from_file_location(name, "src/own/__init__.py") if name == "own" else None
    sys.meta_path.append(Finder())
    """
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    if how == "reinstalled":
        monkeypatch.syspath_prepend(lab.path / "src")
    lab.write("finder.py", finder)
    study(lab, "import finder, own\nread = lambda data: {'x': own.K}", "read")
    for value in (1, 22):
        lab.write("src/own/__init__.py", f"K = {value}")
        lab.write("src/own.dist-info/METADATA", "Name: own\nVersion: 1")
        lab.write("src/own.dist-info/direct_url.json", "{}")
        lab.write("src/own.dist-info/RECORD", f"own/__init__.py,sha256={value},5")
        subprocess.run([sys.executable, "-m", "compileall", "-q", "src"], cwd=lab.path, check=True)
        said = lab.run("--workers", workers)
        assert set(lab.rows().x) == {value}
    assert re.search(r"stale because (own, )?src/own/__init__.py:K changed", said)


HONEST = {
    "a cache of constants": (
        "from functools import cache\ngrid = cache(np.arange)\ndraw = sample\n"
        "method = lambda data: {'x': data @ grid(data.size)}",
        "",
    ),
    "fixed data": (
        "draw = lambda n: np.arange(n)\nmethod = lambda data, rng: {'x': rng.choice(data)}",
        "share one data set",
    ),
    "fixed data that may be a slip": (
        "draw = lambda rng, n: np.random.default_rng(1).random(n)\n"
        "method = lambda data, rng: {'x': rng.choice(data)}",
        "study.py:draw takes `rng` and never draws from it",
    ),
    "rare data": (
        "draw = lambda rng, n: rng.random(n) < 1e-9\nmethod = lambda data: {'x': data.sum()}",
        "",
    ),
    "rare global draws": (
        "draw = lambda n: np.random.random(n) < 1e-9\nmethod = lambda data: {'x': data.sum()}",
        "",
    ),
    "a time": (
        "import time\ndraw = sample\nmethod = lambda data: {'t': time.time(), 'x': data[0]}",
        '"method", t does not repeat',
    ),
    "a coarse clock": (
        "import time\ndraw = sample\nmethod = lambda data: {'t': int(time.time()) % 1000}",
        "",
    ),
    "an unseeded method": (
        "draw = sample\nmethod = lambda data: {'x': np.random.default_rng().choice(data)}",
        '"method", x does not repeat',
    ),
    "unseeded data": (
        "draw = lambda n: np.random.default_rng().random(n)\nmethod = mean",
        "The data do not repeat",
    ),
}


@pytest.mark.parametrize("case", HONEST)
def test_honest_code_runs_and_resumes_and_its_report_says_what_to_know(lab, case):
    code, notice = HONEST[case]
    study(lab, code, "method", data="draw")
    lab.run("--replicates", 20)
    assert "Reusing 40 rows. Computing 20" in lab.run()
    notices = json.loads((lab.out / "run.json").read_text())["notices"]
    assert notice in " ".join(notices)
    assert notice or not notices or case == "a coarse clock"
    if case == "a time":
        assert notice in lab.cli("report").stdout
        assert notice in lab.cli("check", "study.yaml").stderr


def test_an_unseeded_output_that_seldom_differs_survives_50_runs_and_resumes(lab, monkeypatch):
    """Each call is seeded by the count of calls so far. So no row repeats, but the test does."""
    code = """
    def flaky(data):
        with open("calls", "ab") as calls:
            calls.write(b".")
            return {"x": np.random.default_rng(calls.tell()).random() < 0.026}
    """
    study(lab, code, "flaky")
    for number in range(25):
        options = {"out": lab.path / str(number), "report": False, "workers": 1}
        first = simstudy.run(lab.path / "study.yaml", **options).replicates
        monkeypatch.setattr("simstudy.store.log.Log.notes", lambda *_: Notes())  # so it judges anew
        second = simstudy.run(lab.path / "study.yaml", replicates=40, **options).replicates
        assert_same(second.query("replicate <= 30"), first)


ELSEWHERE = {
    "rounding": ("1e-7", True),
    "an optimiser's jumps": ("(data[1] - data[0]) * (data[2] > 1)", True),
    "noise in every row": ("1e-3 * data[1]", True),
    "a fifth of an SD": ("0.2", False),
    "a fifth of an SD in one cell": ("0.2 * (data.size == 9)", False),
    "a shift under noise": ("0.2 + 0.1 * data[1]", False),
    "a wider spread": ("0.05 * data[0]", False),
    "other draws": ("data[1] - data[0]", False),
}


@pytest.mark.parametrize("case", ELSEWHERE)
def test_another_processor_excuses_rounding_but_no_steady_change(lab, monkeypatch, case):
    change, is_excused = ELSEWHERE[case]
    code = f"import os\nfit = lambda data: {{'x': data[0] + int(os.environ.copy()['ON']) * ({change})}}"
    study(lab, code, "fit", replicates=100)
    monkeypatch.setenv("ON", "0")
    lab.run()
    monkeypatch.setenv("ON", "1")
    as_another_processor(monkeypatch)
    assert f"Reusing {200 * is_excused} rows" in lab.run("--replicates", 101)
    if case == "rounding":
        assert "processors that may round differently" in lab.cli("report").stdout


def test_the_cells_that_the_audit_cannot_afford_are_named_in_the_provenance_alone(lab):
    code = "import time\ndef slow(data):\n    time.sleep(1.05 * (data.size > 2))\n    return {'x': data[0]}"
    study(lab, code, "slow", replicates=1, factors={"n": [3]})
    lab.run()
    assert not json.loads((lab.out / "run.json").read_text())["checks"], "a new method gets a row"
    lab.config(methods={"slow": "study.py:slow"}, replicates=1, factors={"n": [2, 3]})
    lab.run()
    gap = "1 cell that it could not afford: (slow at n = 3)"
    assert "afford" not in lab.run()
    assert gap in json.loads((lab.out / "run.json").read_text())["checks"][0]


def test_an_unseeded_method_costs_the_fewest_calls_and_the_audit_shows_progress(lab):
    class Watching(simstudy.Listener):
        def progress(self, progress):
            units.add(progress.unit)

    code = """
    import time
    def chain(data):
        with open("calls.log", "a") as log:
            log.write("x")
        time.sleep(1.1)
        return {"x": np.random.default_rng().normal()}
    """
    study(lab, code, "chain", replicates=2, factors={"n": [2]})
    units = set()
    simstudy.run(lab.path / "study.yaml", out=lab.out, report=False, listener=Watching())
    assert "x does not repeat" in (lab.out / "run.json").read_text()
    assert len((lab.path / "calls.log").read_text()) == 2 + 3, "once, and twice in another process"
    assert "rows of the audit" in units


@pytest.mark.parametrize("setting", ["warnings.filterwarnings('error')", "np.seterr(all='raise')"])
def test_warning_filters_and_error_states_stay_with_their_file(lab, setting):
    imports, fit = (
        "import warnings\nimport numpy as np\n",
        "\nfit = lambda data: {'x': np.log(data[0])}",
    )
    lab.write("strict.py", imports + setting)
    lab.write("a.py", imports + fit)
    lab.write("b.py", imports + setting + fit)
    lab.write("c.py", imports + "import strict" + fit)
    lab.write("d.py", imports + "import strict" + fit)
    lab.study(methods={name: f"{name}.py:fit" for name in "bcad"})
    failed = lab.computed().query("status == 'error'").method.value_counts()
    assert "a" not in failed and failed.b == failed.c == failed.d > 0


def test_a_file_that_changes_another_methods_rows_is_named(lab):
    lab.write("a.py", "import decimal\nfit = lambda data: {'x': float(+decimal.Decimal(data[0]))}")
    lab.write("b.py", "import decimal\ndecimal.getcontext().prec = 2\nfrom a import fit")
    lab.write("c.py", "fit = lambda data: {'x': data[0]}")
    lab.study(methods={name: f"{name}.py:fit" for name in "acb"})
    assert 'a.py:fit, gives other "x" when b.py is imported' in lab.run(status=2)
    assert "holds no results" in lab.refused("report", lab.out)


@pytest.mark.linux
def test_one_methods_leak_is_no_failure_of_another_but_greed_is_its_own(lab):
    code = """
    import os, resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (60, 60))
    def leaks(data):
        return {"x": os.open(os.devnull, os.O_RDONLY) > 0}
    def opens(data):
        with open(os.devnull), open(os.devnull):
            return {"x": data[0]}
    def greedy(data):
        return {"x": np.empty(10**15 if data[0] > 1.5 else 1).size}
    """
    study(lab, code, "leaks", "opens", "greedy", replicates=150)
    rows = {label: own.reset_index() for label, own in lab.computed().groupby("method")}
    assert set(rows["opens"].status) == set(rows["leaks"].status) == {"ok"}
    assert (rows["greedy"].status == "error").equals(rows["opens"].x > 1.5)
    assert "MemoryError" in rows["greedy"].message.dropna().iloc[0]


def test_a_full_disk_stops_the_run_and_is_no_row(lab):
    study(lab, "def writes(data):\n    raise OSError(28, 'No space left')", "writes")
    assert "the machine failed, and not the study" in lab.run(status=1)
    assert not (lab.out / "replicates.parquet").exists()


def test_a_folder_refuses_another_config_until_its_own_has_moved(lab):
    lab.study()
    for folder, name in itertools.product("ab", ("study.py", "study.yaml")):
        lab.write(f"{folder}/{name}", (lab.path / name).read_text())
    lab.cli("run", "a/study.yaml", "--no-report")
    assert "holds the results of" in lab.refused("run", "b/study.yaml", "--fresh")
    shutil.move(lab.path / "a", lab.path / "c")
    assert NOTHING in lab.cli("run", "c/study.yaml", "--no-report").stderr
    assert "holds the results of" in lab.refused("run", "b/study.yaml")


@pytest.mark.linux
def test_a_long_call_is_named_as_it_runs_and_on_ctrl_c(lab):
    class Impatient(simstudy.Listener):
        def notify(self, message):
            said.append(message)

        def progress(self, progress):
            if progress.long_call:
                said.append(str(progress))
                os.kill(os.getpid(), 2)

    code = "import time\ndef draw(rng, n):\n    time.sleep(99 * (n == 9))\n    return rng.random(n)"
    study(lab, code, data="draw")
    lab.write("results/study/figures/.a.png.999999999.simstudy-unfinished", "")
    said = []
    with pytest.raises(KeyboardInterrupt):
        simstudy.run(lab.path / "study.yaml", out=lab.out, listener=Impatient())
    named = [line for line in said if re.search("data function has spent .* with n = 9", line)]
    assert ("rows" in named[0], "Stopping" in named[-1]) == (True, True)
    assert not list(lab.out.rglob("*unfinished"))
