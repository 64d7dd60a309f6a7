"""Reading a series from files of the kinds that people download."""

import numpy as np
import pandas as pd
import pytest

from simstudy.core.errors import InputError
from simstudy.readers.read import read_table
from simstudy.trend.series import series_of

MONTHS = pd.date_range("1999-01-01", periods=30, freq="MS")


@pytest.fixture
def read(tmp_path):
    def read(text, time=(), value=None, dates=None, decimal=None):
        (tmp_path / "series.csv").write_text(text)
        return series_of(read_table(tmp_path / "series.csv", decimal), time, value, dates)

    return read


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y-%m", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%m/%Y"),
        *("%b %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y", "%YM%m", "%Y%m%d", "%Y%m"),
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y%m%d%H", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates_read_the_same_in_every_spelling(read, spelling):
    series = read("when,y\n" + "".join(f'"{day:{spelling}}",{i}\n' for i, day in enumerate(MONTHS)))
    assert np.array_equal(series.time, MONTHS.to_numpy())
    assert series.value.tolist() == list(range(30))


@pytest.mark.parametrize(
    ("text", "gaps"),
    [
        ("t,y\n1,-.5\n2,1200.25\n3,3\n", 0),
        ("Global means, by year\nt,y\n1,-.5\n2,1200.25\n3,3\n4,***\n", 1),
        ("# Source: a, b\n#\nt,y\n3,3\n1,-0.5\n1.5,.\n2,1200.25\n", 1),
        ('"t";"y"\n"1";"-0,5"\n"2";"1.200,25"\n"3";"3"\n', 0),
        ('t,y\n1,−0.5\n2,"1,200.25"\n3,3\n,\n', 0),
        ('"","t","y"\n"1",1,-0.5\n"2",2,1200.25\n"3",3,3\n"4",4,NA\n', 1),
        ("# t y\n1.0   -5e-1\n2.0   1200.25\n 3.0  3\n", 0),
        ("1,-0.5\n2,1200.25\n3,3\n", 0),
        ("value,year\n-0.5,1\n1200.25,2\n3,3\n", 0),
        ('"","x"\n"1",-0.5\n"2",1200.25\n"3",3\n', 0),
        ("Quarter,Index\n1,-0.5\n2,1200.25\n3,3\n4,.a\n", 1),
        ("year,2020\n1,-0.5\n2,1200.25\n3,3\n", 0),
        ('y\n-0.5\n1200.25\n3\n""\n', 1),
        ("y\n-0,5\n1200,25\n3\n", 0),
        ("sep=;\nt;y;\n1;-0,5;\n2;1200,25;\n3;3;\nSource: us;;\n", 0),
    ],
)
def test_layouts_and_number_styles_read_the_same(read, text, gaps):
    series = read(text)
    assert (series.time.tolist(), series.value.tolist()) == ([1, 2, 3], [-0.5, 1200.25, 3])
    assert series.gaps == gaps


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1958,3,1.5,2\n1958,4,1.6,3\n", ":1: the header has 3 names, but the rows have 4"),
        ("t,y\n1,2\n2,3,4\n3,4\n4,5\n", ":3: this row has 3 fields"),
        ("t,y\n1,2\n2,3\n3,4x\n", ':4: "4x" in the column "y" is not a number'),
        ("t,y\n01/02/2020,1\n02/02/2020,2\n03/02/2020,3\n", "`dates=` day-first or month-first"),
        ("t,y\n2020-01-30,1\n2020-01-31,2\n2020-02-30,3\n", ':4: "2020-02-30" in the column "t"'),
        ("t;y\n1;1.120\n2;963\n", "`decimal=` point or comma"),
        ("i,a,b\n1,2,3\n2,3,4\n", 'choose `time=` and `value=` among the columns "i", "a", "b"'),
        ("name,city\nAda,Rome\nBo,Oslo\n", "no numeric column"),
        ("t\ty\n1\t999\n2\t1.000\n", "`decimal=` point or comma"),
        ('t,y,note\n1,1,a\n2,2,"open\n3,3,c\n', ":3: a quote in this row is not closed"),
        ("Year,Half,v\n2000,H1,1\n2000,H2,2\n", '"Half" may be part of the time'),
        ("t,y\n2000.11,1\n2000.12,2\n2001.01,3\n", "a year with a month or a week"),
        ("t,y\nJan 01,1\nJan 31,2\nFeb 01,3\n", "which part is the year"),
        ("t,y\n2000-2,1\n2000-3,2\n2000-4,3\n2001-1,4\n", "a month or a quarter"),
        ("a,b\n2,1\n1,2\n3,3\n", 'either "a" or "b" may be the time'),
        ("0,1\n1,-0.5\n2,3.5\n", ":1: this line may be a header"),
        ("t,y\n", "no rows"),
        ("", "no rows"),
        ("\x01\x02\0\0", "not a CSV"),
        ("PK\x03\x04\0\0", "cannot read the table"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, cause):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("clock", ["37:99", "25:00", "24:01", "9:60", "9:00:75", "13:00 am"])
@pytest.mark.parametrize(("time", "between"), [(["day"], " "), (["day", "at"], ",")])
def test_a_time_that_no_clock_shows_is_refused(read, clock, time, between):
    def text(last):
        rows = [f"06 Jan 2020{between}{at},1\n" for at in ("8:00", "9:00", last)]
        return ",".join([*time, "y\n"]) + "".join(rows)

    assert str(read(text("24:00"), time, "y").time[-1]).startswith("2020-01-07T00:00")
    with pytest.raises(InputError, match=f":4: .*{clock}"):
        read(text(clock), time, "y")


def test_flags_settle_what_is_ambiguous(read):
    series = read("t;y\n01/02/2020;1.120\n02/02/2020;963\n", dates="month-first", decimal="comma")
    assert (str(series.time[0])[:10], series.value[0]) == ("2020-01-02", 1120)


def test_names_above_a_row_of_units_still_choose_columns(read):
    assert read("t,y,z\ns,m,kg\n1,2,3\n2,4,6\n", time=["t"], value="z").value.tolist() == [3, 6]


def test_parquet_keeps_pandas_periods_and_index(tmp_path):
    frame = pd.DataFrame({"y": np.float32(0.1), "tags": [[1]] * 30}, MONTHS.to_period())
    frame.to_parquet(tmp_path / "series.parquet")
    series = series_of(read_table(tmp_path / "series.parquet"), (), None, None)
    assert np.array_equal(series.time, MONTHS.to_numpy())
    assert set(series.value) == {0.1}
