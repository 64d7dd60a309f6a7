"""Studies with the real PyMC, JAX, scikit-learn and lme4. `make libraries` runs this file."""

import json
import os
import subprocess
import sys

import pytest

import simstudy
from tests.support.lab import ROOT, assert_same, write_recipes

JAX = """
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

def draw(rng):
    return 1e4 + rng.normal(size=100)

@jax.jit
def variance(x):
    return (x**2).mean() - x.mean() ** 2

def fit(data, rng):
    noise = jax.random.normal(jax.random.key(rng.integers(2**31)))
    return {"variance": variance(jnp.asarray(data)), "noise": noise}
"""
STUDIES = {
    "bayes": ("bayes.py", 3),
    "lasso": ("lasso.py", 10),
    "mixed": ("mixed.R", 20),
    "jit": ("jit.py", 20),
}


@pytest.fixture
def unrelated_package():
    """Installs one when it is called."""

    def pip(*words):
        uv = os.environ.get("UV", ROOT / ".tools" / "bin" / "uv")
        subprocess.run([uv, "pip", *words, "--quiet", "--python", sys.executable], check=True)

    yield lambda: pip("install", "cowsay")
    pip("uninstall", "cowsay")


@pytest.mark.parametrize("name", STUDIES)
def test_rows_are_reused_and_the_audit_raises_no_alarm_in_ten_runs(lab, name, unrelated_package):
    write_recipes(lab)
    lab.write("jit.py", JAX)
    lab.write(
        "jit.yaml", "{seed: 1, replicates: 1, data: 'jit.py:draw', methods: {A: 'jit.py:fit'}}"
    )
    (file, replicates), out = STUDIES[name], lab.path / "results" / name

    def run(count, *flags):
        said = lab.cli("run", f"{name}.yaml", "--replicates", count, *flags).stderr
        assert json.loads((out / "run.json").read_text())["notices"] == []
        return said

    run(replicates)
    assert set(lab.rows(out).status) == {"ok"}
    assert "Nothing to compute" in run(replicates, "--no-report")
    lab.write(file, "# A comment.\n" + (lab.path / file).read_text())
    assert "Nothing to compute" in run(replicates, "--no-report")
    unrelated_package()
    assert "Nothing to compute" in run(replicates, "--no-report")
    for more in range(1, 7):  # each audits other rows, both stored and new
        assert "stale" not in run(replicates + more, "--no-report")


def test_pymc_takes_rng_for_chains_in_processes_of_their_own(lab):
    write_recipes(lab)
    text = (lab.path / "bayes.py").read_text()
    lab.write("bayes.py", text.replace("chains=1, cores=1", "chains=2, cores=2"))
    rows = simstudy.run(lab.path / "bayes.yaml", replicates=2, out=lab.out, report=False).replicates
    one = simstudy.replay(lab.path / "bayes.yaml", method="NUTS", replicate=2)
    assert one.outputs["estimate"] == rows.estimate[1]
    assert one.outputs["estimate"] == pytest.approx(one.data["y"].sum() / 11, abs=0.15)


def test_a_scripts_settings_reach_the_workers_and_count_as_code(lab):
    script = """
import simstudy, sklearn
def fit(data):
    from sklearn import get_config
    x = jnp.asarray(data)
    return {"variance": (x**2).mean() - x.mean() ** 2, "memory": get_config()["working_memory"]}
for is_on, memory in [(True, 5), (False, 5), (False, 6)]:
    jax.config.update("jax_enable_x64", is_on)
    sklearn.set_config(working_memory=memory)
    rows = simstudy.run(dict(seed=1, replicates=50, data=draw, methods=dict(A=fit)), report=False).replicates
    print(abs(rows.variance - 1).max() < 0.6, rows.memory.max())
"""
    lab.write("script.py", JAX + script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=lab.path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["True", "5.0", "False", "5.0", "False", "6.0"], done.stderr
    assert "the settings of jax changed" in done.stderr


def test_any_n_jobs_gives_the_rows_of_one(lab):
    code = """
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import cross_val_predict
    def forest(data, n_jobs):
        model = RandomForestRegressor(5)
        return {"x": cross_val_predict(model, data[:, None], data, cv=3, n_jobs=n_jobs).mean()}
    """
    lab.study(
        code,
        replicates=5,
        methods={"F": {"use": "study.py:forest", "grid": {"n_jobs": [1, -1, 2]}}},
    )
    one, *others = (rows.drop(columns="method") for _, rows in lab.computed().groupby("method"))
    for rows in others:
        assert_same(rows, one)


def test_singular_fits_are_shown_once_and_counted(lab):
    write_recipes(lab)
    said = lab.cli("run", "mixed.yaml", "--replicates", 30, input="").stderr
    assert said.count("boundary (singular) fit") == 1
    assert (
        "message: boundary (singular) fit" in (lab.path / "results/mixed/report.html").read_text()
    )
