"""Write the text of a table's cells: scaled, rounded and marked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simstudy.analysis.estimator import Measured
from simstudy.analysis.verdict import DISAGREES
from simstudy.core import digits
from simstudy.report.content import DISAGREES_MARK, MARK, CellText, Value
from simstudy.report.display import Display
from simstudy.stats.estimate import Estimate


def by_output(display: Display, measure: str) -> dict[str, list[Measured]]:
    """Group a measure's values by output, since each output has its own unit and decimals."""
    groups = defaultdict(list)
    for measured in display.values(measure):
        groups[display.output_of(measured)].append(measured)
    return groups


def scaled(display: Display, measured: Measured) -> Estimate:
    """Return an estimate with its value and MCSE in the unit shown, such as per cent."""
    found, scale = measured.estimate, display.scale_of(measured)
    return replace(found, value=found.value * scale, mcse=found.mcse * scale)


def cells_of(display: Display, measure: str, show: str) -> list[tuple[Measured, Any]]:
    """Pair each value of a measure with its cell, which is a number unless `show` is "text"."""
    if show != "text":
        values = display.values(measure)
        return [(measured, getattr(scaled(display, measured), show)) for measured in values]
    entry, cells = display.estimates.entry, []
    for output, values in by_output(display, measure).items():
        texts = _rounded(display, measure, output, values)
        for measured, text in zip(values, texts, strict=True):
            mark = MARK if measured.marked else ""
            if measured.estimate.unbounded:
                mark = f" ({digits.per_cent(measured.estimate.unbounded)} unbounded){mark}"
            if measured.verdict == DISAGREES:
                mark += DISAGREES_MARK
            mcse = "" if "mcse" in entry.hide or entry.is_single else text.mcse
            is_bold = bool(measured.is_best) and not entry.is_single
            cells.append((measured, Value(text.value, mcse, mark, is_bold)))
    return cells


def _rounded(
    display: Display, measure: str, output: str, values: list[Measured]
) -> Sequence[digits.Written]:
    """Round one output's estimates, as the entry's `digits` asks or else as their MCSEs allow."""
    asked, properties = display.estimates.entry.digits, display.measures[measure].properties
    estimates = [scaled(display, measured) for measured in values]
    if properties.has_mcse:
        decimals = asked.get(output, asked.get(measure)) if isinstance(asked, dict) else asked
        return digits.with_errors(estimates, decimals)
    if isinstance(asked, dict) and measure in asked:
        write = digits.p_value if properties.is_share else digits.rounded
        return [digits.Written(write(estimate.value, asked[measure])) for estimate in estimates]
    spell = digits.p_value if properties.is_share else digits.plain
    return [digits.Written(spell(estimate.value)) for estimate in estimates]


def limits_cell(display: Display, measured: Measured, cell: Value) -> CellText:
    if cell.value == digits.NOTHING:
        return ""
    return Value(" to ".join(limit_texts(display, measured, cell)))


def limit_texts(display: Display, measured: Measured, cell: Value) -> list[str]:
    """Write the lower and upper Monte Carlo limits, to the digits of the estimate's cell."""
    limits = measured.estimate.lower, measured.estimate.upper
    return [digits.like(display.scale_of(measured) * limit, cell.value) for limit in limits]


def expected_cell(display: Display, measured: Measured) -> Value:
    assert measured.expected
    return Value(str(measured.expected.times(display.scale_of(measured))))
