"""Studies that stop when their claims are settled."""

import json

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.analysis.claims import judged_claims
from tests.support.lab import assert_same
from tools.calibration import settling

CODE = """
def uniform(rng, p):
    return rng.random()

def hit(data, p):
    return {"x": data < p, "u": data, "p_value": 0.01 if data < p else 0.5}

def spread(rows):
    return rows.x.std()
"""
ABOVE = {"measure": "mean", "above": 0.5}


def study(lab, levels, *claims, until=(), **entry):
    lab.study(
        CODE,
        replicates={"until": {"claims": True, **dict(until)}, "max": 1600},
        factors={"p": levels},
        data="study.py:uniform",
        methods={"A": "study.py:hit"},
        report=[{"kind": "mean", "of": "x", "claims": claims} | entry],
    )


def evenly(*shares, most=1600):
    """Outputs of 0 and 1 that have each share, as nearly as can be, at every count."""
    return np.diff(np.floor(np.outer(shares, np.arange(most + 1)) + 1e-9))[:, None]


def counts_of(values, *claims, **keys):
    found = settling.stopped({"kind": "mean", "of": "x", "claims": claims} | keys, values)
    cells = found.view.cells
    verdicts = [one.verdict for one in judged_claims(found, False, np.shape(values)[2])]
    return [cells.counts(key).rows for key in cells], *verdicts


def first_look_that_shows(share, level=0.0005):
    looks = (100, 200, 400, 800)
    shown = (n for n in looks if stats.binom.sf(round(share * n) - 1, n, 0.5) <= level)
    return next(shown, 1600)


def test_each_condition_stops_at_the_first_look_that_shows_its_claim():
    shares = 0.9, 0.65, 0.6, 0.57, 0.54
    expected = [*map(first_look_that_shows, shares)]
    assert expected == [100, 200, 400, 800, 1600]
    assert counts_of(evenly(*shares), ABOVE) == (expected, "holds")


def test_the_last_look_is_at_less_than_the_usual_level():
    assert 0.008 < stats.binom.sf(847, 1600, 0.5) < 0.01
    assert counts_of(evenly(848 / 1600), ABOVE) == ([1600], "undecided")
    assert counts_of(evenly(849 / 1600), ABOVE) == ([1600], "holds")


def test_a_refuted_claim_is_settled_everywhere_at_a_level_shared_among_its_cells():
    assert first_look_that_shows(0.67) < first_look_that_shows(0.67, 0.0005 / 4) == 200
    assert counts_of(evenly(0.33), ABOVE) == ([100], "fails")
    assert counts_of(evenly(0.5, 0.5, 0.9, 0.33), ABOVE) == ([200, 200, 100, 200], "fails")


def test_a_condition_goes_on_if_the_refutation_that_stopped_it_does_not_last():
    values = evenly(0.53, 0.6)
    values[1, 0, :100] = evenly(0.2)[0, 0, :100]
    slow = {"measure": "mean", "at": {"k": 1}, "between": [0.2, 0.65]}
    assert counts_of(values, ABOVE, slow)[0][0] == 1600


def test_a_condition_that_no_claim_covers_runs_to_the_end():
    assert counts_of(evenly(0.9, 0.9), ABOVE | {"at": {"k": 0}}) == ([100, 1600], "holds")


@pytest.mark.parametrize(
    ("keys", "claim"),
    [
        ({"average_over": "k"}, {"measure": "mean", "above": 0.7}),
        ({"relative_to": {"k": 0}}, {"measure": "mean_ratio", "at": {"k": 1}, "below": 0.7}),
    ],
)
def test_conditions_that_are_joined_stop_together(keys, claim):
    (first, second), verdict = counts_of(evenly(0.95, 0.55), claim, **keys)
    assert 100 < first == second < 1600 and verdict == "holds"


@pytest.mark.parametrize("keys", [{}, {"average": "rms"}])
def test_a_claim_about_anything_but_a_share_waits_for_the_last_look(keys):
    claim = {"measure": keys.get("average", "mean"), "above": 0.5}
    assert counts_of(10 * evenly(0.9), claim, **keys) == ([1600], "holds")


@pytest.mark.parametrize("name", ["a power of 0.8", "a ratio"])
def test_false_verdicts_are_rare_on_the_boundary(name):
    holds, fails, _ = settling.rates(settling.CASES[name], 60)
    assert max(holds, fails) <= stats.binom.ppf(0.999, 60, 0.01) / 60


def test_a_run_stops_early_and_its_report_judges_later_claims_by_the_looks(lab):
    study(lab, [0.95, 0.58], ABOVE)
    assert "Claim holds" in lab.cli("run", "study.yaml", "--strict").stdout
    first, second = (counts := lab.rows().groupby("p").size())[[0.95, 0.58]]
    assert first == 100 and second in (200, 400, 800, 1600)
    assert "with looks after 100, 200, 400, 800, 1,600" in (lab.out / "report.md").read_text(
        "utf-8"
    )
    assert f"{counts.sum():,} of them reused" in lab.run()
    fixed = lab.computed("--replicates", second)
    assert_same(lab.rows(), fixed[fixed.replicate <= fixed.p.map(counts)])
    lab.cli("verify", "study.yaml")

    # A bound that the first condition's rows beat at 1%, but not at the level of an early look.
    hits = lab.rows().query("p == 0.95").x.sum()
    bound = round(stats.beta.ppf(0.003, hits, 101 - hits), 4)
    study(lab, [0.95, 0.58], ABOVE | {"at": {"p": 0.95}, "above": bound})
    assert "Claim undecided" in lab.cli("report", "study.yaml").stdout
    study(lab, [0.95, 0.58], ABOVE | {"at": {"p": 0.95}, "above": 0.1}, of="u")
    assert "has not run to `max`" in " ".join(lab.cli("report", "study.yaml").stdout.split())
    lab.run()
    assert simstudy.load(lab.out).claims.verdict.tolist() == ["holds"]


def test_a_null_condition_and_a_measure_of_ones_own_run_to_the_end(lab):
    power = {"measure": "power", "at": {"p": 0.95}, "above": 0.5}
    size = {"measure": "power", "at": {"p": 0.05}, "below": 0.5}
    test = {"kind": "performance", "p": "p_value", "null_at": {"p": 0.05}, "claims": [power, size]}
    own = {"measure": "sd", "at": {"p": 0.9}, "above": 0.1}
    measures = ["mean", {"name": "sd", "use": "study.py:spread"}]
    study(lab, [0.05, 0.9, 0.95], ABOVE | {"at": {"p": 0.9}}, own, measures=measures)
    lab.config(
        **(config := json.loads((lab.path / "study.yaml").read_text()))
        | {"report": [*config["report"], test]}
    )
    lab.run()
    assert lab.rows().groupby("p").size().tolist() == [1600, 1600, 100]


def test_a_target_mcse_may_stand_beside_the_claims(lab):
    study(lab, [0.5, 0.8, 0.99], ABOVE | {"at": {"p": [0.8, 0.99]}}, until={"mean": 0.03})
    lab.run()
    assert lab.rows().groupby("p").size().tolist() == [400, 200, 100]


@pytest.mark.parametrize(
    ("until", "claims", "message"),
    [
        ({}, [], 'no entry of "report" has "claims"'),
        ({"claims": 0.01}, [ABOVE], '"claims" must be true or false'),
        ({"claims": False}, [ABOVE], "nothing is left to stop the study"),
        ({"mean": True}, [ABOVE], '"mean" takes a target MCSE'),
    ],
)
def test_mistakes_in_until_are_named(lab, until, claims, message):
    study(lab, [0.5], *claims, until=until)
    assert message in lab.refused("run", "study.yaml")
