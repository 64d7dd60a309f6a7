"""The same numbers however a study is run, and however it grows."""

import pickle

import numpy as np
import pytest
from scipy import stats

from simstudy.core import streams
from tests.support.lab import STUDY, assert_same

GLOBAL = """
import random

def legacy(data, rng):
    order = sum(i * ord(letter) for i, letter in enumerate(set("abcdefgh")))
    return {"x": np.random.normal() + random.random() + rng.spawn(1)[0].random() + order}
"""


def test_workers_do_not_matter_but_the_seed_does(lab):
    lab.study(GLOBAL, replicates=3000, methods=STUDY["methods"] | {"C": "study.py:legacy"})
    one = lab.computed("--workers", 1)
    assert one.equals(lab.computed("--workers", 2))
    assert one.x.is_unique
    assert not (one.x == lab.computed("--seed", 0).x).any()


def test_a_librarys_draws_from_random_are_those_of_a_study_that_imports_it(lab):
    code = """
    import statistics

    def rarely(data):
        return {"x": statistics.NormalDist().samples(1)[0] if data[0] > 0 else 0}
    """
    found = []
    for more in ("", "import random"):
        lab.study(code + more, methods={"C": "study.py:rarely"})
        found.append(lab.computed())
    assert found[0].equals(found[1]) and found[0].x.nunique() > 10


@pytest.mark.parametrize("replicate", [17, 10**7])
def test_replay_gives_the_stored_number_of_a_study_that_draws_globally(lab, replicate):
    lab.study(GLOBAL, methods={"C": "study.py:legacy"})
    stored = lab.computed().query("n == 9").set_index("replicate").x
    done = lab.cli("replay", "study.yaml", "--method", "C", "--replicate", replicate, "--at", "n=9")
    value = float(done.stdout.removeprefix("x = "))
    assert stored.index[stored == value].tolist() == ([17] if replicate == 17 else [])


def test_replay_draws_the_data_once_however_late_the_replicate(lab):
    lab.study(
        "def loud(rng, n):\n    print('drawn')\n    return rng.random(n)", data="study.py:loud"
    )
    done = lab.cli("replay", "study.yaml", "--method", "A", "--replicate", "1e7", "--at", "n=5")
    assert done.stdout.count("drawn") == 1


def test_growing_a_study_changes_no_old_row(lab):
    lab.study()
    old = lab.computed()
    methods = {"New": "study.py:noisy", "B": "study.py:noisy", "A": "study.py:mean"}
    lab.config(replicates=45, factors={"shift": [1, 0], "n": [9, 7, 5]}, methods=methods)
    kept = lab.computed().query("shift == 0 and n != 7 and method != 'New' and replicate <= 30")
    assert_same(kept.drop(columns="shift"), old)


def test_methods_and_their_own_factors_share_data_and_streams(lab):
    lab.study(factors={"n": [5], "scale": [1, 2]})
    x = lab.computed().pivot(index="replicate", columns=["method", "scale"], values="x")
    assert x["A", 1].equals(x["A", 2].rename(("A", 1)))
    np.testing.assert_allclose(x["B", 2] - x["A", 1], 2 * (x["B", 1] - x["A", 1]))


def test_equal_numbers_share_a_stream_but_true_does_not():
    one, as_float, true = (streams.data_key(1, {"a": value}, {}) for value in (1, 1.0, True))
    assert one == as_float != true


def test_neighbouring_streams_are_uniform_and_independent():
    data = streams.data_key(0, {}, {})
    keys = data, streams.method_key(data, "A"), streams.data_key(1, {}, {})
    first = np.array(
        [[streams.generator(streams.entropy(key, r)).random() for r in range(5000)] for key in keys]
    )
    assert stats.kstest(first.ravel(), "uniform").pvalue > 0.001
    lagged = np.vstack([first, np.roll(first[0], 1)])
    assert np.abs(np.corrcoef(lagged) - np.eye(4)).max() < 4 / np.sqrt(5000)


def test_a_generator_can_be_pickled_and_can_seed_sobol_points():
    def make(replicate):
        return streams.generator(streams.entropy(b"key", replicate))

    assert pickle.loads(pickle.dumps(make(1))).spawn(1)[0].random() == make(1).spawn(1)[0].random()
    points = [stats.qmc.Sobol(2, rng=make(replicate)).random(2).tolist() for replicate in (1, 1, 2)]
    assert points[0] == points[1] != points[2]
