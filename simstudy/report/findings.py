"""Say what a study found, in the few sentences that open its report."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from simstudy.analysis.cell_origins import Key
from simstudy.analysis.claims import FAILS, HOLDS, Judged
from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured, Obstacle
from simstudy.analysis.verdict import Verdict
from simstudy.core import digits
from simstudy.core.design import Condition
from simstudy.core.errors import counted, listing, without_home
from simstudy.report.display import Display, Labels, in_a_sentence
from simstudy.report.table_cells import expected_cell, scaled
from simstudy.stats.measures import MEASURES, RATIO

TO_SEE_THE_WORST = "To see the worst: "
_MOST_LISTED = 10
# Why a claim is undecided, other than by Monte Carlo error.
_OBSTACLES = {
    Obstacle.ROWS_DISAGREE: "But the two methods lost different replicates, and their own "
    "replicates disagree with those that they have in common.",
    Obstacle.FEW_IN_COMMON: "But the two methods have fewer than 10 replicates in common.",
    Obstacle.NOT_ON_COMMON_ROWS: "But the two methods lost different replicates: `common: true` "
    "compares them on the same ones.",
    Obstacle.ERRS_TOO_OFTEN: "But {method} errs over 1.5 times as often as it should, by missing "
    "the truth or rejecting a true null, so its lead shows nothing.",
    Obstacle.CANCELS: "But the average of {method} is of errors of opposite sign, which cancel.",
    Obstacle.STOPPED_EARLY: "But it has not run to `max`, which a claim needs unless it is about "
    "a share.",
}
# The command that computes a row again, given its levels, method and replicate. It is empty if
# there is none.
Replay = Callable[[Condition, str, int], str]


def conclusions(
    displays: list[Display], verdict: Verdict | None, claims: list[Judged]
) -> list[str]:
    """State the verdict, the expected values that it rejects or skips, and then each claim."""
    by_name = {display.estimates.entry.name: display for display in displays}
    sentences = []
    if verdict:
        rejected = [_rejected(by_name[name], measured) for name, measured in verdict.rejected]
        sentences += [str(verdict), *_first_of(rejected, "more disagree: see summary.csv")]
    for display in displays:
        expected = display.estimates.entry.expected
        if expected and expected.skipped:
            sentences.append(
                f"{display.heading}: the values for {listing(expected.skipped, most=30)} in "
                f"{expected.file} were skipped."
            )
    return sentences + [_claim(by_name[judged.entry], judged) for judged in claims]


def gaps(entries: Sequence[Estimates[Estimator]], labels: Labels) -> list[str]:
    """Count the values that good rows lack, and name the methods that conclusions pass over."""
    by_cell: dict[tuple[Key, str], int] = {}  # so that a value counts once, whoever reads it
    never: dict[str, set[str]] = defaultdict(set)
    for estimates in entries:
        by_cell |= estimates.view.cells.gaps()
        if estimates.entry.best or estimates.entry.claims:
            for label, output in estimates.view.cells.absent:
                if estimates.entry.keeps({"method": label}):
                    never[label].add(output)
    totals = Counter[str]()
    for (_, output), count in by_cell.items():
        # A vector's elements count together. The "\0" marks a column that is computed from
        # one of the entry's keys, such as a truth that is a formula.
        totals[output.partition("[")[0].lstrip("\0")] += count
    counts = [
        f"{counted(count, 'value')} of {labels.quoted(name)}" for name, count in totals.items()
    ]
    sentences = []
    if counts:
        sentences.append(f"Missing or not finite, in rows that did not fail: {listing(counts)}.")
    passed_over = [
        f"{labels(label, 'method')} never gives {listing([*map(labels.quoted, sorted(outputs))])}, "
        "and takes no part where that is needed."
        for label, outputs in sorted(never.items())
    ]
    return sentences + _first_of(passed_over, "more methods never give some output")


def doubts(displays: list[Display], replay: Replay) -> list[str]:
    """Say which searches have no solution, and which estimates rest on a few wild replicates."""
    remarks = {
        f"For {display.labels.of_levels(measured.place)}, {measured.remark}.": None
        for display in displays
        for measured in display.estimates
        if measured.remark
    }
    wild = [_wild(display, replay) for display in displays if display.estimates.wild]
    unsolved = _first_of([*remarks], "more have no solution")
    return unsolved + _first_of(wild, "more entries have wild replicates")


def claim_rows(claims: list[Judged], labels: Labels) -> Iterator[list[object]]:
    """Yield the header of `results.claims`, and then a row for each claim."""
    yield [
        "entry",
        "claim",
        "measure",
        "verdict",
        "cells",
        "weakest_cell",
        "value",
        "z",
        "replicates_needed",
    ]
    for judged in claims:
        place, value, z = None, math.nan, math.nan
        if weakest := judged.weakest:
            place = labels.of_levels(weakest.measured.place)
            value, z = weakest.measured.estimate.value, weakest.outcome.test.z
        about = [judged.entry, _statement(judged, labels), judged.claim.measure]
        yield [*about, judged.verdict, judged.cells, place, value, z, judged.replicates_needed]


def _first_of(sentences: list[str], others: str) -> list[str]:
    """Keep the first few sentences, and end with a count of the others."""
    rest = len(sentences) - _MOST_LISTED
    return sentences[:_MOST_LISTED] + ([f"{rest:,} {others}."] if rest > 0 else [])


def _rejected(display: Display, measured: Measured) -> str:
    source = display.estimates.entry.expected_label.lower()
    expected = f"{source} {expected_cell(display, measured)}"
    return (
        f"{display.heading}, at {display.labels.of_levels(measured.place)}: "
        f"{display.measures[measured.measure].title} "
        f"is {digits.estimated(scaled(display, measured))}, against the {expected} "
        f"(z = {digits.rounded(measured.expected_z, 1)})."
    )


def _statement(judged: Judged, labels: Labels) -> str:
    """Put a claim in words, such as "the RMSE of Firth is below that of ML where n = 50"."""
    claim = judged.claim
    if claim.name:
        return claim.name.rstrip(".")
    base = claim.measure.removesuffix(RATIO)
    title = claim.measure
    if base in MEASURES:
        title = MEASURES[base].title + (" ratio" if base != claim.measure else "")
    bounds = [
        f"{side} that of {labels(bound, 'method')}"
        if isinstance(bound, str)
        else f"{side} {digits.given(bound)}"
        for side, bound in claim.bounds(judged.methods)
    ]
    if claim.between:
        bounds = [f"between {' and '.join(map(digits.given, claim.between))}"]
    levels = []
    for name, given in claim.at.items():
        choices = given if isinstance(given, list) else [given]
        levels.append(f"{labels(name)} = {' or '.join(labels(level, name) for level in choices)}")
    methods = [labels(method, "method") for method in claim.method or ()]
    whose = f" of {' and '.join(methods)}" if methods else ""
    where = f" where {' and '.join(levels)}" if levels else ""
    return f"the {in_a_sentence(title)}{whose} is {' and '.join(bounds)}{where}"


def _claim(display: Display, judged: Judged) -> str:
    """Give a claim's verdict, the evidence for it, and what it leaves out."""
    statement = _statement(judged, display.labels)
    statement += "" if judged.claim.name else f" ({display.heading})"
    sentences = [f"Claim {judged.verdict}: {statement}.", *_evidence(display, judged)]
    if judged.share < 1:
        where = " in the cell with fewest" if judged.cells > 1 and judged.verdict != FAILS else ""
        sentences.append(f"It rests on {digits.per_cent(judged.share)} of the replicates{where}.")
    if judged.left_out:
        methods = listing([display.labels(label, "method") for label in judged.left_out])
        sentences.append(f"It leaves out {methods}, for want of an output that it needs.")
    return " ".join(sentences)


def _evidence(display: Display, judged: Judged) -> Iterator[str]:
    """Count the cells of a claim that holds. For any other, describe its weakest cell."""
    weakest, labels = judged.weakest, display.labels
    if judged.verdict == HOLDS:
        yield f"It covers {counted(judged.cells, 'cell')}."
    elif not weakest:
        yield f"No cell of {judged.entry} has a value for it."
    elif judged.is_partial and judged.verdict != FAILS:
        yield "It cannot hold until the run is complete."
    elif weakest.outcome.obstacle is Obstacle.NO_VALUE and weakest.outcome.culprit:
        yield f"There is no value at {labels.of_levels(weakest.outcome.culprit.place)}."
    else:
        # A bound is given unscaled, so the values are too.
        against = f", against {digits.estimated(weakest.other.estimate)}" if weakest.other else ""
        value = digits.estimated(weakest.measured.estimate)
        yield f"At {labels.of_levels(weakest.measured.place)}, the value is {value}{against}."
        if weakest.outcome.obstacle and weakest.outcome.culprit:
            method = labels(weakest.outcome.culprit.method, "method")
            yield _OBSTACLES[weakest.outcome.obstacle].format(method=method)
        if judged.replicates_needed:
            yield f"It would take at least {judged.replicates_needed:,} replicates to decide it."


def _wild(display: Display, replay: Replay) -> str:
    """Warn of an entry's wild replicates, citing the estimate that changes most without them."""

    def relative_change(measured: Measured) -> float:
        assert measured.wild
        without = measured.wild.without
        return abs(measured.estimate.value - without) / (abs(without) or 1e-300)

    measured = max(display.estimates.wild, key=relative_change)
    assert measured.wild
    cells = len({(wild.condition, wild.method) for wild in display.estimates.wild})
    shown = display.measures.get(measured.measure)
    title = shown.title if shown else measured.measure
    scale = display.scale_of(measured)
    value, without = (
        digits.plain(scale * number, 3)
        for number in (measured.estimate.value, measured.wild.without)
    )
    command = replay(measured.levels, measured.method, measured.wild.replicates[0])
    worst = f"The worst is {digits.plain(measured.wild.worst, 6)}."
    if command:
        worst = TO_SEE_THE_WORST + without_home(command)
    return (
        f"{display.heading}: a few wild replicates weigh heavily in {counted(cells, 'cell')}. At "
        f"{display.labels.of_levels(measured.place)}, the {in_a_sentence(title)} is {value}, and "
        f"{without} without {len(measured.wild.replicates):,} of the "
        f"{measured.estimate.replicates:,}. Nothing is dropped. {worst}"
    )
