"""Steps in R."""

import json
import shutil
import time
from functools import partial

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from simstudy.languages.r.session import Function, Session
from simstudy.worker.outputs import outputs
from tools.benchmarks import commands
from tools.benchmarks.measure import at_most, fastest, run, skipped


def steps(quick):
    if not shutil.which("Rscript"):
        yield skipped("A call to R", "R")
        return
    with commands.new_folder() as folder:
        yield _call(folder, 1 if quick else 150)
        yield _glm(folder, *((2, 1) if quick else (3000, 2)))
        if not commands.has_simdesign():
            yield skipped("  a coxph study against SimDesign", "SimDesign")
            return
        yield from _cox(folder, *((2, 1) if quick else (2000, 5)))


_CALLED = """
idle <- function(data) c(x = 1)
fits <- function(data, count) {
  for (fit in seq_len(count)) lm(a ~ ., data)
  c(x = 1)
}
"""


def _call(folder, rounds):
    """The fits are all made in one call, so that their time is R's own."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    frame = frame.assign(count=np.arange(300), arm=pd.Categorical(["a", "b"] * 150))
    (folder / "called.R").write_text(_CALLED)
    session = Session(str(folder / "called.R"), 0)
    idle, fits = (Function(session, name, "", None) for name in ("idle", "fits"))
    count = 10  # so few that some round is left undisturbed

    def calls():
        for _ in range(count):
            outputs(idle(bytes(48), {}, {"data": frame}, {}))

    fit = partial(fits, bytes(48), {"count": count}, {"data": frame}, {})
    (ours, _), (theirs, _) = fastest([calls, fit], rounds)
    what = "A call to R with a frame of 300 × 5, over an lm fit of it"
    detail = f"{1000 * ours / count:.2f} ms and {1000 * theirs / count:.2f} ms"
    return at_most(what, ours / theirs, 1, "×", detail)


_LOGISTIC = """
draw <- function() {
  x <- rnorm(200)
  data.frame(x = x, y = rbinom(200, 1, plogis(0.5 * x)))
}
logistic <- function(data) {
  fit <- glm(y ~ x, binomial, data)
  c(estimate = coef(fit)[[2]], se = sqrt(vcov(fit)[2, 2]))
}
"""
_GLM = "{seed: 1, replicates: 1, data: 'glm.R:draw', methods: {Logistic: 'glm.R:logistic'}}"


def _glm(folder, replicates, rounds):
    (folder / "glm.R").write_text(_LOGISTIC)
    (folder / "glm.yaml").write_text(_GLM)
    (folder / "loop.R").write_text(f"{_LOGISTIC}rows <- replicate({replicates}, logistic(draw()))")
    ours, theirs = _seconds(
        [_study("glm.yaml", replicates, 1), ["Rscript", "loop.R"]], folder, rounds
    )
    return _ratio("  glm over a bare loop, one worker", ours, theirs, None, aim=1.25)


_TRIAL = """
trial <- function(n, shape, log_hr) {
  treated <- seq_len(n) %% 2
  time <- (rexp(n) / exp(log_hr * treated))^(1 / shape)
  data.frame(time = pmin(time, 2), died = time < 2, treated = treated)
}
"""


def _cox(folder, replicates, rounds):
    config = YAML(typ="safe").load(commands.EXAMPLES / "cox.yaml")
    del config["methods"]["Exponential"]
    (folder / "mixed.yaml").write_text(json.dumps(config))
    config["data"]["use"] = "cox.R:trial"
    (folder / "r.yaml").write_text(json.dumps(config))
    shutil.copy(commands.EXAMPLES / "cox.py", folder)
    (folder / "cox.R").write_text((commands.EXAMPLES / "cox.R").read_text() + _TRIAL)
    peer = ["Rscript", str(commands.HERE / "simdesign.R"), "cox", str(replicates), "cox.R"]

    ours, theirs = _seconds([_study("r.yaml", replicates, 1), [*peer, "1"]], folder, rounds)
    yield _ratio("  coxph, one worker, over SimDesign on one core", ours, theirs, 1.15, aim=1)

    in_r, mixed = (_study(name, replicates, 2) for name in ("r.yaml", "mixed.yaml"))
    in_r, theirs, mixed = _seconds([in_r, [*peer, "2"], mixed], folder, rounds)
    yield _ratio("  coxph, two workers, over SimDesign on two cores", in_r, theirs, 1.35, aim=1)
    yield _ratio("  the same, with our data from Python", mixed, theirs, 1.6, aim=1)


def _study(config, replicates, workers):
    return commands.run_command(config, replicates, "--no-report", "--workers", str(workers))


def _seconds(command_lines, folder, rounds):
    """Each command's mean time, with the start of R.

    The machine's speed drifts both ways within a run, so the least time would be the luckiest.
    """
    times = [[_elapsed(command, folder) for command in command_lines] for _ in range(rounds)]
    return np.mean(times, 0)


def _elapsed(command, folder):
    started = time.perf_counter()
    run(command, folder)
    return time.perf_counter() - started


def _ratio(what, ours, theirs, floor, aim=None):
    detail = f"{ours:.1f} s and {theirs:.1f} s"
    return at_most(what, round(ours / theirs, 2), floor, "×", detail, aim)
