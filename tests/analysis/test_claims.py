"""Claims, and the tests of one value against a number or another value."""

import math

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.claims import judged_claims
from simstudy.analysis.comparing import against_number, against_value
from tests.support.made import NAN, analysed, close, events, normal, rows, study, with_mean


def _judged(cells, partial=False, **claim):
    (found,) = judged_claims(analysed(cells, claims=[{"measure": "mean"} | claim]), partial)
    return found


def _with_t(*t_values):
    return {(k, "A"): with_mean(t, 1) for k, t in enumerate(t_values)}


def _t(p):
    return stats.t.isf(p, 99)


def _student(t, df=99):
    return close((stats.t.sf(t, df), stats.t.cdf(t, df), t), 1e-7)


def test_a_claim_holds_if_every_cell_shows_it_at_one_per_cent():
    found = _judged(_with_t(9, _t(0.009), 5), above=0)
    assert (found.entry, found.claim.above, found.methods) == ("it", 0, ["A"])
    assert (found.verdict, found.cells, found.replicates_needed) == ("holds", 3, None)
    assert found.weakest.measured.condition == 1
    assert _judged(_with_t(9, _t(0.011)), above=0).verdict == "undecided"


def test_one_cell_among_several_refutes_a_claim_only_at_holms_level():
    assert _judged(_with_t(-_t(0.004)), above=0).verdict == "fails"
    assert _judged(_with_t(-_t(0.004), 5, 5), above=0).verdict == "undecided"
    assert _judged(_with_t(-_t(0.003), 5, 5), above=0).verdict == "fails"
    assert _judged(_with_t(5, -4, -6, -5), above=0).weakest.measured.condition == 2


def test_a_partial_run_can_refute_a_claim_but_not_show_it():
    found = _judged(_with_t(9), partial=True, above=0)
    assert (found.verdict, found.replicates_needed) == ("undecided", None)
    assert _judged(_with_t(9), partial=True, below=0).verdict == "fails"


@pytest.mark.parametrize(
    ("t", "verdict"), [(5, "holds"), (9, "undecided"), (14, "fails"), (-4, "fails")]
)
def test_between_is_two_bounds_on_one_cell(t, verdict):
    found = _judged(_with_t(t), between=[0, 10])
    assert (found.verdict, found.cells) == (verdict, 1)


def test_a_claim_covers_only_its_methods_and_levels():
    cells = {(k, m): with_mean(9 if (k, m) == (1, "B") else -9, 1) for k in (0, 1) for m in "AB"}
    assert _judged(cells, method="B", at={"k": 1}, above=0).verdict == "holds"
    found = _judged(cells, at={"k": 5}, above=0)
    assert (found.verdict, found.cells, found.weakest) == ("undecided", 0, None)


def test_a_claim_against_a_method_is_paired_and_skips_cells_where_it_is_not_run():
    noise, lead = 50 * normal(1, 100), with_mean(3, 1)
    cells = {(0, "B"): noise, (1, "A"): noise, (1, "B"): noise + lead}
    assert _judged(cells, above="A").verdict == "undecided"
    found = _judged(study(cells, when={"A": {"k": ["1"]}}), above="A")
    assert (found.verdict, found.cells, found.weakest.other.method) == ("holds", 1, "A")
    assert found.weakest.outcome.test == _student(stats.ttest_rel(noise + lead, noise).statistic)


def test_an_undecided_claim_says_how_many_replicates_might_decide_it():
    def needed(*t_values):
        return _judged(_with_t(*t_values), above=0).replicates_needed

    assert needed(9, 0.5, 2) == math.ceil(100 * (stats.norm.isf(0.01) / 0.5) ** 2)
    assert needed(0.1, -1, -2) == math.ceil(100 * (stats.norm.isf(0.01 / 3) / 2) ** 2)
    assert needed(2.35) == 101  # enough for z, but not for t
    assert needed(1e-7) is None
    assert _judged({"A": np.full(20, 0.5)}, above=0.5).replicates_needed is None
    assert _judged({"A": with_mean(9, 1, 9)}, above=0).replicates_needed == 10


def _values(cells, measure="mean", kind="mean", **keys):
    return analysed(cells, kind, **keys).values[measure]


def test_a_share_against_a_number_is_binomial():
    (one,) = _values({"A": events(30, 100)})
    assert against_number(one, 0.2) == close(
        (stats.binom.sf(29, 100, 0.2), stats.binom.cdf(30, 100, 0.2), 2.5)
    )


def test_an_average_of_shares_is_worth_the_replicates_that_its_mcse_implies():
    x = events(30, 100)
    (one,) = _values({(0, "A"): x, (1, "A"): x}, average_over="k")
    assert against_number(one, 0.2).z == close(0.1 / np.sqrt(0.16 / (2 * 99)))
    (one,) = _values({(0, "A"): 0 * x, (1, "A"): 0 * x}, average_over="k")
    assert against_number(one, 0.02).below == close(0.98**100)


def test_two_shares_take_mcnemars_test():
    first, second = _values({"A": events(45, 100), "B": events(30, 100)})
    assert against_value(first, second).above == close(stats.norm.sf(14 / np.sqrt(15)), 0.1)


@pytest.mark.parametrize("number", [15, 35])
def test_a_quantile_against_a_number_is_a_sign_test(number):
    (one,) = _values({"A": np.arange(1, 101)}, "q1", "boxplot")
    over, under = 100 - number, number - 1
    z = (over - 75 if number < 25 else 25 - under) / stats.binom.std(100, 0.25)
    expected = stats.binom.sf(over - 1, 100, 0.75), stats.binom.sf(under - 1, 100, 0.25), z
    assert against_number(one, number) == close(expected)


def test_a_root_is_tested_by_its_square():
    cells = {"A": np.sqrt(with_mean(4.3, 0.1)), "B": np.sqrt(with_mean(4, 0.04))}
    first, second = _values(cells, "rms", average="rms")
    assert against_number(first, 2) == _student(3)
    assert against_number(first, -2).z == close(83)
    assert against_value(first, second) == _student(5)


def test_a_ratio_is_tested_on_the_log_scale():
    cells = {"A": np.full(100, 2.5), "B": with_mean(2, 0.1)}
    _, one = _values(cells, "mean_ratio", relative_to={"method": "A"})
    assert against_number(one, 0.7) == _student(np.log(0.8 / 0.7) / 0.05)
    assert against_number(one, 0).z == close(20)


def test_seeing_no_rare_event_does_not_show_that_the_mean_is_small():
    (one,) = _values({"A": np.full(100, 2)})
    assert against_number(one, 2.01) == _student(-0.01 / np.sqrt(0.01 * 0.99 / 100))


def test_a_value_with_no_mcse_shows_nothing():
    first, second = _values(study({"A": rows(x=[5]), "B": with_mean(0, 1)}))
    for found in (
        against_number(first, 0),
        against_value(first, second),
        against_value(second, first),
    ):
        assert found == close((1, 1, NAN))


def test_a_comparison_has_the_replicates_of_the_smaller_cell():
    first, second = _values({"A": np.full(12, 0.5), "B": with_mean(2.5, 1)})
    assert against_value(second, first) == _student(2, 11)


def test_ten_replicates_are_enough_to_say_how_many_more_are_needed():
    found = _judged({"A": with_mean(1, 1, 10)}, above=0)
    assert found.replicates_needed == math.ceil(10 * stats.norm.isf(0.01) ** 2)


def test_a_share_against_a_plain_mean_takes_the_t_test():
    (share,), (other,) = _values({"A": events(50, 100)}), _values({"A": np.full(100, 0.4)})
    assert against_value(share, other) == _student(0.1 / stats.sem(events(50, 100)))


def test_two_win_rates_are_compared_on_the_same_replicates():
    cells = {"A": np.full(100, 0.5), "B": events(45, 100), "C": events(30, 100)}
    first, second = _values(cells, "win_rate", "paired", baseline="A", better="higher")
    assert (first.error() - second.error()).mcse == close(stats.sem(events(15, 100)))
