"""Job arrays and the manual's Dask recipe on a real Slurm, whose one node is this machine.

`make slurm` runs this file.
"""

import re
import subprocess
import sys

import pytest

from tests.support.lab import CONFIGS, ROOT, SIMSTUDY

CODE = """
fixed = lambda rng: {"shift": rng.normal(size=3)}
draw = lambda rng, n, setup: rng.normal(setup["shift"][0], 1, n)
many = lambda data: {"x": data.mean(axis=1)}
"""


@pytest.fixture(params=["Table 1", "set-up, a batch and R"])
def study(lab, request):
    if request.param == "Table 1":
        lab.write("study.yaml", (CONFIGS / "table1.yaml").read_text("utf-8"))
        return lab
    lab.write("f.R", "f <- function(data) c(x = median(sample(data, replace = TRUE)))")
    methods = {"A": "study.py:noisy", "B": {"use": "study.py:many", "batch": True}, "R": "f.R:f"}
    lab.study(CODE, replicates=1050, setup="study.py:fixed", data="study.py:draw", methods=methods)
    return lab


def test_an_array_of_20_gives_the_local_rows(study):
    command = f"{SIMSTUDY} run study.yaml --shard $SLURM_ARRAY_TASK_ID/20"
    subprocess.run(
        ["sbatch", "--wait", "--array=1-20", "--wrap", command], cwd=study.path, check=True
    )
    assert len(list(study.path.glob("slurm-*.out"))) == 20
    assert "Nothing to compute" in study.run()
    assert study.rows().equals(study.computed())


def test_the_dask_recipe_gives_the_local_rows(study):
    (recipe,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/clusters.md").read_text("utf-8"), re.DOTALL
    )
    for general, on_one_small_node in {
        "cores=16,": 'cores=1, job_directives_skip=["--mem"],',
        "jobs=4": "jobs=2",
        "scheduler_options={": 'scheduler_options={"host": "127.0.0.1", ',
        "worker_extra_args=[": 'worker_extra_args=["--host", "127.0.0.1", ',
    }.items():
        assert general in recipe
        recipe = recipe.replace(general, on_one_small_node)
    study.write("recipe.py", recipe)
    (study.path / "keys").mkdir(0o700)
    subprocess.run([sys.executable, "recipe.py"], cwd=study.path, check=True, timeout=600)
    assert study.rows().equals(study.computed())
