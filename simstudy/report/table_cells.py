"""Write the text of a table's cells: scaled, rounded and marked."""

from collections import defaultdict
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
    for one in display.values(measure):
        groups[display.output_of(one)].append(one)
    return groups


def scaled(display: Display, one: Measured) -> Estimate:
    """Return an estimate with its value and MCSE in the unit shown, such as per cent."""
    found, scale = one.estimate, display.scale_of(one)
    return replace(found, value=found.value * scale, mcse=found.mcse * scale)


def cells_of(display: Display, measure: str, show: str) -> list[tuple[Measured, Any]]:
    """Pair each value of a measure with its cell, which is a number unless `show` is "text"."""
    if show != "text":
        return [(one, getattr(scaled(display, one), show)) for one in display.values(measure)]
    entry, properties, cells = display.estimates.entry, display.measures[measure].properties, []
    for output, values in by_output(display, measure).items():
        found, fixed = [scaled(display, one) for one in values], entry.digits
        if isinstance(fixed, dict):
            fixed = fixed.get(output, fixed.get(measure))
        if properties.has_mcse:
            texts = digits.with_errors(found, fixed)
        elif isinstance(entry.digits, dict) and measure in entry.digits:
            write = digits.p_value if properties.is_share else digits.rounded
            texts = [digits.Written(write(one.value, entry.digits[measure])) for one in found]
        else:
            spell = digits.p_value if properties.is_share else digits.plain
            texts = [digits.Written(spell(one.value)) for one in found]
        for one, text in zip(values, texts, strict=True):
            mark = MARK if one.marked else ""
            if one.estimate.unbounded:
                mark = f" ({digits.per_cent(one.estimate.unbounded)} unbounded){mark}"
            if one.verdict == DISAGREES:
                mark += DISAGREES_MARK
            mcse = "" if "mcse" in entry.hide or entry.is_single else text.mcse
            is_bold = bool(one.is_best) and not entry.is_single
            cells.append((one, Value(text.value, mcse, mark, is_bold)))
    return cells


def limits_cell(display: Display, one: Measured, cell: Value) -> CellText:
    """Write the 95% Monte Carlo interval, to the digits of the estimate's own cell."""
    if cell.value == digits.NOTHING:
        return ""
    lower, upper = (display.scale_of(one) * x for x in (one.estimate.lower, one.estimate.upper))
    return Value(f"{digits.like(lower, cell.value)} to {digits.like(upper, cell.value)}")


def expected_cell(display: Display, one: Measured) -> Value:
    assert one.expected
    return Value(str(one.expected.times(display.scale_of(one))))
