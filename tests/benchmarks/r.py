"""Steps in R."""

import json
import shutil
from functools import partial

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from simstudy.engine.languages.r.session import Function, Session
from simstudy.engine.worker.outputs import outputs
from tests.benchmarks import commands
from tests.benchmarks.measure import at_least, at_most, fastest, run, skipped


def steps(quick):
    if not shutil.which("Rscript"):
        yield skipped("A call to R", "R")
        return
    calls, replicates = (2, 2) if quick else (1000, 2000)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    frame = frame.assign(count=np.arange(300), arm=pd.Categorical(["a", "b"] * 150))
    with commands.new_folder() as folder:
        (folder / "idle.R").write_text("idle <- function(data) c(x = 1)")
        idle = Function(Session(str(folder / "idle.R"), 0), "idle", None)

        def call():
            for _ in range(calls):
                outputs(idle(bytes(48), {}, {"data": frame}, None))

        spent = 1000 * fastest([call], 5)[0][0] / calls
        yield at_most("A call to R with a frame of 300 × 5", spent, 0.5, " ms")
        if not commands.has_simdesign():
            yield skipped("  a coxph study against SimDesign", "SimDesign")
            return
        config = YAML(typ="safe").load(commands.CONFIGS / "cox.yaml")
        del config["methods"]["Exponential"]
        (folder / "cox.yaml").write_text(json.dumps(config))
        for name in ("cox.py", "cox.R"):
            shutil.copy(commands.CONFIGS / name, folder)
        peer = ["Rscript", str(commands.HERE / "simdesign.R"), "cox", str(replicates), "cox.R"]
        ours = commands.run_command("cox.yaml", replicates, "--no-report")
        works = [partial(run, one, folder) for one in (ours, [*ours, "--workers", "1"], peer)]
        (two, _), (one, _), (theirs, _) = fastest(works, 1)
    detail = f"{two:.1f} s, {one:.1f} s with one worker, and {theirs:.1f} s"
    yield at_least("  a coxph study against SimDesign", theirs / two, 1, detail)
