"""Runs with their reports, as the rows and the outputs grow."""

import json
import os
from functools import partial

from tools.benchmarks.commands import SIMSTUDY, new_folder, run_command
from tools.benchmarks.measure import at_most, fastest, peak_megabytes, run

CODE = """
def data(rng, n):
    return rng.normal()

def estimate(data, scale):
    return {"x": scale * data, "se": scale}

def block(rng, replicates, n):
    return rng.normal(size=replicates)

def estimate_all(data, scale):
    return {"x": scale * data, "se": 0 * data + scale}

def many(data, count):
    return {f"x{index}": data + index for index in range(count)}
"""
ENTRIES = [
    {"kind": "mean", "of": "x"},
    {"kind": "performance", "estimate": "x", "se": "se", "truth": 0, "baseline": "A"},
    {"kind": "paired", "of": "x", "baseline": "A", "better": "lower"},
    {"kind": "boxplot", "of": "x"},
]


def _study(folder, name, conditions, step, arguments, entries=()):
    """Write a study of two methods, and return its config's name."""
    methods = {
        label: {"use": f"steps.py:{step}", "with": own}
        for label, own in zip("AB", arguments, strict=True)
    }
    study = {"seed": 1, "replicates": 1, "factors": {"n": list(range(1, conditions + 1))}}
    study |= {"data": "steps.py:data", "methods": methods, "report": list(entries)}
    (folder / "steps.py").write_text(CODE)
    (folder / f"{name}.yaml").write_text(json.dumps(study))
    return f"{name}.yaml"


def _tenfold(rows, most_megabytes, quick):
    """In 100 cells. The quick form is one run, which stands for both."""
    conditions, entries = (2, ENTRIES[:1]) if quick else (50, ENTRIES)
    sizes = [40] if quick else [rows // 10, rows]
    with new_folder() as folder:
        config = _study(
            folder, "rows", conditions, "estimate", [{"scale": 1}, {"scale": 2}], entries
        )
        commands = [run_command(config, size // (2 * conditions), "--csv") for size in sizes]
        found = fastest([partial(peak_megabytes, command, folder) for command in commands], 1)
    (small, _), (large, peak) = found[0], found[-1]
    what = f"{sizes[-1]:,} rows, report and CSV, against {sizes[0]:,}"
    yield at_most(what, large / small, 12, "×", f"{large:.1f} s and {small:.1f} s")
    yield at_most("  its largest process", peak, most_megabytes, " MB")


def growth(quick):
    return _tenfold(10**7, 600, quick)


def _in_blocks(folder, conditions, scales):
    """Write the study of all four entries with steps that take whole blocks."""
    arguments = [{"scale": scale} for scale in scales]
    config = _study(folder, "rows", conditions, "estimate_all", arguments, ENTRIES)
    study = json.loads((folder / config).read_text())
    study["data"] = {"use": "steps.py:block", "batch": 10_000}
    study["methods"] = {label: own | {"batch": True} for label, own in study["methods"].items()}
    (folder / config).write_text(json.dumps(study))
    return config


def diff(quick):
    """10⁶ rows on each side, in 100 cells, after an edit that changed every row."""
    conditions, replicates = (2, 20) if quick else (50, 10**4)
    with new_folder() as folder:
        for side, scales in {"old": (1, 2), "new": (1.1, 1.9)}.items():
            config = _in_blocks(folder, conditions, scales)
            run(run_command(config, replicates, "--no-report", "--out", side), folder)
        rounds, before = 1 if quick else 3, os.times()
        ((seconds, _),) = fastest([partial(run, [SIMSTUDY, "diff", "old", "new"], folder)], rounds)
        after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    what = f"diff of {2 * conditions * replicates:,} rows, with four entries"
    yield at_most(what, seconds, 5, " s", f"{cpu / rounds:.1f} s of CPU")


def caption(quick):
    """Five entries, of 24 cells with 1,000 replicates each. Every round has another caption."""
    with new_folder() as folder:
        arguments, entries = [{"scale": 1}, {"scale": 2}], [*ENTRIES, ENTRIES[0] | {"plot": "box"}]
        config, seconds = (
            _study(folder, "five", 2 if quick else 12, "estimate", arguments, entries),
            [],
        )
        run(run_command(config, 10 if quick else 1000), folder)
        for number in range(1 if quick else 5):
            entries[1] = entries[1] | {"caption": f"Caption {number}"}
            _study(folder, "five", 2 if quick else 12, "estimate", arguments, entries)
            seconds.append(fastest([partial(run, [SIMSTUDY, "report", config], folder)], 1)[0][0])
    yield at_most("a report of five entries, after a new caption", min(seconds), 1.5, " s")


def huge(quick):
    """10⁸ rows in 100 cells, in whole blocks. It needs 6 GB of disk, so it runs only when it is named."""
    conditions, replicates = (2, 20) if quick else (50, 10**6)
    with new_folder() as folder:
        config = _in_blocks(folder, conditions, (1, 2))
        ((seconds, peak),) = fastest(
            [partial(peak_megabytes, run_command(config, replicates), folder)], 1
        )
    what = f"{2 * conditions * replicates:,} rows with the report: the largest process"
    yield at_most(what, peak, 1000, " MB", f"{seconds:.0f} s")


def outputs(quick):
    """The quick form is one run, which stands for both."""
    counts, replicates = ([2], 2) if quick else ([2, 200], 1000)
    with new_folder() as folder:
        configs = [_study(folder, f"of{n}", 3, "many", [{"count": n}] * 2) for n in counts]
        works = [partial(run, run_command(config, replicates), folder) for config in configs]
        found = fastest(works, 1 if quick else 3)
    (few, _), (many, _) = found[0], found[-1]
    what = f"{counts[-1]} outputs with the default report, against {counts[0]}"
    yield at_most(what, many / few, 4, "×", f"{many:.1f} s and {few:.1f} s")
