"""`status` on a large study, and the cost of a long history."""

import shutil
from functools import partial

from tools.benchmarks.commands import SIMSTUDY, new_folder
from tools.benchmarks.measure import at_most, fastest, run

CODE = """
def draw(rng, replicates, n):
    return rng.normal(size=replicates)

def shifted(data):
    return {{"x": data + {shift}}}

def doubled(data):
    return {{"x": 2 * data}}
"""
CONFIG = """
seed: 1
replicates: {replicates}
factors: {{n: {levels}}}
data: {{use: "study.py:draw", batch: 1000}}
methods:
  A: {{use: "study.py:shifted", batch: true}}
  B: {{use: "study.py:doubled", batch: true}}
"""
STATUS, RUN = [SIMSTUDY, "status", "study.yaml"], [SIMSTUDY, "run", "study.yaml", "--no-report"]


def write(folder, shift, replicates):
    (folder / "study.py").write_text(CODE.format(shift=shift))
    (folder / "study.yaml").write_text(CONFIG.format(replicates=replicates, levels=[*range(50)]))


def status(quick):
    replicates = 10 if quick else 100_000
    with new_folder() as folder:
        write(folder, 0, replicates)
        run(RUN, folder)
        write(folder, 1, replicates)
        seconds = fastest([partial(run, STATUS, folder)], 1 if quick else 3)[0][0]
    yield at_most(
        f"status of {100 * replicates:,} rows, half stale, start-up included", seconds, 1, " s"
    )


def history(quick):
    """Each command meets one more edit, in a folder with 2 versions and in one with many."""
    versions, seconds = 3 if quick else 100, {"status": [], "run": []}
    with new_folder() as young, new_folder() as old:
        for shift in range(versions):
            write(old, shift, 1000)
            run(RUN, old)
            if shift == 1:
                shutil.copytree(old, young, dirs_exist_ok=True)
        for turn in range(1 if quick else 5):
            for folder in (young, old):
                write(folder, versions + turn, 1000)
            for name, command in (("status", STATUS), ("run", RUN)):
                pair = fastest([partial(run, command, folder) for folder in (young, old)], 1)
                seconds[name].append([spent for spent, _ in pair])
    for name, pairs in seconds.items():
        few, many = map(min, zip(*pairs, strict=True))
        yield at_most(
            f"{name} after {versions} versions, against 2", many / few, 1.2, "×", f"{few:.2f} s"
        )
