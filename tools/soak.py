"""python -m tools.soak [KILLS [SEED]]: kill runs and shards at random, and look for a lost row."""

import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import simstudy
from simstudy.store.log import Log
from simstudy.store.log_file import rows_of
from tests.support.lab import Lab

KEYS = ["n", "method", "replicate"]
SLOW = """
import os, time
def slow(data):
    time.sleep(float(os.environ.copy().get("DELAY", 0)))
    return {"x": data.sum()}
"""
KILLS_A_FOLDER = 25


def stored(lab):
    """Every row in the log and in the jobs' folders that the next run would reuse."""
    log = Log.of(lab.out)
    log_files = log.sound(file for writer in log.writers for file in log.files_of(writer))
    assert not log.damaged and not log.damaged_manifests
    rows = set()
    for log_file in log_files:
        whole = log_file.load()
        for piece in log_file.pieces:
            own = rows_of(whole, piece)
            columns = own.replicate.tolist(), own.outputs["x"].tolist(), own.seconds.tolist()
            rows.update((piece.key, *row) for row in zip(*columns, strict=True))
    return rows


def check_what_a_reader_gets(lab, whole):
    try:
        rows = simstudy.load(lab.out).replicates
    except simstudy.InputError as error:
        assert "holds no results" in str(error) or "does not exist" in str(error), error
        return
    if len(rows):
        assert rows.set_index(KEYS).x.equals(whole.x.loc[rows.set_index(KEYS).index])


def soak(kills, seed=0):
    """Count the kills that met a live run, those after it had stored rows, and those of shards."""
    moments, counts = random.Random(seed), Counter()
    while counts["kills"] < kills:
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder))
            lab.study(SLOW, replicates=2000, methods={"A": "study.py:slow", "B": "study.py:noisy"})
            whole, before = lab.computed().set_index(KEYS), set()
            for step in range(1, min(KILLS_A_FOLDER, kills - counts["kills"]) + 1):
                part = ["--shard", f"{moments.randint(1, 3)}/3"] if moments.random() < 0.4 else []
                # Some runs have little to do, so that kills also meet the collection and the export.
                delay = moments.choice(["0", "0.02"])
                process = lab.start("--replicates", str(80 * step), *part, DELAY=delay)
                process.stderr.readline()
                time.sleep(moments.choice([0.05, 0.3, 1.5]) * moments.random())
                process.send_signal(
                    moments.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT])
                )
                process.communicate()
                now = stored(lab)
                if process.returncode:
                    counts.update(kills=1, after_rows=now > before, of_shards=bool(part))
                assert now >= before  # with their timings, so that a recomputed row would show
                check_what_a_reader_gets(lab, whole)
                before = now
            lab.run()
            rows = lab.rows(with_seconds=True)
            assert rows.drop(columns="seconds").set_index(KEYS).equals(whole)
            # A job does not see another's rows, so one row may have been computed twice.
            times = defaultdict(set)
            for _, replicate, x, seconds in before:
                times[replicate, x].add(seconds)
            for row in rows.itertuples():
                assert row.seconds in times.get((row.replicate, row.x), [row.seconds])
    return counts


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a background job's runs ignore it
    counts = soak(*map(int, sys.argv[1:] or [1000]))
    print(
        f"{counts['kills']:,} kills, {counts['after_rows']:,} of them after new rows and "
        f"{counts['of_shards']:,} of shards: no row lost or changed."
    )
