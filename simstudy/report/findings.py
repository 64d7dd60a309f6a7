"""What a study found, in the few sentences that open its report."""

from collections.abc import Iterator

from simstudy.analysis.estimator import Measured
from simstudy.analysis.verdict import Verdict
from simstudy.errors import listing
from simstudy.report import digits
from simstudy.report.content import Value
from simstudy.report.display import Display
from simstudy.report.table_cells import expected_cell, scaled

_MOST_LISTED = 10


def notices(displays: list[Display], verdict: Verdict | None) -> list[str]:
    remarks = [
        f"For {_cell(display, one)}, {one.remark}."
        for display in displays
        for one in display.estimates
        if one.remark
    ]
    sentences = _first_of(list(dict.fromkeys(remarks)), "more have no solution")
    if verdict:
        rejected = _first_of(list(_rejected(displays, verdict)), "more disagree: see summary.csv")
        sentences += [str(verdict), *rejected]
    sentences += [
        f"{display.heading}: the values for {listing(expected.skipped, most=30)} in "
        f"{expected.file} were skipped."
        for display in displays
        if (expected := display.estimates.entry.expected) and expected.skipped
    ]
    return sentences


def _first_of(sentences: list[str], others: str) -> list[str]:
    rest = len(sentences) - _MOST_LISTED
    return sentences[:_MOST_LISTED] + [f"{rest:,} {others}."] * (rest > 0)


def _cell(display: Display, one: Measured) -> str:
    return display.labels.of_levels(one.levels | {"method": one.method})


def _rejected(displays: list[Display], verdict: Verdict) -> Iterator[str]:
    by_name = {display.estimates.entry.name: display for display in displays}
    for name, one in verdict.rejected:
        display = by_name[name]
        (cell,) = digits.with_errors([scaled(display, one)])
        value = cell.value if isinstance(cell, Value) else cell
        expected = f"{display.estimates.entry.expected_label.lower()} {expected_cell(display, one)}"
        yield (
            f"{display.heading}, at {_cell(display, one)}: {display.measures[one.measure].title} "
            f"is {value}, against the {expected} (z = {one.expected_z:.1f})."
        )
