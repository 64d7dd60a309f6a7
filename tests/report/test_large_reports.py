"""A large study is reported a cell at a time, and gives what a small one does."""

import importlib
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import simstudy
from simstudy.core import listener
from simstudy.core.rows import Rows
from simstudy.store import cache_reader, export, export_reader, timings
from simstudy.store.record import read_record

CODE = """
import warnings

def shaky(data, rng):
    if (luck := rng.random()) < 0.1:
        raise ValueError('=no, "never"\\nagain')
    if luck > 0.9:
        warnings.warn("a, b")
    return {"x": data.mean(), "v": data[:2], "odd": np.inf if luck < 0.5 else np.nan}
"""
MEDIAN = {"values": [{"median": 0}]}
ENTRIES = [
    {"kind": "mean", "of": "v"},
    {"kind": "mean", "of": "seconds"},
    {"kind": "mean", "of": "x", "average_over": ["n"], "common": True},
    {"kind": "paired", "of": "x", "baseline": "A", "better": "lower"},
    {"kind": "boxplot", "of": "x", "expected": MEDIAN},
]


class Heard(simstudy.Listener):
    def __init__(self):
        self.news = []

    def notify(self, message):
        pass

    def progress(self, progress):
        self.news.append(str(progress))

    def computed(self):
        self.news.append("end")


def test_reading_in_pieces_changes_no_number_and_the_csv_has_every_row(lab, monkeypatch):
    lab.study(CODE, methods={"A": "study.py:mean", "B": "study.py:shaky"}, report=ENTRIES)
    lab.run()
    whole, rows = simstudy.load(lab.out), lab.rows(with_seconds=True)
    expected = whole.summary
    rows.to_parquet(lab.out / "replicates.parquet", row_group_size=7)
    monkeypatch.setattr(export_reader, "_DECODED_VALUES", 0)
    pieces = simstudy.load(lab.out)
    pd.testing.assert_frame_equal(pieces.summary, expected, check_exact=True)
    pieces.write(lab.out, report=False, csv=True)
    written = pd.read_csv(lab.out / "replicates.csv")
    assert rows.message.nunique() == 2
    pd.testing.assert_frame_equal(written, rows, rtol=1e-12, atol=0, check_dtype=False)


def test_rounds_stop_at_the_same_rows_if_no_cell_is_held(lab, monkeypatch):
    lab.study(replicates={"until": {"mean": 0.05}, "max": 2000})
    held = lab.computed()
    monkeypatch.setattr(cache_reader, "_HELD_WEIGHT", 0)
    assert held.replicate.max() > 100
    pd.testing.assert_frame_equal(lab.computed(), held)


def test_estimates_hold_no_more_than_a_few_cells(lab, monkeypatch):
    size, entries = 1000, [*ENTRIES[3:], *({"kind": "mean", "of": "x"} for _ in range(12))]
    lab.study(factors={"n": list(range(1, 26))}, replicates=1, report=entries)
    lab.run()
    design, rng = read_record(lab.out / "run.json").design, np.random.default_rng(1)
    fine = np.arange(1, size + 1), np.zeros(size, np.int8), np.full(size, None), np.ones(size)
    monkeypatch.setattr(export_reader, "_DECODED_VALUES", 0)
    monkeypatch.setattr(export_reader, "_HELD_BYTES", 0)
    monkeypatch.setattr(export, "_ROW_GROUP", 1)

    def peak(repeats):
        long = Rows(
            np.arange(1, repeats * size + 1), *(one.repeat(repeats) for one in fine[1:]), {}
        )
        long.outputs["x"] = rng.normal(size=len(long))
        # A cell in two row groups is copied, and only copies are traced.
        parts = ((key, half) for key in design.cell_keys() for half in (long[:1], long[1:]))
        tables = export.tables_of(design, ["x"], parts)
        with pq.ParquetWriter(lab.out / "replicates.parquet", next(tables).schema) as writer:
            for table in tables:
                writer.write_table(table)
        results = simstudy.load(lab.out)
        tracemalloc.start()
        try:
            assert results.verdict
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    importlib.import_module("scipy.special")  # or its import would be traced
    one_output = 8 * 50 * 20 * size  # bytes
    assert peak(20) - peak(1) < one_output / 2


@pytest.mark.parametrize("size", [1, 2, 7, 1000, 1001])
def test_the_median_time_is_exact_however_the_times_come(size, monkeypatch):
    monkeypatch.setattr(timings, "_BATCH", 16)
    rng = np.random.default_rng(size)
    times = {
        "spread": rng.lognormal(-9, 3, size),
        "close": 1 + 1e-9 * rng.random(size),
        "tied": rng.integers(0, 3, size) / 7,
    }
    parts = [(name, part) for name, own in times.items() for part in np.array_split(own, 5)]
    assert timings.median_and_total(lambda: parts) == {
        name: (np.median(own), pytest.approx(own.sum())) for name, own in times.items()
    }


def test_only_a_long_report_tells_its_progress(lab, monkeypatch):
    lab.study()
    lab.run()
    monkeypatch.setattr(listener, "_TOO_SHORT_TO_SHOW", 1e9)
    simstudy.load(lab.out).write(lab.out, report=False, csv=True, listener=(heard := Heard()))
    assert not heard.news
    monkeypatch.setattr(listener, "_TOO_SHORT_TO_SHOW", 0)
    monkeypatch.setattr(listener, "_BETWEEN_NEWS", 0)
    simstudy.load(lab.out).write(lab.out, csv=True, listener=heard)
    assert list(dict.fromkeys(heard.news)) == [
        *(f"{done} of 120 rows of replicates.csv" for done in (30, 60, 90, 120)),
        "end",
        *(f"{done} of 3 parts of the report made" for done in (1, 2, 3)),
    ]
    assert heard.news[-1] == "end"


def test_measures_cannot_be_a_plots_axis(lab):
    lab.study(report=[{"kind": "mean", "of": "x", "plot": {"x": "measure"}}])
    assert '"measure"' in lab.refused("run", "study.yaml")
