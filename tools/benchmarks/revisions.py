"""A study with stages through nine revisions, against a loop that makes only the calls needed."""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from tools.benchmarks.measure import Row, at_most, cpu_seconds, run

MODEL = """
import numpy as np


def draw(rng, n, law):
    common = rng.normal(size=(n, 1))
    design = common + rng.normal(size=(n, 5))
    if law == "normal":
        errors = rng.normal(size=n)
    return np.column_stack([design, design.sum(axis=1) + errors])


def mask(data, rng, share):
    is_lost = rng.random(data.shape) < share
    is_lost[:, -1] = False
    return np.where(is_lost, np.nan, data)
"""
IMPUTE = """
import numpy as np


def by_mean(masked):
    rows, columns = np.nonzero(np.isnan(masked))
    masked[rows, columns] = np.nanmean(masked, axis=0)[columns]
    return masked


def chained(masked, rng):
    is_lost = np.isnan(masked)
    table = by_mean(masked)
    for column in list(range(5)) * 50:
        lost, rest = is_lost[:, column], np.delete(table, column, axis=1)
        slopes, squares = np.linalg.lstsq(rest[~lost], table[~lost, column])[:2]
        freedom = np.sum(~lost)
        table[lost, column] = rng.normal(rest[lost] @ slopes, np.sqrt(squares[0] / freedom))
    return table
"""
HEAD = "\nimport numpy as np\n\n"
HUBER = """
def huber(imputed):
    x, y, roots = imputed[:, :5], imputed[:, 5], np.ones(len(imputed))
    for _ in range(31):
        slopes = np.linalg.lstsq(x * roots[:, None], y * roots)[0]
        sizes = np.abs(y - x @ slopes)
        roots = np.sqrt(np.minimum(2 * np.median(sizes) / sizes, 1))
    return slopes

"""
FIT = f"""{HEAD}{HUBER}
def ols(imputed):
    return np.linalg.lstsq(imputed[:, :5], imputed[:, 5])[0]


def bagged(imputed, rng):
    n = len(imputed)
    return sum(ols(imputed[rng.integers(n, size=n)]) for _ in range(50)) / 50


def full(data):
    return ols(data)


def score(result):
    return dict(slope=result[0])
"""
RIDGE = """

def ridge(imputed):
    x, y = imputed[:, :5], imputed[:, 5]
    return np.linalg.solve(x.T @ x + np.eye(5), x.T @ y)
"""
T_ERRORS = '    elif law == "t":\n        errors = rng.standard_t(3, size=n)\n    return np.col'


def life(folder, replicates):
    """Write the study, and yield it with the name of each revision once that is made."""

    def edit(name, old, new):
        text = (folder / name).read_text()
        assert text.count(old) == 1
        (folder / name).write_text(text.replace(old, new))

    def stored(use):
        return {"use": use, "store": True}

    for name, text in {"model.py": MODEL, "impute.py": IMPUTE, "fit.py": FIT}.items():
        (folder / name).write_text(text)
    imputed = {"Mean": "impute.py:by_mean", "Chained": stored("impute.py:chained")}
    study = {
        "seed": 1,
        "replicates": replicates,
        "factors": {"n": [200], "law": ["normal"], "share": [0.2, 0.4]},
        "data": "model.py:draw",
        "stages": {"masked": "model.py:mask", "imputed": imputed},
        "methods": {name: stored(f"fit.py:{name}") for name in ("ols", "huber", "bagged", "full")},
        "score": "fit.py:score",
    }
    yield "the first run", study
    (folder / "fit.py").write_text(FIT + RIDGE)
    study["methods"]["ridge"] = stored("fit.py:ridge")
    yield "a new method", study
    edit("model.py", "    return np.col", T_ERRORS)
    study["factors"]["law"].append("t")
    yield "a new law, by an elif", study
    edit("fit.py", "slope=result[0]", "slope=result[0], last=result[4]")
    yield "a new output of the score", study
    edit("fit.py", HUBER, "")
    (folder / "robust.py").write_text(HEAD + HUBER)
    study["methods"]["huber"] = stored("robust.py:huber")
    yield "a method moves", study
    edit("impute.py", "np.sum(~lost)", "np.sum(~lost) - 5")
    yield "a stage is corrected", study
    study["factors"]["share"].append(0.6)
    yield "a new share", study
    edit("model.py", "draw(rng, n, law)", "draw(rng: np.random.Generator, n: int, law: str)")
    yield "annotations", study
    study["replicates"] += replicates // 4
    yield "a quarter more replicates", study
    edit("model.py", "rng.standard_t(3, size=n)", "rng.standard_t(3, size=n).clip(-30, 30)")
    yield "a rare change of the data", study


class PlainLoop:
    """Keeps every value in memory, and is told which of them each revision outdates."""

    def __init__(self, folder):
        self._folder, self._kept = folder, {}

    def seconds_for(self, revision, study):
        code = {}
        for path in self._folder.glob("*.py"):
            exec(path.read_text(), code)
        started = time.process_time()
        for law in study["factors"]["law"]:
            for replicate in range(study["replicates"]):
                self._replicate(code, revision, study, law, replicate)
        return time.process_time() - started

    def _replicate(self, code, revision, study, law, replicate):
        """Like the study, keep the slow imputations and the fits, and no other value."""
        kept, made = self._kept.setdefault((law, replicate), {}), {}

        def rng(step):
            return np.random.default_rng([replicate, len(law), step])

        def value(name, *key):
            held = made if name in ("draw", "mask", "by_mean") else kept
            if (name, *key) not in held:
                held[name, *key] = call(name, *key)
            return held[name, *key]

        def call(name, *key):
            if name == "draw":
                return code[name](rng(0), 200, law)
            if name == "score":
                return code[name](value(*key))
            if name in ("mask", "full"):
                return code[name](value("draw"), *([rng(1), *key] if key else []))
            source = value("mask", *key) if name in ("by_mean", "chained") else value(*key)
            return code[name](source.copy(), *([rng(2)] if name in ("chained", "bagged") else []))

        # Only by drawing the data again can anyone know that an edit has left them as they were.
        if revision in ("a new law, by an elif", "a rare change of the data") or not kept:
            if kept.get(("data",)) != (now := hash(value("draw").tobytes())):
                kept.clear()
            kept["data",] = now
        outdated = {"a new output of the score": "score", "a stage is corrected": "chained"}
        for key in [key for key in kept if outdated.get(revision) in key]:
            del kept[key]
        value("score", "full")
        for share in study["factors"]["share"]:
            for stage in ("by_mean", "chained"):
                for method in study["methods"].keys() - {"full"}:
                    value("score", method, stage, share)


def revisions(quick):
    simstudy = [sys.executable, "-m", "simstudy", "run", "study.yaml", "--no-report"]
    with tempfile.TemporaryDirectory() as name:
        folder, ours, plain, n_unequal = Path(name), 0.0, 0.0, 0
        loop = PlainLoop(folder)
        for number, (revision, study) in enumerate(life(folder, 4 if quick else 1000)):
            if quick and number == 3:
                break
            (folder / "study.yaml").write_text(json.dumps(study))
            revise = [*simstudy, "--out", "revised", "--workers", "1"]
            with ThreadPoolExecutor(1) as beside:  # on a core each, so that drift hits both alike
                timed = beside.submit(cpu_seconds, revise, folder)
                needed, seconds = loop.seconds_for(revision, study), timed.result()
            ours, plain = ours + seconds, plain + needed
            if number:
                run([*simstudy, "--out", f"fresh-{number}"], folder)
                revised, fresh = (
                    pd.read_parquet(folder / out / "replicates.parquet").drop(columns="seconds")
                    for out in ("revised", f"fresh-{number}")
                )
                n_unequal += not revised.equals(fresh)
            yield Row(revision, f"{seconds:.1f} s", detail=f"the plain loop takes {needed:.1f} s")
    yield at_most("revisions whose rows differ from a fresh run's", n_unequal, 0, "")
    yield at_most("CPU, against the plain loop", ours / plain, 1.3, "×", f"{ours:.0f} s")
