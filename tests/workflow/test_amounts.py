"""Studies that decide how much to run: `until` and `solve`."""

import math

import pytest
from scipy import optimize

from tests.support.lab import EXAMPLES, assert_same, wait_until
from tools.calibration.amounts import CURVES, OUTPUTS, searching, stopping, t_power

CODE = """
import os, time

def uniform(rng):
    time.sleep(float(os.environ.copy().get("DELAY", 0)))
    return rng.random()

def rising(data, k, n=1):
    return {"x": data < k / (k + 4 * n)}

def hump(data, k, n):
    return {"x": data < 0.9 * np.exp(-np.log(k / 20) ** 2)}

def fragile(data, k, rng):
    if rng.random() < 0.1:
        raise ValueError("no fit")
    return rising(data, k)
"""
UNTIL = {"replicates": {"until": {"mean": 0.03}, "max": 5000}}
SEARCH = {"for": "k", "between": [1, 200], "of": "x", "target": 0.5}
SOLVE = {
    "replicates": 1000,
    "solve": SEARCH,
    "data": "study.py:uniform",
    "methods": {"A": "study.py:rising"},
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_stopping_does_not_trust_luck(name):
    # Bounds of `make calibrate`, widened by three standard errors of 200 studies.
    found = stopping(name, 200)
    assert found.met == 1 and found.used <= 1.3
    assert abs(found.bias) < 0.25 + 3 / 200**0.5 and found.covered >= 0.86


@pytest.mark.parametrize("name", ["falling", "levels off", "threshold"])
def test_a_search_is_near_the_limit_of_precision(name):
    error, covered = searching(CURVES[name], 60)
    assert covered >= CURVES[name].least_cover - 0.11
    if not CURVES[name].shared:  # the limit is for independent data sets
        assert error <= 1.3 * CURVES[name].most_error


def test_each_condition_runs_until_all_its_methods_meet_the_target(lab):
    lab.study(**UNTIL, factors={"n": [2, 50]}, methods={"A": "study.py:mean"})
    lab.cli("run", "study.yaml")
    summary = lab.summary().query("measure == 'mean'")
    assert (summary.mcse <= 0.03).all()
    assert summary.replicates.tolist() == [pytest.approx(1 / 2 / 0.03**2, rel=0.3), 100]


def test_a_tighter_target_keeps_the_stored_rows(lab):
    lab.study(**UNTIL)
    lab.run()
    before = lab.rows(with_seconds=True)
    lab.config(replicates={"until": {"mean": 0.02}, "max": 5000})
    lab.run()
    after = lab.rows(with_seconds=True)
    assert len(after) > 2 * len(before) * 0.8 and len(after.merge(before)) == len(before)


def test_a_target_beyond_max_says_what_it_would_need(lab):
    lab.study(replicates={"until": {"mean": 0.001}, "max": 300}, methods={"A": "study.py:mean"})
    message = lab.run(status=1)
    needed = int(message.split("needs about ")[1].split()[0].replace(",", ""))
    assert needed == pytest.approx(1 / 5 / 0.001**2, rel=0.25) and len(lab.rows()) == 600


@pytest.mark.parametrize(
    "changes",
    [
        UNTIL
        | {
            "data": "study.py:uniform",
            "methods": {"A": {"use": "study.py:rising", "with": {"k": 20}}},
        },
        SOLVE,
    ],
)
def test_rounds_do_not_depend_on_workers_kills_or_the_cache(lab, changes):
    lab.study(CODE, **changes)
    expected = lab.computed("--workers", "1")
    process = lab.start("--workers", "2", DELAY="0.02")
    wait_until(lambda: any(lab.out.rglob("*.arrow")) or any(lab.out.rglob("*.parquet")))
    process.kill()
    process.communicate()
    lab.run("--workers", "2")
    assert_same(lab.rows(), expected)
    lab.config(**changes | {"replicates": 3000})
    lab.run()
    lab.config(**changes)
    lab.run()
    assert_same(lab.rows(), expected)


def test_the_t_test_needs_what_theory_says(lab):
    lab.cli("run", EXAMPLES / "power.yaml", "--out", lab.out)
    summary = lab.summary().set_index(["measure", "d"])
    for d in (0.2, 0.5, 0.8):
        found = summary.loc["solution", d]
        exact = optimize.brentq(lambda n, d=d: t_power(n, d) - 0.8, 5, 1000)
        assert abs(found.value - exact) < 3.5 * found.mcse < 0.06 * exact
        assert summary.value["smallest", d] == math.ceil(found.value)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"solve": SEARCH | {"between": [1, 8]}}, "stays below the target"),
        ({"solve": SEARCH | {"between": [200, 900]}}, "stays above the target"),
        ({"methods": {"A": "study.py:hump"}}, "both rises and falls"),
    ],
)
def test_no_solution_is_extrapolated(lab, changes, reason):
    lab.study(CODE, **SOLVE | changes)
    done = lab.cli("run", "study.yaml")
    assert reason in " ".join((done.stdout + done.stderr).split())
    assert lab.summary().query("measure == 'solution'").value.isna().tolist() == [True] * 2


def test_failures_are_counted_beside_a_solution_with_a_target_mcse(lab):
    amount = {"until": {"solution": 0.2}, "max": 20_000}
    lab.study(
        CODE, **SOLVE | {"methods": {"A": "study.py:fragile"}, "factors": {}, "replicates": amount}
    )
    shown = lab.cli("run", "study.yaml").stdout
    found = lab.summary().query("measure == 'solution'").iloc[0]
    failed = (lab.rows().status != "ok").sum()
    assert found.mcse <= 0.2 and abs(found.value - 4) < 0.7
    assert found.replicates == len(lab.rows()) - failed and f"{failed:,}" in shown


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"replicates": {"until": {"seconds": 0.1}, "max": 500}}, "does not repeat"),
        ({"replicates": {"until": {"cover": 0.1}, "max": 500}}, '"cover"'),
        (SOLVE | {"solve": SEARCH | {"for": "n"}}, "cannot be a factor too"),
        (SOLVE | {"solve": SEARCH | {"of": "y"}}, '"y"'),
        (SOLVE | {"solve": SEARCH | {"between": [9, 2]}}, "the lower one first"),
        (SOLVE | {"methods": {"A": "study.py:mean"}}, '"k"'),
    ],
)
def test_a_mistaken_amount_is_refused(lab, changes, cause):
    lab.study(CODE, **changes)
    assert cause in lab.refused("run", "study.yaml")


def test_check_counts_the_rows_of_a_search(lab):
    lab.study(CODE, **SOLVE)
    assert "2,000 rows" in lab.cli("check", "study.yaml").stdout
