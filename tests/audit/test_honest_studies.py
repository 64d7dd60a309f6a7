"""Correct studies that resemble faulty ones. No check may stop them, warn, or discard their rows."""

import os
import re
import textwrap
from typing import NamedTuple

import pytest

IMPORTS = "import os, subprocess, tempfile, time\nfrom pathlib import Path\n"
USUAL = r"Computing .*|Reusing .*|All [\d,]+ rows are stored .*"


class Study(NamedTuple):
    code: str  # defines the method, `fit`
    batch: bool | str = False
    also_says: str = ""  # a pattern for the other lines that a run may print
    changed: str = ""  # an environment variable that names another folder after the first run
    file: str = "study.py"


STUDIES = {
    "a shared log, and then a subprocess": Study("""
        def fit(data, replicate):
            with open("calls.log", "a") as log:
                print("starting", replicate, file=log)
            return {"x": float(subprocess.check_output(["echo", str(data.mean())]))}
        """),
    "a table that pandas appends to": Study("""
        import pandas as pd
        def fit(data, replicate):
            trace = pd.DataFrame({"replicate": [replicate], "mean": [data.mean()]})
            trace.to_csv("trace.csv", mode="a", header=False, index=False)
            subprocess.run(["true"], check=True)
            return {"x": data.mean()}
        """),
    "a timing output": Study(
        """
        def fit(data):
            started = time.perf_counter()
            median = np.median(data)
            return {"x": median, "elapsed": time.perf_counter() - started}
        """,
        also_says=r".*elapsed.* not repeat.*",
    ),
    "an iteration that runs until its whole block has converged": Study(
        """
        def fit(data):
            centre, step = np.median(data, axis=1), np.inf
            while np.abs(step).max() > 1e-5:
                step = np.clip(data - centre[:, None], -1, 1).mean(axis=1)
                centre = centre + step
            return {"x": centre}
        """,
        batch=True,
    ),
    "a bootstrap whose block shares its indices": Study(
        """
        def fit(data, rng):
            indices = rng[0].integers(data.shape[1], size=(50, data.shape[1]))
            se = data[:, indices].mean(axis=2).std(axis=1)
            return {"x": se, "rejected": np.abs(data.mean(axis=1)) > 2 * se}
        """,
        batch=True,
    ),
    "a block's count of iterations": Study(
        """
        def fit(data):
            centre, step, iterations = np.median(data, axis=1), np.inf, 0
            while np.abs(step).max() > 1e-5:
                step = np.clip(data - centre[:, None], -1, 1).mean(axis=1)
                centre, iterations = centre + step, iterations + 1
            return {"x": centre, "iterations": np.full(len(data), iterations)}
        """,
        batch="coupled",
    ),
    "a copy of the environment for a subprocess": Study(
        """
        def fit(data):
            variables = os.environ.copy()
            variables["MEAN"] = str(data.mean())
            return {"x": float(subprocess.check_output("echo $MEAN", shell=True, env=variables))}
        """,
        changed="UNRELATED_FOLDER",
    ),
    "variables that only say where the job runs": Study(
        """
        def fit(data):
            folder = os.environ.get("TMPDIR") or os.environ["HOME"]
            with tempfile.TemporaryFile(dir=folder) as file:
                np.save(file, data)
            return {"x": data.mean(), "has_home": bool(os.getenv("HOME"))}
        """,
        changed="TMPDIR",
    ),
    "a scratch file in a temporary folder": Study("""
        def fit(data):
            with tempfile.TemporaryDirectory() as folder:
                np.savetxt(Path(folder, "input.txt"), data)
                return {"x": float(subprocess.check_output(["head", "-1", "input.txt"], cwd=folder))}
        """),
    "a scratch file for each replicate and condition": Study("""
        def fit(data, n, replicate):
            name = f"input-{n}-{replicate}.txt"
            np.savetxt(name, data)
            return {"x": float(subprocess.check_output(["head", "-1", name]))}
        """),
    "a cache that is written and then renamed": Study("""
        def fit(data, n):
            cache = Path(f"weights-{n}.npy")
            if not cache.exists():
                draft = Path(f"draft-{os.getpid()}.npy")
                np.save(draft, np.hanning(n))
                draft.replace(cache)
            return {"x": data @ np.load(cache)}
        """),
    "numba's cache": Study("""
        import numba
        @numba.njit(cache=True)
        def spread(data):
            return data[0] - data[1]
        def fit(data):
            x = spread(data)
            subprocess.run(["true"], check=True)
            return {"x": x}
        """),
    "a method that fails on some data sets": Study(
        """
        def fit(data):
            if data[0] > 1:
                raise ValueError("no convergence")
            return {"x": data.mean()}
        """,
        also_says=r".*(fail|no convergence|simstudy replay).*",
    ),
    "an R step with a temporary file and a command": Study(
        """
        fit <- function(data) {
          input <- tempfile()
          on.exit(unlink(input))
          writeLines(format(data, digits = 17), input)
          c(x = as.numeric(system(paste("head -1", input), intern = TRUE)))
        }
        """,
        file="fit.R",
    ),
}


@pytest.mark.linux
@pytest.mark.parametrize(
    "study",
    [
        pytest.param(study, id=name, marks=[pytest.mark.r] if study.file == "fit.R" else [])
        for name, study in STUDIES.items()
    ],
)
def test_a_correct_study_runs_quietly_and_is_reused_and_verified(lab, study):
    method = {"use": f"{study.file}:fit", "batch": study.batch}
    replicates = 200 if study.batch else 20
    if study.file == "study.py":
        lab.study(
            IMPORTS + textwrap.dedent(study.code), replicates=replicates, methods={"A": method}
        )
    else:
        lab.write(study.file, study.code)
        lab.study(replicates=replicates, methods={"A": method})

    def simstudy(*arguments, folder):
        options = {}
        if study.changed:  # in a new process, as the variable would be for a user
            (lab.path / folder).mkdir(exist_ok=True)
            options["env"] = os.environ | {study.changed: str(lab.path / folder)}
        return lab.cli(*arguments, **options).stderr

    run = "run", "study.yaml", "--no-report", "--workers", 2
    first, second = simstudy(*run, folder="first"), simstudy(*run, folder="second")
    assert f"Reusing all {2 * replicates} rows" in second
    for line in (first + second).splitlines():
        assert re.fullmatch(USUAL, line) or re.fullmatch(study.also_says, line), first + second
    statuses = {"ok", "error"} if "raise" in study.code else {"ok"}
    assert set(lab.rows().status) == statuses
    lab.cli("verify", "study.yaml")
