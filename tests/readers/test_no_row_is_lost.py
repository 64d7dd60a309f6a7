"""A line that could be a row of data is read, or named in a refusal."""

import random
import re

import numpy as np
import pandas as pd
import pytest

from simstudy.core.errors import InputError
from simstudy.readers.read import read_table
from simstudy.readers.selection import selected
from tests.support.tables import LONG, biases, points, refusal, written

LABELS = ["A", "ols", "2sls", "0.1", "0.2", "7", "median", "Mean", "Total", "SD", "n", "max", "5%"]
LABELS += ["#2", "None", "Source", "Model 1: OLS", "Jan 2020", "est"]
FAILURES = ["failed", "error", "NA", "", "-", "did not converge"]
TITLES = [[], [], ["Results"], ["Results of 2024", ""], ["# seed: 1"]]


def random_table(rng):
    """Draw a table's names and rows. Some methods have only one row, and some rows have failed."""
    names = ["est", *rng.sample(["method", "rep", "se"], rng.randint(0, 3))]
    rng.shuffle(names)
    rows = []
    for label in rng.sample(LABELS, rng.randint(2, 4)):
        for replicate in range(1, 1 + rng.choice([1, 2, 9]) if rows else 10):
            row = {"method": label, "rep": str(replicate), "has_failed": rng.random() < 0.2}
            for name in ("est", "se"):
                row[name] = rng.choice(FAILURES) if row["has_failed"] else f"{rng.random():.4f}"
            rows.append(row)
    if rng.random() < 0.7:
        rng.shuffle(rows)
    if key := rng.choice([None, "has_failed", "has_failed", *names]):
        rows.sort(key=lambda row: row[key], reverse=rng.random() < 0.5)
    cells = [[row[name] for name in names] for row in rows]
    return names, [row for row in cells if any(row)]


def test_every_row_is_read_or_named_whatever_its_order_and_labels(tmp_path):
    rng, refused, tables = random.Random(1), 0, 600
    for _ in range(tables):
        names, rows = random_table(rng)
        separator, title = rng.choice(",;\t"), rng.choice(TITLES)
        if len(names) == 1 and len(title) == 1:  # where a title cannot be told from the header
            title = []
        text = "\n".join([*title, *map(separator.join, [names, *rows])])
        try:
            table = selected([read_table(written(tmp_path, text))], {}, ["method"])
        except InputError as error:
            line = re.search(r"t\.csv:(\d+): ", str(error))
            assert line, (text, error)
            assert 0 < int(line[1]) - len(title) - 1 <= len(rows), (text, error)
            refused += 1
            continue
        assert table.names == names, text
        columns = [table.text(at).to_pylist() for at in range(len(names))]
        assert list(map(list, zip(*columns, strict=True))) == rows, text
    assert refused < tables / 10


@pytest.mark.parametrize("label", ["A", "B"])
def test_failures_under_the_header_are_rows(lab, label):
    lab.write("t.csv", "method,est\n" + f"{label},failed\n" * 2 + "A,0.5\nA,1.5\n")
    flags = ["report", "t.csv", "--estimate", "est", "--truth", "0"]
    said = lab.refused(*flags)
    assert "t.csv:2: " in said
    assert "--na failed" in said
    assert len(read_table(lab.path / "t.csv")) == 4
    assert biases(lab.path / "t.csv", na="failed")["A"] == 1


def test_a_method_called_median_is_kept_below_numeric_ones(tmp_path):
    frame = pd.DataFrame({"trim": np.repeat(["0.1", "0.2", "median"], 3), "est": range(9)})
    for table in (frame, written(tmp_path, frame.to_csv(index=False))):
        assert biases(table, method="trim") == {"0.1": 1, "0.2": 4, "median": 7}


@pytest.mark.parametrize("order", [["p"], ["method", "p"]])
@pytest.mark.parametrize("flags", [{"p": "p"}, {}])
def test_sorting_by_a_result_makes_no_scenario_and_hides_none(order, flags):
    table = LONG.assign(p=np.exp(-LONG.est.abs()), large=LONG.est.abs() > 1.5).drop(columns="rep")
    unsorted, table = biases(table, by="n", **flags), table.sort_values(order)
    assert biases(table, by="n", **flags) == pytest.approx(unsorted)
    assert 'told apart by "n"' in refusal(table, **flags)


def test_a_variant_may_be_blank_but_not_left_out(tmp_path):
    def table(*methods):
        rows = [f"{method},{at}\n" for at, method in enumerate(methods)]
        return written(tmp_path, "family,variant,est\n" + "".join(rows))

    both = {"method": ["family", "variant"]}
    found = biases(table(*["a,", "b,", "b,raw"] * 2), **both)
    assert found == {"a": 1.5, "b": 2.5, "b, raw": 3.5}
    assert ':3: "" in the column "variant"' in refusal(table("b,raw", "b,", "b,"), **both)
    assert ':3: "" in the column "family"' in refusal(table("b,raw", ",cut"), **both)


def test_titles_with_numbers_do_not_hide_the_header(tmp_path):
    title = "Harbour\nGauge: 12 30 N, 4.5 m above datum\nSince 1990 by hand\nBlank means 0\n"
    rows = "".join(f" 2020 {month} 1.5 {month}.5\n" for month in (1, 4, 7))
    path = written(tmp_path, title + " year mm wind rain\n      m/s mm\n" + rows)
    assert list(points(path, ["year", "mm"], "rain").values()) == [1.5, 4.5, 7.5]


def test_a_line_that_may_be_the_header_is_offered(tmp_path):
    path = written(tmp_path, "Seed,42\nmethod,est\nA,0.5\nA,1.5\n")
    assert "give `header=` 2" in refusal(path)
    assert biases(path, header=2) == {"A": 1}
