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
    by_name, sentences = {display.estimates.entry.name: display for display in displays}, []
    if verdict:
        rejected = [_rejected(by_name[name], one) for name, one in verdict.rejected]
        sentences += [str(verdict), *_first_of(rejected, "more disagree: see summary.csv")]
    sentences += [
        f"{display.heading}: the values for {listing(expected.skipped, most=30)} in "
        f"{expected.file} were skipped."
        for display in displays
        if (expected := display.estimates.entry.expected) and expected.skipped
    ]
    return sentences + [_claim(by_name[one.entry], one) for one in claims]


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
        totals[output.partition("[")[0].lstrip("\0")] += count  # a vector's elements together
    counts = [
        f"{counted(count, 'value')} of {labels.quoted(name)}" for name, count in totals.items()
    ]
    sentences = [f"Missing or not finite, in rows that did not fail: {listing(counts)}."]
    return (sentences if counts else []) + _first_of(
        [
            f"{labels(label, 'method')} never gives "
            f"{listing([*map(labels.quoted, sorted(outputs))])}, and takes no part where that is "
            "needed."
            for label, outputs in sorted(never.items())
        ],
        "more methods never give some output",
    )


def doubts(displays: list[Display], replay: Replay) -> list[str]:
    """Say which searches have no solution, and which estimates rest on a few wild replicates."""
    remarks = {
        f"For {display.labels.of_levels(one.place)}, {one.remark}.": None
        for display in displays
        for one in display.estimates
        if one.remark
    }
    wild = [_wild(display, replay) for display in displays if display.estimates.wild]
    return _first_of([*remarks], "more have no solution") + _first_of(
        wild, "more entries have wild replicates"
    )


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
    for one in claims:
        weakest = one.weakest
        cell = (
            [
                labels.of_levels(weakest.measured.place),
                weakest.measured.estimate.value,
                weakest.outcome.test.z,
            ]
            if weakest
            else [None, math.nan, math.nan]
        )
        yield [
            one.entry,
            _statement(one, labels),
            one.claim.measure,
            one.verdict,
            one.cells,
            *cell,
            one.replicates_needed,
        ]


def _first_of(sentences: list[str], others: str) -> list[str]:
    """Keep the first few sentences, and end with a count of the others."""
    rest = len(sentences) - _MOST_LISTED
    return sentences[:_MOST_LISTED] + ([f"{rest:,} {others}."] if rest > 0 else [])


def _rejected(display: Display, one: Measured) -> str:
    expected = f"{display.estimates.entry.expected_label.lower()} {expected_cell(display, one)}"
    return (
        f"{display.heading}, at {display.labels.of_levels(one.place)}: "
        f"{display.measures[one.measure].title} "
        f"is {digits.estimated(scaled(display, one))}, against the {expected} "
        f"(z = {digits.rounded(one.expected_z, 1)})."
    )


def _statement(judged: Judged, labels: Labels) -> str:
    """Put a claim in words, such as "the RMSE of Firth is below that of ML where n = 50"."""
    claim = judged.claim
    if claim.name:
        return claim.name.rstrip(".")
    base = claim.measure.removesuffix(RATIO)
    usual = (
        MEASURES[base].title + (" ratio" if base != claim.measure else "")
        if base in MEASURES
        else claim.measure
    )
    bounds = [
        f"{side} that of {labels(bound, 'method')}"
        if isinstance(bound, str)
        else f"{side} {digits.given(bound)}"
        for side, bound in claim.bounds(judged.methods)
    ]
    if claim.between:
        bounds = [f"between {' and '.join(map(digits.given, claim.between))}"]
    levels = [
        f"{labels(name)} = "
        f"{' or '.join(labels(x, name) for x in (given if isinstance(given, list) else [given]))}"
        for name, given in claim.at.items()
    ]
    methods = [labels(method, "method") for method in claim.method or ()]
    whose = f" of {' and '.join(methods)}" if methods else ""
    where = f" where {' and '.join(levels)}" if levels else ""
    return f"the {in_a_sentence(usual)}{whose} is {' and '.join(bounds)}{where}"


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

    def change(one: Measured) -> float:
        assert one.wild
        return abs(one.estimate.value - one.wild.without) / (abs(one.wild.without) or 1e-300)

    one = max(display.estimates.wild, key=change)
    assert one.wild
    cells = len({(own.condition, own.method) for own in display.estimates.wild})
    shown = display.measures.get(one.measure)
    title, scale = shown.title if shown else one.measure, display.scale_of(one)
    value, without = (
        digits.plain(scale * number, 3) for number in (one.estimate.value, one.wild.without)
    )
    command = replay(one.levels, one.method, one.wild.replicates[0])
    return (
        f"{display.heading}: a few wild replicates weigh heavily in {counted(cells, 'cell')}. At "
        f"{display.labels.of_levels(one.place)}, the {in_a_sentence(title)} is {value}, "
        f"and {without} "
        f"without {len(one.wild.replicates):,} of the {one.estimate.replicates:,}. "
        "Nothing is dropped. "
    ) + (
        TO_SEE_THE_WORST + without_home(command)
        if command
        else f"The worst is {digits.plain(one.wild.worst, 6)}."
    )
