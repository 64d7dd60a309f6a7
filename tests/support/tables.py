"""A small table of results, and ways to save and read tables."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.readers.read import read_table
from simstudy.readers.selection import selected
from simstudy.trend.series import series_of

RNG = np.random.default_rng(3)
LONG = pd.MultiIndex.from_product(
    [[20, 80], ["ml", "gee"], range(1, 41)], names=["n", "method", "rep"]
).to_frame(index=False)
LONG["est"] = RNG.normal(LONG.n / 100 + (LONG.method == "ml"))
BIAS = LONG.groupby(["n", "method"]).est.mean().to_dict()
ONE = LONG.query("n == 20 and method == 'ml'").drop(columns="n")


def biases(table, **flags):
    summary = simstudy.summarise(table, **{"estimate": "est", "truth": 0} | flags).summary
    keys = list(summary.columns[3 : summary.columns.get_loc("value")])
    return summary.query("measure == 'bias'").set_index(keys).value.to_dict()


def refusal(table, **flags):
    with pytest.raises(simstudy.InputError) as error:
        biases(table, **flags)
    return str(error.value)


def save_workbook(path, **sheets):
    """The least that is an .xlsx file. Each sheet is a list of rows."""

    def cell(value):
        text = f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return text if isinstance(value, str) else f"<c><v>{value}</v></c>"

    ns = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationship Id="{}" Type="' + ns + '/{}" Target="{}"/>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        top = link.format("book", "officeDocument", "xl/workbook.xml")
        book.writestr("_rels/.rels", f"<Relationships>{top}</Relationships>")
        tabs = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{ns}"><sheets>{tabs}</sheets></workbook>'
        )
        links = "".join(link.format(name, "worksheet", f"worksheets/{name}.xml") for name in sheets)
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )


def points(path, time=(), value=None, where=None):
    series = series_of(selected([read_table(path)], where or {}), time, value, None)
    times = (
        series.time.astype("M8[h]").astype(str) if series.time.dtype.kind == "M" else series.time
    )
    return dict(zip(times.tolist(), series.value.tolist(), strict=True))


def written(folder, text):
    (folder / "t.csv").write_text(text, newline="")
    return folder / "t.csv"
