"""The formats, layouts and flags of the tables that `fit` and `report` read."""

import bz2
import gzip

import numpy as np
import pytest

import simstudy
from simstudy.readers import limits
from simstudy.readers.read import read_table
from simstudy.readers.selection import selected
from simstudy.trend.series import series_of
from tests.support.lab import DATA
from tests.support.tables import BIAS, LONG, ONE, RNG, biases, refusal, save_workbook

ROWS = [list(LONG), *LONG.to_numpy().tolist()]
CODED = LONG.assign(method=(LONG.method == "ml").astype("int8"))
LABELS = {"method": {0: "gee", 1: "ml"}}
FORMATS = {
    "t.csv.gz": LONG.to_csv,
    "t.dta": lambda path: CODED.to_stata(path, value_labels=LABELS),
    "t.dta.gz": lambda path: CODED.to_stata(path, value_labels=LABELS, version=118),
    "t.xlsx": lambda path: save_workbook(path, rows=[["My results"], [], *ROWS], empty=[]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_pandas_means_and_is_refused_when_cut_short(tmp_path, name):
    FORMATS[name](path := tmp_path / name)
    assert biases(path, by="n") == pytest.approx(BIAS)
    path.write_bytes(path.read_bytes()[:700])
    assert "cannot read the table" in refusal(path, by="n")


def test_rds_keeps_factors_logicals_gaps_and_dates():
    assert biases(DATA / "tibble.rds", converged="ok") == pytest.approx({"ML": 0.35})
    table = read_table(DATA / "tibble.rds")
    assert str(series_of(table, ["day"], "est", None).time[-1]).startswith("2020-02-02T00")
    assert str(series_of(table, ["at"], "est", None).time[-1]).startswith("2020-01-30T09")
    assert "no data frame" in refusal(DATA / "list.rds")


def test_a_sheet_must_be_chosen_and_errors_name_its_row(tmp_path):
    save_workbook(path := tmp_path / "t.xlsx", a=ROWS, b=[*ROWS[:9], [20, "ml", 9, "oops"]])
    assert "`sheet=` among a, b" in refusal(path)
    assert biases(path, by="n", sheet="a") == pytest.approx(BIAS)
    assert 't.xlsx:10: "oops"' in refusal(path, sheet="b")


def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"est\n" + b"1\n" * 9000))
    (tmp_path / "t.bz2").write_bytes(bz2.compress(b"est\n" + b"1\n" * 9000, compresslevel=1))
    save_workbook(tmp_path / "t.xlsx", a=[["est"], *[[1]] * 9000])
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    for path in tmp_path.glob("t.*"):
        assert path.stat().st_size < 5000
        assert "once unpacked" in refusal(path)


RENAMED = LONG.rename(columns={"rep": "idrep"})


@pytest.mark.parametrize(
    "table",
    [
        RENAMED,
        RENAMED.sample(frac=1, random_state=0),
        RENAMED.sample(frac=0.95, random_state=0),
        RENAMED.query("n == 20 or idrep < 9"),
        LONG.drop(columns="rep"),
        LONG.assign(rep=range(len(LONG))),
    ],
    ids=["sorted", "shuffled", "rows lost", "unequal", "no numbers", "numbered through"],
)
def test_a_hidden_scenario_is_named(table):
    assert 'told apart by "n".' in refusal(table)
    assert biases(table, by="n") == pytest.approx(
        table.groupby(["n", "method"]).est.mean().to_dict()
    )
    assert biases(table, ignore="n") == pytest.approx(table.groupby("method").est.mean().to_dict())


def test_a_label_with_a_stray_tab_is_no_method_of_its_own():
    table = ONE.assign(method=ONE.method.mask(ONE.rep == 3, "ml\tgee"))
    assert 'row 3: "ml\tgee" in the column "method" has a tab' in refusal(table)


def test_outcomes_are_not_taken_for_scenarios():
    noisy = RENAMED.assign(positive=RENAMED.est > 0.5, steps=RNG.poisson(6, len(LONG)), seed=1)
    assert biases(noisy, by="n") == pytest.approx(BIAS)


def test_wide_tables_and_several_method_columns():
    wide = LONG.pivot(index=["n", "rep"], columns="method", values="est")
    assert biases(wide, estimate=["ml", "gee"], by="n") == pytest.approx(BIAS)
    assert "one of each" in refusal(wide, estimate=["ml", "gee"], se="ml", by="n")
    joined = {f"{method}, {n}": bias for (n, method), bias in BIAS.items()}
    assert biases(LONG, method=["method", "n"]) == pytest.approx(joined)


def test_estimands_have_their_own_truths_and_where_chooses():
    shifted = {key: bias - key[0] for key, bias in BIAS.items()}
    assert biases(LONG, estimand="n", truth={"20": 20, "80": 80}) == pytest.approx(shifted)
    assert '"80" has no `truth=`' in refusal(LONG, estimand="n", truth={"20": 0})
    assert biases(LONG, where={"n": 80.0, "method": ["ml"]}) == pytest.approx(
        {"ml": BIAS[80, "ml"]}
    )
    assert 'no row has "50"' in refusal(LONG, where={"n": 50})


def test_files_are_batches_unless_a_column_tells_them_apart(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    first, second = LONG[:80], LONG[80:]
    first.to_csv(paths[0])
    second.iloc[:, ::-1].to_csv(paths[1], sep=";", decimal=",", index=False)
    assert 'told apart by "n"' in refusal(paths)
    assert biases(paths, by="n") == pytest.approx(BIAS)
    assert biases(paths, ignore="n") == pytest.approx(LONG.groupby("method").est.mean().to_dict())
    assert "has the same rows" in refusal([paths[0]] * 2)
    second.assign(est=["x", *second.est[1:]]).to_csv(paths[1])
    assert 'b.csv:2: "x"' in refusal(paths, by="n")


def test_the_command_takes_the_flags_and_prints_them_back(lab):
    rows = LONG.assign(p=LONG.rep / 200, ok=np.where(LONG.rep > 20, "FALSE", "TRUE"))
    rows[:80].to_csv(lab.path / "a.csv.gz")
    rows[80:].to_csv(lab.path / "b.csv")
    flags = "a.csv.gz b.csv --p p --converged ok --by n --where method=ml"
    lab.cli("report", *flags.split())
    found = lab.summary("results/a")[["measure", "n", "value", "replicates"]]
    assert found.to_numpy().tolist() == [["power", 20, 0.5, 20], ["power", 80, 0.5, 20]]
    assert f"simstudy report {flags}" in (lab.path / "results/a/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text + f"Total,,{ONE.est.sum():.2f}\n",
        lambda text: text + f"Sum:,820,{ONE.est.sum()}\n",
        lambda text: text + ",,\nMade on Tuesday,,\n",
        lambda text: text.replace("\n", "\n,,mmHg\n", 1),
        lambda text: text.replace("\n", "\n,-,-\n", 1),
        lambda text: text.replace("\n", "\nname,count,mmHg\n", 1),
        lambda text: text.replace("m l", "m\u00a0l", 3).replace("m l", "m\tl\t", 2),
        lambda text: text + "m l,41,-99.0\nm l,42,failed\n",
    ],
    ids=["total", "totals", "footer", "units", "dashes", "full units", "spaces", "codes"],
)
def test_what_people_add_to_a_table_changes_nothing(tmp_path, change):
    text = ONE.assign(method="m l").to_csv(index=False)
    (tmp_path / "t.csv").write_text(change(text), "utf-8", newline="")
    assert biases(tmp_path / "t.csv", na=[-99, "failed"]) == pytest.approx({"m l": ONE.est.mean()})


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (",y,z\n2020-01-01,5,9\n2020-04-01,6,8\n2020-07-01,7,7\n", {"value": "y"}),
        ("yr,month,y\n2020,1,5\n2020,4,6\n2020,7,7\n", {"time": ["month", "yr"]}),
        ("yr,qtr,y\n2020,1,5\n2020,2,6\n2020,3,7\n", {"time": ["yr", "qtr"]}),
        ("a,b,c,y\n2020,1,1,5\n2020,4,1,6\n2020,7,1,7\n", {"time": ["a", "b", "c"]}),
        (";;y\n;;%\n2020;January;5\n2020;April;6\n2020;July;7\n", {}),
        (
            "t,y\nDigits,2\nSource,us\n2020Q1,5\n2020Q2,6\n2020Q3,7\n2020Q4,ND\n",
            {"header": 3, "value": "y"},
        ),
        (
            ",a,b\nCount,3,3\nID,1,2\nJan-2020,5,0\nApr-2020,6,0\nJul-2020,7,0\n",
            {"header": 3, "value": "1"},
        ),
        ("t,y\n2020-01,5\n2020-02,-9.90\n2020-03,x\n2020-04,6\n2020-07,7\n", {"na": ["-9.9", "x"]}),
        ("t,y\n2020-01,5\n2020-04,6\n2020-07,7\nTotal,18\n", {}),
    ],
)
def test_series_in_other_layouts(tmp_path, text, flags):
    (tmp_path / "t.csv").write_text(text)
    table = read_table(tmp_path / "t.csv", header=flags.get("header"), na=flags.get("na", ()))
    series = series_of(selected([table], {}), flags.get("time", ()), flags.get("value"), None)
    assert series.time.astype("M8[D]").astype(str).tolist() == [f"2020-0{m}-01" for m in "147"]
    assert series.value.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (",y,z\n0,5,9\n1,6,3\n2,7,7\n", "--value y", "choose --time"),
        (",y,z\n1990,5,9\n1991,6,8\n1992,7,7\n", "--value y", "choose --time"),
        ("t,y\n2020 Q1,1\n2020 JAN,2\n2020 FEB,3\n", "", "quarters and months are mixed"),
        ("a,b,y\n2020,1,5\n2020,2,6\n", "--time a --time b", "no clear unit"),
        ("a,month,y\n2020,1,5\n2020,13,6\n", "--time a --time month", ':3: "13"'),
        ("a,month,y\n2020,,5\n2021,,6\n", "--time a --time month", "every part of the --time"),
        ("year,y\n2020,\n2021,\n", "", "times but no values"),
        ("t,y\n1,2\n", "--header 9", "no names here"),
        ("t,y\n1,2\n", "--value y --value t", "--value can be given only once"),
    ],
)
def test_a_series_that_is_unclear_is_refused(lab, text, flags, cause):
    lab.write("t.csv", text)
    assert cause in lab.refused("fit", "t.csv", *flags.split())


@pytest.mark.parametrize(
    "command",
    ["run s.yaml --seed 1 --seed=2", "check s.yaml --mcse 1 --mcse 2", "report --out a --out b"],
)
def test_a_flag_that_cannot_repeat_is_an_error(lab, command):
    assert "can be given only once" in lab.refused(*command.split())


def test_quoted_numbers_in_a_config_are_numbers(lab):
    entry = {"kind": "performance", "estimate": "x", "truth": "0.5", "level": "0.9"}
    lab.study(replicates="20", seed="7", report=[entry])
    results = simstudy.run(lab.path / "study.yaml", out=lab.out, workers=1, report=False)
    means = results.replicates.groupby(["n", "method"]).x.mean()
    bias = results.summary.query("measure == 'bias'")
    assert bias.value.tolist() == pytest.approx((means - 0.5).tolist())
    assert set(bias.replicates) == {20}
