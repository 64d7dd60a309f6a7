"""Methods that take a block of replicates at once."""

import numpy as np
import pytest

from tests.support.lab import EXAMPLES, assert_same

BATCHED = """
def draws(data, rng):
    noise = [one.normal() for one in rng] if isinstance(rng, list) else rng.normal()
    return {"x": data.max(axis=-1) + noise}

def picky(data):
    if (data[..., 0] > 2).any():
        raise ValueError("too big")
    return {"x": data[..., 0]}

def crashes(data):
    if (data[..., 0] > 2).any():
        __import__("ctypes").string_at(0)
    return {"x": data[..., 0]}

def centred(data):
    return {"x": data[:, 0] - data.mean()}

def ragged(rng, n):
    return rng.normal(size=rng.integers(1, n))
"""


def methods(*names, batch=True):
    return {name: {"use": f"study.py:{name}", "batch": batch} for name in names}


def test_the_batched_t_tests_give_the_unbatched_rows(lab):
    for name in ("ttest", "ttest-batch"):
        lab.cli("run", EXAMPLES / f"{name}.yaml", "--replicates", 120, "--no-report", "--out", name)
    assert lab.rows("ttest").equals(lab.rows("ttest-batch"))
    assert 0 < lab.rows("ttest").rejected.mean() < 0.2


def test_streams_and_failures_are_those_of_the_unbatched_form(lab):
    names = "draws", "picky", "crashes"
    lab.study(BATCHED, replicates=150, methods=methods(*names))
    batched = lab.computed()
    lab.config(replicates=150, methods=methods(*names, batch=False))
    assert_same(batched, lab.computed())
    assert set(batched.status) == {"ok", "error", "crash"}


def test_blocks_are_fixed_by_replicate_number(lab):
    """`centred` depends on its whole block, so any other blocking would show."""
    lab.study(BATCHED, replicates=250, methods=methods("centred", batch="coupled"))
    lab.run("--replicates", 30)
    lab.run()
    rows = lab.rows()
    assert rows.equals(lab.computed("--workers", 1))
    done = lab.cli("replay", "study.yaml", "--method", "centred", "--replicate", 142, "--at", "n=5")
    assert np.float64(done.stdout[4:]) == rows.query("n == 5 and replicate == 142").x.item()


def test_data_of_unequal_shapes_is_refused_by_name(lab):
    lab.study(BATCHED, data="study.py:ragged", methods=methods("draws"))
    assert '"draws" has batch: true, but data has unequal shapes' in lab.refused(
        "run", "study.yaml"
    )


@pytest.mark.parametrize(
    ("pause", "replicates", "batch", "helps"),
    [
        (0.0005, 10**5, False, True),
        (0.0005, 10, False, False),
        (0.0005, 10**7, True, False),
        (0.01, 10**5, False, False),
    ],
    ids=["many short calls", "a short run", "batched already", "long calls"],
)
def test_check_says_when_a_batch_would_help(lab, monkeypatch, pause, replicates, batch, helps):
    monkeypatch.setattr("simstudy.api.pilot._SECONDS", 0.2)
    code = (
        f"import time\ndef waits(data):\n    time.sleep({pause})\n    return {{'x': data[..., 0]}}"
    )
    lab.study(code, replicates=replicates, methods=methods("waits", batch=batch))
    said = " ".join(lab.cli("check", "study.yaml").stdout.split())
    assert ("many short calls, of waits" in said) == helps
