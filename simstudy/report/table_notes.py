"""Write the notes under an entry's table, saying only what bears on that table."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from simstudy.analysis.estimator import Measured, Obstacle
from simstudy.analysis.verdict import DISAGREES
from simstudy.core import digits
from simstudy.core.errors import counted, listing
from simstudy.report.content import DISAGREES_MARK, MARK
from simstudy.report.display import Display
from simstudy.report.table_cells import by_output, scaled

# Why some values of a measure take no part in `best`, or stay in bold.
_OBSTACLES = {
    Obstacle.ERRS_TOO_OFTEN: "A method is not ranked where it errs over 1.5 times as often as it "
    "should",
    Obstacle.CANCELS: "An average is not ranked where errors of opposite sign cancel in it",
    Obstacle.ROWS_DISAGREE: "A method is not beaten unless that shows too on the replicates that "
    "the two have in common",
    Obstacle.FEW_IN_COMMON: "A method is not beaten by one with which it has fewer than 10 "
    "replicates in common",
    Obstacle.NOT_ON_COMMON_ROWS: "On a measure of your own, a method is not beaten by one that "
    "lost other replicates",
}


def notes_of(display: Display, measures: Sequence[str], dimensions: list[str]) -> Iterator[str]:
    """Yield the sentences that go under a table of these measures.

    `dimensions` are those that the table's rows and columns show.
    """
    estimates, labels = display.estimates, display.labels
    values = display.values(*measures)
    fixed = {name: level for name, level in values[0].levels.items() if name not in dimensions}
    if "method" not in dimensions and len(estimates.design.methods) > 1:
        fixed["method"] = values[0].method
    if fixed:
        yield f"For {labels.of_levels(fixed)}."
    if estimates.averaged_levels and estimates.averaged_levels.levels:
        yield f"Values are averages over {estimates.averaged_levels.words(labels)}."
    # Measures may share a sentence, such as that on their intervals, which is said only once.
    notes = " ".join(display.measures[name].note for name in measures)
    definitions = dict.fromkeys(filter(None, re.split(r"(?<=\.) +", notes.strip())))
    if estimates.entry.is_single:
        yield from _of_one_data_set(display, values)
        yield from (sentence for sentence in definitions if "MCSE" not in sentence)
    else:
        yield from _monte_carlo_error(display, measures)
        yield from _of_many_replicates(display, values)
        yield from definitions
    yield from _expected(display, values)


def _of_one_data_set(display: Display, values: list[Measured]) -> Iterator[str]:
    if any(measured.marked for measured in values):
        yield f"{MARK} The method failed, warned, did not converge or gave no finite value."
    if any(measured.measure in display.estimates.entry.best for measured in values):
        yield "Nothing is in bold, since one data set cannot show which method is best."


def _of_many_replicates(display: Display, values: list[Measured]) -> Iterator[str]:
    yield _replicates(display, values)
    if any(measured.marked for measured in values):
        yield f"{MARK} Some replicates failed, warned, did not converge or were not finite."
        if display.estimates.view.cells.lost_different_replicates():
            yield (
                "The methods lost different replicates: `common: true` in a config, or "
                "the option `common` for a table, compares them on the same ones."
            )
    if any(measured.is_best for measured in values):
        yield "In bold are the methods that no other beats beyond Monte Carlo error."
        among = [display.labels(label, "method") for label in display.estimates.entry.best_among]
        if among:
            yield f"Only these compete: {listing(among, most=20)}."
    yield from _obstacles(display, values)


def _obstacles(display: Display, values: list[Measured]) -> Iterator[str]:
    """State each rule that changed what is in bold, and for which methods and measures."""
    for obstacle, rule in _OBSTACLES.items():
        titles: dict[str, dict[str, None]] = defaultdict(dict)
        for measured in values:
            if measured.obstacle is obstacle:
                method = display.labels(measured.method, "method")
                titles[method][display.measures[measured.measure].title] = None
        cases = [f"{method} ({', '.join(titles[method])})" for method in titles]
        if cases:
            yield f"{rule}: {listing(cases, most=12)}."


def _monte_carlo_error(display: Display, measures: Sequence[str]) -> Iterator[str]:
    measures = [name for name in measures if display.measures[name].properties.has_mcse]
    if "mcse" not in display.estimates.entry.hide:
        if measures:
            yield "Monte Carlo standard errors are in parentheses."
        return
    largest = {}
    for name in measures:
        for output, values in by_output(display, name).items():
            estimates = [scaled(display, measured) for measured in values]
            known = [estimate for estimate in estimates if not math.isnan(estimate.mcse)]
            if known:
                (cell,) = digits.with_errors([max(known, key=lambda estimate: estimate.mcse)])
                titles = [
                    display.labels(output),
                    display.measures[name].title if len(measures) > 1 else "",
                ]
                largest[", ".join(filter(None, titles))] = cell.mcse
    parts = [f"{mcse} ({title})" if title else mcse for title, mcse in largest.items()]
    if parts:
        yield f"The largest Monte Carlo standard error is {', '.join(parts)}."


def _replicates(display: Display, values: list[Measured]) -> str:
    def span(numbers: Iterable[int], noun: str) -> str:
        ordered = sorted(numbers)
        least, most = ordered[0], ordered[-1]
        return counted(most, noun) if least == most else f"{least:,} to {most:,} {noun}s"

    size = span((measured.estimate.replicates for measured in values), "replicate")
    size += ", which all methods share" if display.estimates.entry.common else ""
    if display.estimates.averaged_levels:
        averaged = span((measured.averaged for measured in values), "value")
        return f"Each averages {averaged} from {size}."
    return f"Each cell has {size}."


def _expected(display: Display, values: list[Measured]) -> Iterator[str]:
    entry = display.estimates.entry
    if not (entry.expected and any(measured.expected for measured in values)):
        return
    if "expected" not in entry.hide:
        published = entry.expected.replicates
        source = f": {entry.expected.source.rstrip('.')}" if entry.expected.source else ""
        yield (
            f"{entry.expected_label} "
            f"({counted(published, 'replicate') if published else 'exact'}){source}."
        )
    if any(measured.verdict == DISAGREES for measured in values):
        yield f"{DISAGREES_MARK} Disagrees with the {entry.expected_label.lower()} value."
