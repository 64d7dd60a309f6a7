"""Write the notes under an entry's table, saying only what bears on that table."""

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
    values = [one for name in measures for one in display.values(name)]
    fixed = {name: level for name, level in values[0].levels.items() if name not in dimensions}
    if "method" not in dimensions and len(estimates.design.methods) > 1:
        fixed["method"] = values[0].method
    if fixed:
        yield f"For {labels.of_levels(fixed)}."
    if estimates.averaged_levels and estimates.averaged_levels.levels:
        yield f"Values are averages over {estimates.averaged_levels.words(labels)}."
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
    if any(one.marked for one in values):
        yield f"{MARK} The method failed, warned, did not converge or gave no finite value."
    if any(one.measure in display.estimates.entry.best for one in values):
        yield "Nothing is in bold, since one data set cannot show which method is best."


def _of_many_replicates(display: Display, values: list[Measured]) -> Iterator[str]:
    yield _replicates(display, values)
    if any(one.marked for one in values):
        yield f"{MARK} Some replicates failed, warned, did not converge or were not finite."
        if display.estimates.view.cells.lost_different_replicates():
            yield (
                "The methods lost different replicates: `common: true` in a config, or "
                "the option `common` for a table, compares them on the same ones."
            )
    if any(one.is_best for one in values):
        yield "In bold are the methods that no other beats beyond Monte Carlo error."
        if among := [display.labels(one, "method") for one in display.estimates.entry.best_among]:
            yield f"Only these compete: {listing(among, most=20)}."
    yield from _obstacles(display, values)


def _obstacles(display: Display, values: list[Measured]) -> Iterator[str]:
    """State each rule that changed what is in bold, with the methods and measures that it did."""
    for obstacle, rule in _OBSTACLES.items():
        titles: dict[str, dict[str, None]] = defaultdict(dict)
        for one in values:
            if one.obstacle is obstacle:
                method = display.labels(one.method, "method")
                titles[method][display.measures[one.measure].title] = None
        cases = [f"{method} ({', '.join(own)})" for method, own in titles.items()]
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
            if known := [found for one in values if (found := scaled(display, one)).mcse >= 0]:
                (cell,) = digits.with_errors([max(known, key=lambda found: found.mcse)])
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

    size = span((one.estimate.replicates for one in values), "replicate")
    size += ", which all methods share" if display.estimates.entry.common else ""
    if display.estimates.averaged_levels:
        return f"Each averages {span((one.averaged for one in values), 'value')} from {size}."
    return f"Each cell has {size}."


def _expected(display: Display, values: list[Measured]) -> Iterator[str]:
    entry = display.estimates.entry
    if not (entry.expected and any(one.expected for one in values)):
        return
    if "expected" not in entry.hide:
        published = entry.expected.replicates
        source = f": {entry.expected.source.rstrip('.')}" if entry.expected.source else ""
        yield (
            f"{entry.expected_label} "
            f"({counted(published, 'replicate') if published else 'exact'}){source}."
        )
    if any(one.verdict == DISAGREES for one in values):
        yield f"{DISAGREES_MARK} Disagrees with the {entry.expected_label.lower()} value."
