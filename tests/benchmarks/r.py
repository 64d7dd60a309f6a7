"""Steps in R."""

import json
import shutil
from functools import partial

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from simstudy.languages.r.session import Function, Session
from simstudy.worker.outputs import outputs
from tests.benchmarks import commands
from tests.benchmarks.measure import at_most, fastest, run, skipped


def steps(quick):
    if not shutil.which("Rscript"):
        yield skipped("A call to R", "R")
        return
    calls, replicates = (2, 2) if quick else (1000, 2000)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    frame = frame.assign(count=np.arange(300), arm=pd.Categorical(["a", "b"] * 150))
    with commands.new_folder() as folder:
        (folder / "idle.R").write_text("idle <- function(data) c(x = 1)")
        idle = Function(Session(str(folder / "idle.R"), 0), "idle", "", None)

        def call():
            for _ in range(calls):
                outputs(idle(bytes(48), {}, {"data": frame}, {}))

        spent = 1000 * fastest([call], 5)[0][0] / calls
        yield at_most("A call to R with a frame of 300 × 5", spent, 0.5, " ms")
        if not commands.has_simdesign():
            yield skipped("  a coxph study against SimDesign", "SimDesign")
            return
        yield from _cox(folder, replicates, 1 if quick else 2)


_TRIAL = """
trial <- function(n, shape, log_hr) {
  treated <- seq_len(n) %% 2
  time <- (rexp(n) / exp(log_hr * treated))^(1 / shape)
  data.frame(time = pmin(time, 2), died = time < 2, treated = treated)
}
"""


def _cox(folder, replicates, rounds):
    """Each command is timed whole, with the start of R."""
    config = YAML(typ="safe").load(commands.CONFIGS / "cox.yaml")
    del config["methods"]["Exponential"]
    (folder / "mixed.yaml").write_text(json.dumps(config))
    config["data"]["use"] = "cox.R:trial"
    (folder / "r.yaml").write_text(json.dumps(config))
    shutil.copy(commands.CONFIGS / "cox.py", folder)
    (folder / "cox.R").write_text((commands.CONFIGS / "cox.R").read_text() + _TRIAL)
    ours = {
        "data in R, one worker": ("r.yaml", "1", 1.15),
        "data in R, two workers": ("r.yaml", "2", 0.7),
        "data from Python, two workers": ("mixed.yaml", "2", 0.7),
    }
    runs = [
        commands.run_command(name, replicates, "--no-report", "--workers", count)
        for name, count, _ in ours.values()
    ]
    peer = ["Rscript", str(commands.HERE / "simdesign.R"), "cox", str(replicates), "cox.R"]
    *times, (theirs, _) = fastest([partial(run, one, folder) for one in (*runs, peer)], rounds)
    for (what, (*_, target)), (seconds, _) in zip(ours.items(), times, strict=True):
        yield at_most(
            f"  coxph over SimDesign, {what}",
            round(seconds / theirs, 2),
            target,
            "×",
            f"{seconds:.1f} s and {theirs:.1f} s",
        )
