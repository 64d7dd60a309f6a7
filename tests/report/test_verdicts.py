"""Verdicts: through the command line, and their error rates over simulated replications."""

import pytest
from scipy.stats import binom

from simstudy.config.entries import ExpectedValue
from simstudy.config.printed import Printed, usual_decimals
from simstudy.stats.agreement import Stated, compare
from simstudy.stats.estimate import Estimate
from tools.calibration.cases import CASES, TIES, coverage, disagreement

CODE = """
def near(data):
    return {"x": 0.704 + 0.001 * data.mean(), "rare": data[0] > 1.6}

def fragile(data):
    if data[0] > 2.2:
        raise ValueError("diverged")
    return {"x": 0.73 + 0.001 * data.mean(), "rare": data[0] > 2.1}
"""


def study(lab, *entries):
    lab.study(CODE)
    head = "seed: 3\nreplicates: 400\nfactors: {n: [4]}\ndata: study.py:sample\n"
    methods = "methods: {A: study.py:near, B: study.py:fragile}\nreport:\n"
    lab.write("study.yaml", head + methods + "".join(f"- {{{one}}}\n" for one in entries))


def mean_of(output, values, published=400):
    return f"kind: mean, of: {output}, expected: {{replicates: {published}, values: [{values}]}}"


def test_verdicts_allow_for_rounding_failures_and_ties_and_repeat_from_the_store(lab):
    wins = "kind: paired, of: rare, baseline: B, better: higher"
    cases = {
        mean_of("x", "{method: A, mean: 0.70}, {method: B, mean: 0.70}"): ["agrees", "disagrees"],
        mean_of("x", "{mean: 0.7}"): ["agrees", "agrees"],
        mean_of("x", "{mean: 7.0e-1}", 5000): ["inconclusive", "disagrees"],
        mean_of("x", "{mean: 1}, {method: A, mean: 0.70}"): ["agrees", "disagrees"],
        mean_of("x", "{mean: 0.70}", "null"): ["disagrees", "disagrees"],
        f"{wins}, expected: {{values: [{{win_rate: 0.48}}]}}": ["disagrees"],
    }
    study(lab, *cases)
    first = lab.cli("run", "study.yaml", "--workers", 1)
    assert "rows of 800 failed" in first.stdout
    lab.cli("report", "--out", "again")
    for summary in (lab.summary(), lab.summary("again")):
        assert summary.verdict.dropna().tolist() == [v for row in cases.values() for v in row]


def test_a_percentage_is_an_error(lab):
    study(lab, "kind: performance, estimate: x, p: x, expected: {values: [{power: 80.0}]}")
    message = lab.refused("run", "study.yaml")
    assert "study.yaml:7" in message
    assert "cannot be 80.0. Write percentages" in message
    study(lab, mean_of("rare", "{mean: 5.5}"))
    assert "cannot be 5.5. Write percentages" in lab.refused("run", "study.yaml", "--workers", 1)
    assert len(lab.rows()) == 800


@pytest.mark.parametrize(
    ("given", "decimals"),
    [("5.00", 2), ("1.2e-3", 4), ("1.20e3", -1), ("5.", 0), (0.25, 2), (5.0, None), (-3, None)],
)
def test_decimals_count_as_typed_and_survive_storage(given, decimals):
    stored = ExpectedValue(mean=given).model_dump_json()
    found = ExpectedValue.model_validate_json(stored).measures["mean"]
    assert found == Printed(float(given), decimals)


def test_a_bare_whole_number_takes_the_commonest_decimals():
    assert usual_decimals(map(Printed.of, ["0", "0", "0", "0.12", "0.07", "0.125"])) == 2


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_correct_study_seldom_disagrees_and_a_wrong_one_does(name, published):
    """The quick form of `make calibrate`, which allows for the noise of 150 replications."""
    right, wrong = disagreement(CASES[name], published, 150)
    assert right <= binom.ppf(0.99, 150, 0.02) / 150
    assert wrong >= binom.ppf(0.01, 150, CASES[name].power) / 150


@pytest.mark.parametrize("tied", TIES)
def test_win_rate_limits_cover(tied):
    assert 0.93 <= coverage(tied, 200) <= 0.97


def test_a_constant_agrees_with_its_own_first_digits():
    assert compare(Estimate(9 / 11, 0, 9 / 11, 9 / 11, 50), Stated(0.818)).p == 1
