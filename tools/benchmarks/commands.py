"""Whole commands, from the start of the process to its end."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
from ruamel.yaml import YAML

import simstudy
from simstudy.audit.auditor import Auditor
from tools.benchmarks.measure import Row, at_least, at_most, fastest, peak_megabytes, run, skipped

HERE = Path(__file__).parent
CONFIGS = HERE.parents[1] / "configs"
EXAMPLES = CONFIGS / "examples"
SIMSTUDY = str(Path(sys.executable).with_name("simstudy"))
IDLE_CODE = "def data(rng):\n    return rng.random()\n\ndef method(data):\n    return {'x': data}\n"
IDLE = "{seed: 1, replicates: 1, data: 'idle.py:data', methods: {A: 'idle.py:method'}}"


@contextmanager
def new_folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name, "idle.py").write_text(IDLE_CODE)
        Path(name, "idle.yaml").write_text(IDLE)
        yield Path(name)


def run_command(config, replicates, *flags):
    return [SIMSTUDY, "run", str(config), "--fresh", "--replicates", str(replicates), *flags]


@cache
def has_simdesign():
    probe = ["Rscript", "-e", "library(SimDesign)"]
    return shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode


def simdesign(study, replicates, folder):
    command = ["Rscript", str(HERE / "simdesign.R"), study, str(replicates)]
    return float(run(command, folder).split()[-1])


def _peer_in_turn(study, replicates, folder):
    """Return SimDesign's turn for `fastest`, and the list of the CPU times that it prints."""
    times = []

    def turn():
        if has_simdesign():
            times.append(simdesign(study, replicates, folder))

    return turn, times


def table1(quick):
    replicates = 2 if quick else 200
    command = run_command(CONFIGS / "table1.yaml", replicates)
    script = [sys.executable, str(HERE / "plain.py"), str(replicates)]
    with new_folder() as folder:
        peak = peak_megabytes(command, folder)  # also warms the compile cache
        works = [partial(run, one, folder) for one in (command, script, command)]
        (before, _), (theirs, _), (after, _) = fastest(works, 1 if quick else 2)
    ours = min(before, after)
    what = "Table 1 with its report, against a plain script"
    yield at_least(what, theirs / ours, 8, f"{ours:.2f} s and {theirs:.1f} s", aim=13)
    yield at_most("  its largest process", peak, 600, " MB")


def parallel(quick):
    replicates = 2 if quick else 20_000
    with new_folder() as folder:
        works = [
            partial(
                run, run_command(CONFIGS / "table1.yaml", replicates, "--workers", count), folder
            )
            for count in "212"
        ]
        (before, _), (one, _), (after, _) = fastest(works, 1)
    two = (before + after) / 2  # which cancels a steady drift
    yield at_most(f"Table 1 with {replicates:,} replicates, two workers", two, 90, " s")
    yield at_least("  against one worker", one / two, 1.7, f"{one:.1f} s")


def overhead(quick):
    rows = 100 if quick else 200_000
    with new_folder() as folder:
        works = [
            partial(run, run_command("idle.yaml", count, "--workers", "1", "--no-report"), folder)
            for count in (1, rows + 1)
        ]
        peer, peer_times = _peer_in_turn("idle", 2 + rows // 4, folder)
        (start_up, _), (whole, _), _ = fastest([*works, peer], 1 if quick else 4)
        ours = 1e6 * (whole - start_up) / rows
        yield at_most("The runner's cost per row, one worker", ours, 60, " µs")
        if not peer_times:
            yield skipped("  against SimDesign", "SimDesign")
            return
        theirs = 1e6 * (min(peer_times) - simdesign("idle", 2, folder)) / (rows // 4)
    yield at_least("  against SimDesign", theirs / ours, 5, f"{theirs:.0f} µs")


def _unbatched(folder):
    """Write the study that calls SciPy's t test once for each row, and return its config."""
    shutil.copy(EXAMPLES / "ttest_batch.py", folder)
    text = (EXAMPLES / "ttest-batch.yaml").read_text().replace(", batch: true", "")
    (folder / "unbatched.yaml").write_text(text)
    return folder / "unbatched.yaml"


def t_tests(quick):
    """The starter study, and the same with SciPy's test, in batches and not."""
    replicates, rounds = (3, 1) if quick else (2000, 5)
    with new_folder() as folder:
        configs = EXAMPLES / "ttest.yaml", EXAMPLES / "ttest-batch.yaml", _unbatched(folder)
        works = [
            partial(run, run_command(one, replicates, "--no-report"), folder) for one in configs
        ]
        peer, peer_times = _peer_in_turn("ttest", replicates, folder)
        (before, _), (starter, _), _, (after, _) = fastest(
            [works[1], works[0], peer, works[1]], rounds
        )
        batched = min(before, after)
        ((unbatched, _),) = fastest(works[2:], 1)
        first, *others = (
            pq.read_table(folder / "results" / one.stem / "replicates.parquet").drop_columns(
                "seconds"
            )
            for one in configs
        )
        same = all(map(first.equals, others))
        yield Row("The three forms of the t tests give the same outputs", str(same), "True", same)
        yield Row(
            "  SciPy's test, batched against not",
            f"{unbatched / batched:.3g}×",
            detail=f"{unbatched:.1f} s",
        )
    if not peer_times:
        yield skipped("  against SimDesign's CPU time", "SimDesign")
        return
    theirs = min(peer_times)
    for name, ours, floor in (("the starter study", starter, 1), ("batched", batched, 3)):
        detail = f"{ours:.2f} s and {theirs:.1f} s"
        yield at_least(f"  {name}, against SimDesign's CPU time", theirs / ours, floor, detail)


def solve(quick):
    """Time to a precision goes as time × squared error, which is averaged over searches."""
    searches, exact = 1 if quick else 12, 63.7656
    config = YAML(typ="safe").load(EXAMPLES / "power.yaml") | {"factors": {"d": [0.5]}}
    errors, seconds = [], []
    with new_folder() as folder:
        shutil.copy(EXAMPLES / "power.py", folder)
        for seed in range(searches):
            (folder / "power.yaml").write_text(json.dumps(config | {"seed": seed}))
            command = run_command("power.yaml", 200 if quick else 10_000, "--no-report")
            seconds.append(fastest([partial(run, command, folder)], 1)[0][0])
            summary = simstudy.load(folder / "results" / "power").summary
            errors.append(summary.query("measure == 'solution'").value.item() - exact)
        ours, our_error = np.mean(seconds), np.sqrt(np.mean(np.square(errors)))
        yield Row("A t test's sample size", f"{ours:.2f} s", detail=f"RMSE {our_error:.2f}")
        if not has_simdesign():
            yield skipped("  against SimSolve", "SimDesign")
            return
        printed = run(["Rscript", str(HERE / "simsolve.R"), str(searches)], folder)
    found = np.array(
        [line.split()[1:] for line in printed.splitlines() if line[:5] == "root "], float
    )
    theirs, their_error = found[:, 1].mean(), np.sqrt(np.mean((found[:, 0] - exact) ** 2))
    ratio = theirs * their_error**2 / (ours * our_error**2)
    detail = f"{theirs:.1f} s of CPU, RMSE {their_error:.2f}"
    yield at_least("  against SimSolve, at equal precision", ratio, 2, detail)


def audit(quick):
    """The audit's own time is counted whole, although part of it runs beside the workers."""
    spent, original = [], Auditor.check

    def timed(*arguments):
        started = time.perf_counter()
        found = original(*arguments)
        spent.append(time.perf_counter() - started)
        return found

    options = {"report": False, "replicates": 2 if quick else 20_000, "listener": _Silent()}
    with new_folder() as folder, mock.patch.object(Auditor, "check", timed):
        work = partial(simstudy.run, _unbatched(folder), out=folder / "out", **options)
        whole = fastest([work], 1)[0][0]
    share = 100 * sum(spent) / (whole - sum(spent))
    yield at_most(
        "The audit's addition to a run", share, 3, "%", f"{sum(spent):.2f} s of {whole:.0f} s"
    )


class _Silent(simstudy.Listener):
    def notify(self, message):
        pass


def start_up(quick):
    seconds = fastest([partial(run, [SIMSTUDY, "--help"], ".")], 1 if quick else 10)[0][0]
    yield at_most("simstudy --help", round(seconds, 3), 0.2, " s")


def shards(quick):
    """The shards are computed first, and only the `run` that collects them is timed."""
    replicates, counts = (40, (2, 4)) if quick else (10**6, (20, 200))
    seconds = []
    for count in counts:
        with new_folder() as folder:
            for shard in range(1, count + 1):
                options = {"replicates": replicates, "workers": 1, "listener": _Silent()}
                simstudy.run(
                    folder / "idle.yaml",
                    out=folder / "results" / "idle",
                    shard=(shard, count),
                    **options,
                )
            assert simstudy.load(folder / "results" / "idle").summary.replicates[0] == replicates
            collect = [SIMSTUDY, "run", "idle.yaml", "--replicates", str(replicates), "--no-report"]
            seconds.append(fastest([partial(run, collect, folder)], 1)[0][0])
    few, many = seconds
    yield at_most(f"Collecting {counts[1]} shards of {replicates:,} rows", many, 30, " s")
    yield at_most(f"  against {counts[0]} shards", many / few, 10, "×", f"{few:.1f} s")
