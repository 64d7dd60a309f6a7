"""Studies whose data are drawn a whole block at a time, with one worker and every row stored."""

import json
import sys
from functools import partial

from tools.benchmarks.commands import (
    EXAMPLES,
    HERE,
    has_simdesign,
    new_folder,
    run_command,
    simdesign,
)
from tools.benchmarks.measure import Row, at_least, at_most, fastest, run, skipped

FLAGS = "--workers", "1", "--no-report"


def t_tests(quick):
    replicates, rounds = (2, 1) if quick else (200_000, 3)
    with new_folder() as folder:
        script = [sys.executable, str(HERE / "plain_ttest.py"), str(replicates)]
        commands = run_command(EXAMPLES / "ttest-blocks.yaml", replicates, *FLAGS), script
        (ours, _), (theirs, _) = fastest([partial(run, one, folder) for one in commands], rounds)
        yield at_most(
            "The t tests in whole blocks, over a plain script",
            round(ours / theirs, 2),
            2,
            "×",
            f"{ours:.1f} s and {theirs:.1f} s",
        )
        if not has_simdesign():
            yield skipped("  a row against SimDesign's", "SimDesign")
            return
        few = min(replicates, 2000)
        row, theirs = (
            1e6 * ours / (16 * replicates),
            1e6 * simdesign("ttest", few, folder) / (16 * few),
        )
    yield at_least(
        "  a row against SimDesign's", theirs / row, 50, f"{row:.2f} µs and {theirs:.0f} µs"
    )


def idle(quick):
    rows, peers = (100, 25) if quick else (10**7, 50_000)
    study = {"seed": 1, "replicates": 1, "data": {"use": "blocks.py:data", "batch": 10_000}}
    study["methods"] = {"A": {"use": "idle.py:method", "batch": True}}
    with new_folder() as folder:
        (folder / "blocks.py").write_text(
            "def data(rng, replicates):\n    return rng.random(replicates)\n"
        )
        (folder / "blocks.yaml").write_text(json.dumps(study))
        works = [
            partial(run, run_command("blocks.yaml", count, *FLAGS), folder)
            for count in (1, rows + 1)
        ]
        (start_up, _), (whole, _) = fastest(works, 1 if quick else 2)
        ours = 1e6 * (whole - start_up) / rows
        yield Row("A row that does nothing, in whole blocks", f"{ours:.2f} µs")
        if not has_simdesign():
            yield skipped("  against SimDesign", "SimDesign")
            return
        few, many = (simdesign("idle", count, folder) for count in (2, 2 + peers))
    theirs = 1e6 * (many - few) / peers
    yield at_least("  against SimDesign", theirs / ours, 100, f"{theirs:.0f} µs")
