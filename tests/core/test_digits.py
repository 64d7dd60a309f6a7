"""Numbers as text, and infinite ones in each format."""

import io
import math

import docx
import pytest
from rich.console import Console

from simstudy.core import digits
from simstudy.report.content import Report, Section, Table, Value, plain_columns
from simstudy.report.formats import html, latex, markdown, spreadsheet, terminal, word
from simstudy.stats.estimate import Estimate


@pytest.mark.parametrize(
    ("number", "most", "text"),
    [
        (0.125, 2, "0.13"),
        (1234.5, 3, "1230"),
        (999999.7, 5, "1e6"),
        (-0.00002, 5, "-2e-5"),
        (0.1 + 0.2, 12, "0.3"),
        (-0.0, 3, "0"),
        (1.7976931348623157e308, 2, "1.8e308"),
    ],
)
def test_significant_digits(number, most, text):
    assert digits.short(number, most) == text


@pytest.mark.parametrize(
    ("number", "text"), [(math.inf, "∞"), (-math.inf, "−∞"), (math.nan, "n/a")]
)
def test_every_way_of_writing_a_number_knows_those_that_are_not_finite(number, text):
    written = {digits.rounded(number, 2), digits.short(number), digits.plain(number)}
    assert written | {digits.given(number), digits.like(number, "0.25")} == {text}
    for mcse in (math.nan, math.inf, 0.5):
        both = [Estimate(number, mcse, number, number, 9), Estimate(1.5, 0.25, 1, 2, 9)]
        for fixed in (None, 2):
            assert digits.with_errors(both, fixed) == [(text, ""), ("1.50", "0.25")]


def test_an_infinite_value_is_printed_in_every_format():
    rows = [["A", Value(digits.plain(math.inf))], ["B", Value(digits.plain(-math.inf))]]
    table = Table("t", "Width", ["Method"], plain_columns("Width"), rows)
    report, screen = Report("Study", sections=[Section("t", [table])]), io.StringIO()
    terminal.show_table(table, Console(file=screen))
    for text in (html.page(report), markdown.page(report), screen.getvalue()):
        assert (text.count("∞"), text.count("−∞")) == (2, 1)
    assert spreadsheet.table(table).split() == ["Method,Width", "A,∞", "B,−∞"]
    (grid,) = docx.Document(io.BytesIO(word.document(report))).tables
    assert [cell.text for cell in grid.columns[1].cells] == ["Width", "∞", "−∞"]
    assert r"A & $\infty$" in latex.table(table)
    assert r"B & $-$$\infty$" in latex.table(table)
