"""Ordinary tables that are easily misread: pooled, thinned, or with their dates lost."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.readers import limits
from simstudy.readers.read import read_table
from simstudy.trend.series import series_of
from tests.support.lab import DATA
from tests.support.tables import BIAS, LONG, ONE, biases, points, refusal, save_workbook, written

QUARTERS = ["2020-01-01T00", "2020-04-01T00", "2020-07-01T00"]


@pytest.mark.parametrize("labels", [("small", "large"), (20, 50, 100)])
def test_scenarios_labelled_only_on_their_first_rows_are_not_pooled(tmp_path, labels):
    rows = [f"{'' if k else label},{k / 7}\n" for label in labels for k in range(9)]
    path = written(tmp_path, "size,est\n" + "".join(rows))
    assert 'told apart by "size"' in refusal(path)
    assert "Every row needs its own label" in refusal(path, by="size")


@pytest.mark.parametrize("suffix", ["", ".{}", "{}"], ids=["pandas", "as.data.frame", "rbind"])
@pytest.mark.parametrize("terms", [("const", "x"), ("x1", "x2"), ("x", "x2")])
def test_row_names_that_hold_scenarios_are_a_column(tmp_path, terms, suffix):
    names = [term + suffix.format(k) * (k > 0) for k in range(20) for term in terms]
    frame = pd.DataFrame({"est": np.tile([1.0, 2.0], 20) + np.repeat([-0.5, 0.5], 20)}, names)
    frame.to_csv(first := tmp_path / "a.csv")
    (frame + 2).to_csv(second := tmp_path / "b.csv")
    for table in (frame, first, [first, second]):
        assert 'told apart by "column 1"' in refusal(table)
    assert biases(first, method="column 1") == dict(zip(terms, [1, 2], strict=True))
    assert list(biases([first, second], where={"column 1": terms[1]}).values()) == [3]


def test_numbered_row_names_hide_no_scenario_and_are_none(tmp_path):
    frame = pd.DataFrame({"est": range(40)}, [f"run{k}.{term}" for k in range(20) for term in "ab"])
    assert 'told apart by "column 1"' in refusal(frame)
    assert list(biases(frame.set_axis([f"run{k}" for k in range(40)])).values()) == [19.5]
    assert list(biases(frame.set_axis([*range(20)] * 2)).values()) == [19.5]


def test_an_old_workbook_has_its_dates_and_a_merged_cell_in_each_row():
    found = points(DATA / "merged.xls", where={"region": "south"})
    assert found == dict(zip(QUARTERS, [15.5, 16.5, 17.5], strict=True))


def test_a_year_that_is_written_once_holds_for_the_rows_below(tmp_path):
    path = written(tmp_path, "Year,Quarter,y\n2019,Q4,4\n2020,Q1,5\n,Q2,6\n,Q3,7\n")
    assert points(path) == dict(zip(["2019-10-01T00", *QUARTERS], [4, 5, 6, 7], strict=True))


@pytest.mark.parametrize(
    "foot",
    ["Mean,9\nSD,9\n", "N,40\nMedian,9\n2.5%,9\n", "Largest gap,9\n", ",9\n,9\n", "Total,99\n"],
)
def test_summary_rows_at_the_foot_are_named(tmp_path, foot):
    text = ONE[["rep", "est"]].to_csv(index=False, header=["run", "est"]) + foot
    said = refusal(written(tmp_path, text))
    assert "t.csv:42: " in said
    assert "may mark a row of summaries" in said


def test_summary_rows_are_told_from_a_method_called_mean(tmp_path):
    rows = "method,rep,est\nml,1,1\nml,2,3\nmean,1,5\nmean,2,7\n"
    assert biases(written(tmp_path, rows)) == {"ml": 2, "mean": 6}
    assert "may mark a row of summaries" in refusal(written(tmp_path, rows + "Std. dev.,,9\n"))
    assert "may mark a row of summaries" in refusal(written(tmp_path, rows + "ml,Mean,9\n"))
    assert biases(written(tmp_path, rows.replace("ml", "2sls"))) == {"2sls": 2, "mean": 6}


@pytest.mark.parametrize(
    ("time", "value"), [("lt", "y"), ("ct", "limits.2"), ("month", "scaled"), ("decimal", "y")]
)
def test_the_classes_of_r_keep_their_times(time, value):
    times = [2020, 2020.25, 2020.5] if time == "decimal" else QUARTERS
    assert points(DATA / "classes.rds", [time], value) == dict(zip(times, [5, 6, 7], strict=True))


def test_periods_in_parquet_are_dates_to_a_process_that_did_not_write_them(tmp_path):
    months = pd.period_range("2020-01", periods=3, freq="M")
    pd.DataFrame({"y": [5, 6, 7]}, months).to_parquet(tmp_path / "t.parquet")
    command = [sys.executable, "-m", "simstudy", "fit", "t.parquet"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "First: 5 at 2020-01-01" in said


@pytest.mark.parametrize("years", ["2001-02 2002-03", "2001/02 2002/03", "2001-2002 2002-2003"])
def test_fiscal_years_are_years(tmp_path, years):
    assert points(written(tmp_path, "t,y\n{},5\n{},6\n".format(*years.split()))) == {
        2001: 5,
        2002: 6,
    }


def test_zoned_times_keep_their_clock_unless_its_change_would_fold_the_series(tmp_path):
    frame = pd.DataFrame({"y": [5, 6, 7]}, pd.to_datetime(QUARTERS).tz_localize("Europe/Berlin"))
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    assert list(points(tmp_path / "t.csv")) == list(points(tmp_path / "t.parquet")) == QUARTERS
    path = written(tmp_path, "t,y\n2020-10-25T02:00+02:00,5\n2020-10-25T02:00+01:00,6\n")
    assert points(path) == {"2020-10-25T00": 5, "2020-10-25T01": 6}


def test_a_date_and_a_time_of_day_are_joined(tmp_path):
    path = written(tmp_path, "Date,Time,y\n31/01/2020,9:00 AM,5\n31/01/2020,1:00 PM,6\n")
    assert points(path, ["Date", "Time"]) == {"2020-01-31T09": 5, "2020-01-31T13": 6}


@pytest.mark.parametrize("places", [["DE", "FR"], [276, 250]])
def test_several_series_are_pooled_only_on_purpose(lab, places):
    rows = [f"{geo},{t},{t + 10 * k}\n" for k, geo in enumerate(places) for t in range(4)]
    lab.write("t.csv", "geo,t,y\n" + "".join(rows))
    flags = ["fit", "t.csv", "--time", "t", "--value", "y"]
    said = lab.refused(*flags)
    assert all(part in said for part in ('"geo"', "--where", "--ignore"))
    series = series_of(read_table(lab.path / "t.csv"), ["t"], None, None, ["geo"])
    assert series.value.size == 8


def test_tied_times_beside_an_index_and_a_measurement_are_one_series(lab):
    rows = [f"{k},s{k},{k // 2},{k * k % 23},5\n" for k in range(20)]
    lab.write("t.csv", "index,id,t,weight,y\n" + "".join(rows))
    said = lab.cli("fit", "t.csv", "--time", "t", "--value", "y").stdout
    assert "20 points" in said


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("t,y\n2019,1\n,2\n,3\n2020,4\n,5\n,6\n", "", ':3: "" in the column "t" is no time'),
        ("t,q,y\n2019,Q3,1\n,Q4,2\n,Q1,3\n2020,Q2,4\n", "", ':3: "" in the column "t" is no time'),
        ("year,week,y\n2020,11,1\n2020,12,2\n", "--time year --time week", "2020-01-31"),
        ("land,2018,2019,2020\nDE,1.5,2,3\nFR,4.5,5,6\n", "", "run across the columns"),
        ("land\t2020-01\t2020-02\t2020-03\nDE\t1\t2\t3\n", "", "run across the columns"),
        ("t,y\n1,2\n2,Refused\n3,4\n", "--na -9", "--na"),
    ],
)
def test_a_refusal_names_the_cause(lab, text, flags, cause):
    lab.write("t.csv", text)
    assert cause in lab.refused("fit", "t.csv", *flags.split())


def test_a_column_without_values_suggests_formulas(lab):
    save_workbook(lab.path / "t.xlsx", a=[["t", "x", "y"], [1, 2, ""], [2, 3, ""]])
    assert "formulas" in lab.refused("fit", "t.xlsx", "--time", "t", "--value", "y")


def test_parquet_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    pd.DataFrame({"est": [1, 2], "log": "a" * 20_000}).to_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    assert path.stat().st_size < 10_000
    assert "once unpacked" in refusal(path)


def test_where_overlooks_rounding_error():
    table = LONG.assign(rho=np.where(LONG.n == 20, 0.1 + 0.2, 0.5))
    expected = {method: BIAS[20, method] for method in ("ml", "gee")}
    assert biases(table, where={"rho": 0.3}) == pytest.approx(expected)


@pytest.mark.parametrize("note", [r'"in \"glm\", twice"', '"C:\\"'])
def test_a_backslash_before_a_quote(tmp_path, note):
    assert list(biases(written(tmp_path, f'"note","est"\n{note},1\n"",3\n')).values()) == [2]


def test_a_table_can_be_compared_on_common_replicates(lab):
    lab.write("t.csv", "method,rep,est\na,1,1\na,2,3\na,3,8\nb,1,5\nb,2,7\nb,3,NA\n")
    flags = ["report", "t.csv", "--estimate", "est", "--truth", "0"]
    assert "for a table" in " ".join(lab.cli(*flags).stdout.split())
    lab.cli(*flags, "--common")
    assert lab.summary("results/t").query("measure == 'bias'").value.tolist() == [2, 6]
    assert "--truth 0 --common\n" in (lab.path / "results/t/report.md").read_text("utf-8")
    with pytest.raises(simstudy.InputError, match="needs `replicate=`"):
        biases(ONE.drop(columns="rep"), common=True)


def test_many_small_files_with_row_numbers_are_batches(tmp_path):
    for batch in range(10):
        pd.DataFrame({"est": [batch, batch + 1]}).to_csv(tmp_path / f"{batch}.csv")
    assert list(biases(sorted(tmp_path.glob("*.csv"))).values()) == [5]


def test_ignoring_row_names_leaves_other_columns_checked():
    names = [f"run{k}.{term}" for k in range(80) for term in "ab"]
    assert 'apart by "n"' in refusal(LONG.drop(columns="rep").set_axis(names), ignore="column 1")


@pytest.mark.parametrize("flag", ["truth", "df"])
def test_a_column_of_true_values_or_df_can_hide_scenarios(flag):
    table = LONG.drop(columns="rep")
    assert 'told apart by "n"' in refusal(table, **{flag: "n"})
    assert len(biases(table, by="n", **{flag: "n"})) == 4
    drawn = ONE.assign(mu=np.random.default_rng(0).normal(size=len(ONE)))
    assert biases(drawn, truth="mu") == pytest.approx({"ml": (drawn.est - drawn.mu).mean()})


def test_ignoring_the_replicates_numbers_hides_no_scenario():
    table = LONG.rename(columns={"rep": "i"})
    assert 'told apart by "n".' in refusal(table, truth="n")
    assert 'told apart by "n".' in refusal(table, truth="n", ignore="i")


def test_a_word_in_another_column_marks_no_summary(tmp_path):
    path = written(tmp_path, "rep,est,iters\n1,1,7\n2,2,9\n3,9,max\n")
    assert list(biases(path).values()) == [4]


@pytest.mark.parametrize(
    "rows",
    [[*range(25)] * 4, sorted([*range(25)] * 2), [*range(40), *range(5, 20)]],
    ids=["batches", "neighbours", "in part"],
)
def test_draws_that_repeat_are_refused_by_their_rows(rows):
    table = pd.DataFrame({"est": ONE.est.to_numpy()[rows]})
    first = next(row for row in rows if rows.count(row) > 1)
    places = [at + 1 for at, row in enumerate(rows) if row == first]
    assert f"row {places[1]} has the value of row {places[0]}" in refusal(table)


@pytest.mark.parametrize("size", [20, 200, 20_000])
def test_discrete_estimates_are_not_taken_for_repeats(size):
    rng = np.random.default_rng(size)
    for values in (
        rng.binomial(60, 0.5, size) / 60,
        rng.normal(size=size).round(1),
        rng.integers(15, size=size),
    ):
        for ordered in (values, np.sort(values)):
            assert list(biases(pd.DataFrame({"est": ordered})).values()) == pytest.approx(
                [values.mean()]
            )


def test_the_true_values_may_be_called_estimand():
    table = LONG.assign(estimand=LONG.n / 100).rename(columns={"n": "target"})
    expected = {(n, method): bias - n / 100 for (n, method), bias in BIAS.items()}
    assert biases(table, truth="estimand", estimand="target") == pytest.approx(expected)


def test_a_column_that_is_not_used_stops_no_file(tmp_path):
    odd = {"raw": [b"\xff", b""], "big": [10**30, 1], "fit": [object(), {}], "z": [1j, 2j]}
    assert list(biases(pd.DataFrame({"est": [1, 3], **odd})).values()) == [2]
    labels = {"why": {8: "Missing", 9: "Missing"}}
    frame = pd.DataFrame({"est": [1.0, 3.0], "why": np.int8([8, 9])})
    frame.to_stata(path := tmp_path / "t.dta", value_labels=labels, write_index=False)
    assert list(biases(path).values()) == [2]
    assert biases(path, method="why") == {"Missing (8)": 1, "Missing (9)": 3}


@pytest.mark.r
def test_rs_workspaces_fitted_models_long_integers_and_falling_years(tmp_path):
    code = """
    d <- data.frame(year = 2024:2022, est = c(1, 2, 6))
    d$fit <- rep(list(lm(dist ~ speed, cars)), 3)
    d$big <- structure(readBin(writeBin(c(1L, 1L, 3L, 1L, -2L, -1L), raw()), "double", 3), class = "integer64")
    note <- "no frame"; other <- cars
    saveRDS(d, "d.rds"); save(note, d, file = "one.RData"); save(d, other, file = "two.RData")
    """
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
    for name in ("d.rds", "one.RData"):
        assert list(biases(tmp_path / name).values()) == [3]
    assert points(tmp_path / "d.rds", ["year"], "big") == {
        2024: 2**32 + 1,
        2023: 2**32 + 3,
        2022: -2,
    }
    assert "`sheet=` among d, other" in refusal(tmp_path / "two.RData")
    assert list(biases(tmp_path / "two.RData", sheet="d").values()) == [3]
    cars = biases(tmp_path / "two.RData", sheet="other", estimate="speed", ignore="dist")
    assert list(cars.values()) == pytest.approx([15.4])
    assert 'Did you mean "other"?' in refusal(tmp_path / "two.RData", sheet="others")


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("year,month,day,hour,y\n2021,3,1,23,5\n2021,3,2,0,6\n", "hour year month day"),
        ("date,Hr,min,y\n2021-03-01,23,0,5\n2021-03-01,24,0,6\n", "date Hr min"),
    ],
)
def test_an_hour_may_have_a_column(tmp_path, text, time):
    assert points(written(tmp_path, text), time.split(), "y") == {
        "2021-03-01T23": 5,
        "2021-03-02T00": 6,
    }


def test_a_star_or_a_word_after_a_value_is_no_part_of_it(tmp_path):
    text = "Station\nyear mm temp\n2020 1 5\n2020 4 6*\n2020 7 7 Provisional\n"
    found = points(written(tmp_path, text), ["year", "mm"], "temp")
    assert found == dict(zip(QUARTERS, [5, 6, 7], strict=True))


def test_a_slip_in_the_first_row_is_no_note_and_day_numbers_are_mentioned(tmp_path):
    path = written(tmp_path, "est,se\nabout 1,1\n2,1\n3,1\n")
    assert '"about 1" in the column "est" is not a number' in refusal(path)
    table = read_table(written(tmp_path, "date,y\n43845,1\n43854,2\n"))
    series_of(table, [], None, None)
    assert "no calendar" in table.notes[0]
