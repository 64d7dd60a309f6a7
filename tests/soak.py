"""python -m tests.soak [KILLS]: kill runs at random moments, and look for a lost or changed row."""

import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import simstudy
from tests.lab import Lab

KEYS = ["n", "method", "replicate"]
SLOW = """
import os, time
def slow(data):
    time.sleep(float(os.environ.copy().get("DELAY", 0)))
    return {"x": data.sum()}
"""
KILLS_A_FOLDER = 25


def stored(lab):
    try:
        rows = simstudy.load(lab.out).replicates
        return rows.set_index(KEYS) if len(rows) else None
    except simstudy.InputError as error:
        assert "holds no results" in str(error) or "does not exist" in str(error), error
        return None


def soak(kills, seed=0):
    """Return how many kills met a live run, and how many of those came after it had stored rows."""
    moments, landed, after_storing = random.Random(seed), 0, 0
    while landed < kills:
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder))
            lab.study(SLOW, replicates=2000, methods={"A": "study.py:slow", "B": "study.py:noisy"})
            whole, before = lab.computed().set_index(KEYS), None
            for step in range(1, min(KILLS_A_FOLDER, kills - landed) + 1):
                # Some runs have little to do, so that kills also meet the export.
                process = lab.start(
                    "--replicates", str(80 * step), DELAY=moments.choice(["0", "0.02"])
                )
                process.stderr.readline()
                time.sleep(moments.choice([0.05, 0.3, 1.5]) * moments.random())
                process.send_signal(
                    moments.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT])
                )
                process.communicate()
                now = stored(lab)
                if process.returncode:
                    landed += 1
                    after_storing += now is not None and (before is None or len(now) > len(before))
                if before is not None:  # with its timing, so that a recomputed row would show
                    assert now.loc[before.index, ["x", "seconds"]].equals(before[["x", "seconds"]])
                if now is not None:
                    assert now.x.equals(whole.x.loc[now.index])
                before = now
            lab.run()
            assert lab.rows().set_index(KEYS).equals(whole)
            assert not list(lab.out.rglob("*unfinished"))
    return landed, after_storing


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a background job's runs ignore it
    landed, after_storing = soak(int(sys.argv[1]) if sys.argv[1:] else 1000)
    print(f"{landed:,} kills, {after_storing:,} of them after new rows: no row lost or changed.")
