"""A study's verdict on its expected values."""

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.estimates import estimates_of
from simstudy.analysis.verdict import judge
from simstudy.config.amount import Solve
from simstudy.report.kinds.solution import Solution
from tests.support.made import NAN, analysed, close, events, near, rows, study, with_mean

ZERO = [{"mean": 0}]


def _judged(cells, values=ZERO, published=None, planned=100, partial=False, **keys):
    expected = {"values": values, "replicates": published}
    (found,), verdict = judge([analysed(cells, expected=expected, **keys)], planned, partial)
    return list(found), verdict


def _with_p(*p_values):
    return {(k, "A"): with_mean(stats.t.isf(p / 2, 99), 1) for k, p in enumerate(p_values)}


def test_a_study_that_expects_nothing_has_no_verdict():
    found = analysed({"A": with_mean(0, 1)})
    assert judge([found], 100, False) == ([found], None)


def test_values_within_their_errors_agree():
    found, verdict = _judged({"A": with_mean(1.5, 1), "B": with_mean(-1, 0.5)})
    assert [(one.verdict, one.expected.value, one.expected_z) for one in found] == [
        ("agrees", 0, close(1.5)),
        ("agrees", 0, close(-2)),
    ]
    assert str(verdict) == (
        "Verdict: agrees. Holm's procedure at 1% rejects none of 2 expected values. "
        "The largest |z| is 2.00."
    )


def test_a_p_value_below_one_per_cent_is_not_enough_among_several():
    assert _judged(_with_p(0.004))[1].word == "disagrees"
    assert _judged(_with_p(0.004, 0.5, 0.5))[1].word == "agrees"


def test_holms_procedure_names_the_rejected_values_worst_first():
    found, verdict = _judged(_with_p(0.004, 0.5, 0.003))
    assert [one.verdict for one in found] == ["disagrees", "agrees", "disagrees"]
    assert verdict.rejected == (("it", found[2]), ("it", found[0]))
    assert str(verdict) == (
        "Verdict: disagrees. Holm's procedure at 1% rejects 2 of 3 expected values."
    )


def test_holms_procedure_spans_the_entries():
    entries = [analysed(_with_p(p), expected={"values": ZERO}) for p in (0.007, 0.5)]
    assert judge([analysed(_with_p(1e-9)), *entries], 100, False)[1].word == "agrees"


def test_a_partial_run_can_disagree_but_never_agree():
    (one,), verdict = _judged({"A": with_mean(1, 1)}, partial=True)
    assert one.verdict == "inconclusive"
    assert str(verdict) == (
        "Verdict: inconclusive. Of 1 expected value: for 1, the run is partial. "
        "None is rejected, and the largest |z| is 1.00."
    )
    assert _judged({"A": with_mean(9, 1)}, partial=True)[1].word == "disagrees"


@pytest.mark.parametrize(
    ("size", "planned", "word"),
    [(90, 100, "agrees"), (89, 100, "inconclusive"), (99, 99, "inconclusive")],
)
def test_agreement_needs_the_published_replicates_planned_and_nine_tenths_done(size, planned, word):
    _, verdict = _judged({"A": with_mean(0, 1, size)}, published=100, planned=planned)
    assert verdict.word == word
    assert ("fewer replicates than the 100 published" in verdict.reason) == (word != "agrees")


def test_agreement_needs_ten_replicates_and_an_mcse():
    assert _judged({"A": with_mean(1, 1, 10)})[1].word == "agrees"
    assert "fewer than 10 replicates" in _judged({"A": with_mean(1, 1, 9)})[1].reason
    _, verdict = _judged({"A": np.full(20, 1e200)}, [{"rms": 1}], average="rms")
    assert verdict.reason == "Of 1 expected value: for 1, the estimate or its MCSE is undefined."


def test_only_a_published_value_is_taken_to_be_rounded():
    cells, values = {"A": with_mean(1.3, 0.1)}, [{"mean": "1.2"}]
    assert _judged(cells, values)[0][0].expected_z == close(1)
    assert _judged(cells, values, 100)[0][0].expected_z == close(0.5 / np.sqrt(2))


def test_a_whole_number_takes_the_decimals_of_its_neighbours():
    cells = {"A": with_mean(1.105, 0.1), "B": with_mean(2, 0.1)}
    values = [{"method": "A", "mean": 1}, {"method": "B", "mean": "2.00"}]
    assert _judged(cells, values, 100)[0][0].expected_z == close(1 / np.sqrt(2))


def test_the_last_value_that_applies_is_used():
    cells = {(k, label): with_mean(0, 1) for k in (0, 1) for label in "AB"}
    values = [{"method": "B", "mean": 1}, {"at": {"k": 1}, "mean": 2}]
    found, _ = _judged(cells, values)
    assert [one.expected and one.expected.value for one in found] == [None, 1, 2, 2]


def test_a_value_that_was_planned_but_not_measured_leaves_doubt():
    cells = {key: with_mean(0, 1) for key in [(0, "A"), (0, "B"), (1, "A")]}
    values = [*ZERO, {"at": {"k": 1}, "method": "B", "mean": 0}]
    _, verdict = _judged(cells, values)
    assert verdict.word == "inconclusive"
    assert verdict.reason.startswith("Of 4 expected values: for 1, nothing was measured.")
    assert _judged(study(cells, when={"B": {"k": ["0"]}}), values)[1].word == "agrees"
    assert _judged(cells, [*ZERO, {"at": {"k": 7}, "mean": 0}])[1].word == "inconclusive"


def test_a_pair_is_not_planned_where_its_baseline_is_not():
    cells = {key: with_mean(0, 1) for key in [(0, "A"), (0, "B"), (1, "B")]}
    keys = {"kind": "paired", "baseline": "A", "better": "lower"}
    values = [{"difference": 0}, {"at": {"k": 1}, "difference": 0}]
    assert _judged(study(cells, when={"A": {"k": ["0"]}}), values, **keys)[1].word == "agrees"
    assert _judged(cells, values, **keys)[1].word == "inconclusive"


def test_a_measure_with_no_mcse_is_shown_but_not_judged():
    cells = {"A": with_mean(0, 1), "B": with_mean(1, 1)}
    keys = {"kind": "paired", "baseline": "A", "better": "lower", "measures": ["ties"]}
    (one,), verdict = _judged(cells, [{"ties": 50}], **keys)
    assert (one.expected.value, one.verdict, one.expected_z) == (50, "", near(NAN))
    assert str(verdict) == (
        "Verdict: inconclusive. No expected value is of a measure that has an MCSE."
    )


def test_a_spread_that_falls_short_is_judged_on_the_log_scale():
    x = with_mean(0, 0.1)
    value = np.sqrt(np.mean(x**2))
    mcse = stats.sem(x**2) / (2 * value)
    expected = value + 2.75 * mcse
    assert np.log(expected / value) * value / mcse < stats.t.isf(0.005, 99) < 2.75
    assert _judged({"A": x}, [{"rms": float(expected)}], average="rms")[1].word == "agrees"


def test_a_percentage_typed_for_a_share_is_pointed_out():
    _, verdict = _judged({"A": events(95, 100)}, [{"mean": 95}])
    assert '"x" is always 0 or 1. Its mean is a share from 0 to 1, so it cannot be 95' in str(
        verdict
    )
    assert _judged({"A": events(5, 100)}, [{"mean": 1}])[1].mistakes == ()
    assert _judged({"A": with_mean(0, 1)}, [{"mean": 95}])[1].mistakes == ()


@pytest.mark.parametrize(
    ("smallest", "word"), [(63, "disagrees"), (64, "agrees"), (65, "disagrees")]
)
def test_the_smallest_whole_level_stands_for_the_unit_below_it(smallest, word):
    levels = range(61, 67)
    cells = {(at, "A"): rows(x=with_mean(n, 0.1)) for at, n in enumerate(levels)}
    keys = {"for": "n", "between": [50, 80], "of": "x", "target": 63.3}
    solve = Solve.model_validate(keys | {"expected": {"values": [{"smallest": smallest}]}})
    found = estimates_of(Solution.of_search(solve), study(cells, [{"n": n} for n in levels]), {})
    (found,), verdict = judge([found], 100, False)
    (one,) = found.values["smallest"]
    gap = one.unrounded.value - np.clip(one.unrounded.value, smallest - 1, smallest)
    assert (verdict.word, one.expected_z) == (word, close(gap / one.unrounded.mcse))


def test_a_ratio_can_be_expected():
    cells = {"A": np.full(100, 2.5), "B": with_mean(2, 0.1)}
    values = [{"method": "B", "mean_ratio": 0.76}]
    found, verdict = _judged(cells, values, relative_to={"method": "A"})
    assert (verdict.word, found[-1].expected_z) == ("agrees", close(1))


def test_a_value_is_not_missed_at_a_level_where_no_method_was_to_run():
    simulation = study({"A": with_mean(0, 1)}, [{"k": 0}, {"k": 1}], when={"A": {"k": ["0"]}})
    assert _judged(simulation, [*ZERO, {"at": {"k": 1}, "mean": 0}])[1].word == "agrees"
