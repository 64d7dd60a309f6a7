"""The few rows that make a mean or a spread by themselves."""

import numpy as np
import pytest
from scipy import stats

from simstudy.stats.wild import wild_rows
from tests.support.made import NAN, analysed, close, events, floats, normal, rows, skewed


def _wild(*values):
    return wild_rows(floats(*values)).tolist()


def _even(size):
    return np.linspace(-1, 1, size)


@pytest.mark.parametrize("size", [30, 500])
def test_wild_rows_come_worst_first(size):
    assert _wild(NAN, 150, np.inf, 20, *100 + normal(1, size), 160) == [3, size + 4, 1]


@pytest.mark.parametrize(
    "values", [normal(1, 300), skewed(2, 300), events(3, 300), np.ones(50), skewed(3, 100) ** 2]
)
def test_ordinary_outputs_have_none(values):
    assert _wild(*values) == []


def test_twenty_rows_are_needed():
    assert (_wild(99, *_even(18)), _wild(99, *_even(19))) == ([], [0])


def test_a_wild_row_is_over_ten_robust_sds_out():
    values = floats(99, *_even(41))
    edge = np.median(values) + 10 * stats.median_abs_deviation(values, scale="normal")
    assert (_wild(edge - 0.01, *values[1:]), _wild(edge + 0.01, *values[1:])) == ([], [0])


@pytest.mark.parametrize(("size", "outer"), [(100, 5), (400, 8)])
def test_a_wild_row_is_five_times_as_far_as_the_outer_rows(size, outer):
    def wild(far, others):
        return _wild(far, *[-10] * others, *[0] * 20, *_even(size - others - 21))

    assert (wild(49, outer), wild(51, outer), wild(49, outer - 1)[0]) == ([], [0], 0)


def test_a_wild_row_raises_the_sd_by_a_fifth():
    rest = _even(1000)
    for far in (11.5, 12.8):
        is_wild = np.std([far, *rest]) > 1.2 * rest.std()
        assert _wild(far, *rest) == [0] * int(is_wild)
        assert is_wild == (far > 12)


def test_where_most_rows_are_zero_the_others_are_judged_among_themselves():
    zeros, others = [0] * 100, np.linspace(0.5, 1, 19)
    assert _wild(99, *zeros, *others) == [0]
    assert _wild(2, *zeros, *others) == _wild(99, *zeros, *others[1:]) == []


def test_an_entry_names_the_wild_replicates_once_and_gives_the_spread_without_them():
    tame = normal(1, 50)
    cells = {"A": rows(range(11, 63), x=[*tame, 90, -200]), "B": tame}
    (one,) = analysed(cells, "performance", truth=0, measures=["bias", "empse"]).wild
    assert (one.method, one.measure) == ("A", "empse")
    assert one.wild == ([62, 61], -200, close(tame.std(ddof=1)))


def test_a_wild_difference_is_found_among_the_pairs():
    tame = normal(1, 50)
    cells = {"A": rows(range(2, 53), x=np.ones(51)), "B": [7, *tame, 91]}
    (one,) = analysed(cells, "paired", baseline="A", better="lower").wild
    assert one.wild == ([52], 90, close(tame.mean() - 1))


def test_timings_and_methods_that_are_not_shown_are_never_wild():
    values = [*normal(1, 50), 90]
    cells = {"A": rows(x=values, seconds=values), "B": normal(2, 51)}
    assert analysed(cells, of="seconds").wild == ()
    assert [one.levels["output"] for one in analysed(cells, of=["x", "seconds"]).wild] == ["x"]
    assert analysed(cells, where={"method": "B"}, relative_to={"method": "A"}).wild == ()


@pytest.mark.parametrize(
    ("column", "names"),
    [("x", "bias rbias empse var mse rmse mae"), ("se", "modelse relerror width")],
)
def test_each_mean_or_spread_is_checked_on_the_values_behind_it(column, names):
    columns = {"x": normal(1, 50), "se": 5 + normal(2, 50)}
    columns[column][6] = 900
    for name in [*names.split(), "cover", "median_bias"]:
        found = analysed({"A": rows(**columns)}, "performance", truth=1, se="se", measures=[name])
        assert [one.wild.replicates for one in found.wild] == [[7]] * (name in names.split())


def test_a_root_mean_square_is_checked_but_not_at_a_hidden_reference():
    cells = {(0, "A"): [*normal(1, 50), 90], (1, "A"): normal(2, 51)}
    assert [one.condition for one in analysed(cells, average="rms").wild] == [0]
    assert analysed(cells, average="rms", where={"k": 1}, relative_to={"k": 0}).wild == ()


def test_a_missing_row_is_not_wild_however_small_the_others_are():
    assert _wild(NAN, 0.099, *_even(30) / 1000) == [1]
