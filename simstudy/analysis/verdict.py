"""Set expected values beside the measured ones, and judge the study by all of them together."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from simstudy.analysis.estimates import EntryT, Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.entries import Expected, ExpectedValue
from simstudy.config.printed import Printed, usual_decimals
from simstudy.core.design import fits
from simstudy.core.errors import counted
from simstudy.stats.agreement import ALPHA, FEWEST, Comparison, Stated, compare, holm_rejects
from simstudy.stats.measures import MEASURES, not_a_share

AGREES, DISAGREES, INCONCLUSIVE = "agrees", "disagrees", "inconclusive"
_ENOUGH = 0.9  # of the published replicates, so that a few failures do not make a run small


@dataclass(frozen=True)
class Verdict:
    """A verdict says whether a study agrees with its expected values, and why."""

    word: str
    reason: str
    mistakes: tuple[str, ...] = ()  # expected values that only the rows show to be impossible
    rejected: tuple[tuple[str, Measured], ...] = ()  # with the entry's name, the worst first

    def __str__(self) -> str:
        return " ".join([f"Verdict: {self.word}. {self.reason}", *self.mistakes])


@dataclass(frozen=True)
class _Test:
    """This sets one estimate against its expected value.

    `comparison` is None for a measure that has no MCSE to judge by.
    """

    entry: Estimator
    measured: Measured
    expected: Printed
    comparison: Comparison | None
    doubt: str | None  # why passing would not show agreement


def judge(
    entries: Sequence[Estimates[EntryT]], planned: int, partial: bool
) -> tuple[list[Estimates[EntryT]], Verdict | None]:
    """Compare all estimates with their expected values, under one Holm's procedure.

    The result is the estimates with `expected` and `verdict` filled in, and the study's verdict,
    which is None if nothing is expected.
    """
    if not any(estimates.entry.expected for estimates in entries):
        return list(entries), None
    shown: list[_Test] = []
    for estimates in entries:
        with estimates.view.cells.reading():
            shown += _tests(estimates, planned, partial)
    tests = [(test, test.comparison) for test in shown if test.comparison]
    testable = [(test, found) for test, found in tests if not math.isnan(found.p)]
    rejections = holm_rejects([found.p for _, found in testable])
    rejected = [test for test, _ in compress(testable, rejections)]
    words = {id(test): INCONCLUSIVE if test.doubt else AGREES for test, _ in tests}
    words |= {id(test): DISAGREES for test in rejected}
    judged = {
        id(test.measured): replace(
            test.measured,
            expected=test.expected,
            verdict=words.get(id(test), ""),
            expected_z=test.comparison.z if test.comparison else math.nan,
        )
        for test in shown
    }
    with_verdicts = [
        replace(
            estimates,
            values={
                name: [judged.get(id(measured), measured) for measured in values]
                for name, values in estimates.values.items()
            },
        )
        for estimates in entries
    ]

    judged_rejected = [replace(test, measured=judged[id(test.measured)]) for test in rejected]
    return with_verdicts, _verdict(shown, judged_rejected, sum(map(_unmatched, entries)))


def _verdict(shown: list[_Test], rejected: list[_Test], unmatched: int) -> Verdict:
    """Word the study's verdict. `unmatched` counts the expected values that have no estimate."""
    comparisons = [test.comparison for test in shown if test.comparison]
    testable = [comparison for comparison in comparisons if not math.isnan(comparison.p)]
    doubts = Counter(test.doubt for test in shown if test.doubt)
    doubts += Counter({"nothing was measured": unmatched})
    total = counted(len(comparisons) + unmatched, "expected value")
    rule = f"Holm's procedure at {ALPHA:.0%}"
    largest = max((abs(comparison.z) for comparison in testable), default=math.nan)
    if rejected:
        worst_first = sorted(rejected, key=lambda test: -abs(test.measured.expected_z))
        cells = tuple((test.entry.name, test.measured) for test in worst_first)
        mistakes = tuple(dict.fromkeys(filter(None, map(_percentage_mistake, rejected))))
        return Verdict(DISAGREES, f"{rule} rejects {len(rejected):,} of {total}.", mistakes, cells)
    if doubts:
        why = "; ".join(f"for {number:,}, {doubt}" for doubt, number in doubts.most_common())
        close = f" None is rejected, and the largest |z| is {largest:.2f}." if testable else ""
        return Verdict(INCONCLUSIVE, f"Of {total}: {why}.{close}")
    if not testable:
        return Verdict(INCONCLUSIVE, "No expected value is of a measure that has an MCSE.")
    return Verdict(AGREES, f"{rule} rejects none of {total}. The largest |z| is {largest:.2f}.")


def _given(expected: Expected | None, measure: str) -> list[ExpectedValue]:
    return [value for value in (expected.values if expected else []) if measure in value.measures]


def _tests(estimates: Estimates[Estimator], planned: int, partial: bool) -> Iterator[_Test]:
    """Compare each estimate with the last expected value that applies to it."""
    if not (expected := estimates.entry.expected):
        return
    for name, values in estimates.values.items():
        if not (given := _given(expected, name)):
            continue
        measure = MEASURES[name if name in estimates.entry.built_in else "mean"]
        usual = usual_decimals(value.measures[name] for value in given)
        for measured in values:
            applying = (value for value in reversed(given) if _applies(value, measured))
            if not (value := next(applying, None)):
                continue
            number, found, doubt = value.measures[name], None, None
            if measured.unrounded:  # 64 says that the solution is between 63 and 64
                stated = Stated(number.value - 0.5, expected.replicates, 0.5)
                found = compare(measured.unrounded, stated)
            elif measure.has_mcse:
                rounding = number.rounding(usual) if expected.replicates else 0
                stated = Stated(number.value, expected.replicates, rounding)
                found = compare(measured.estimate, stated, is_spread=measure.is_spread)
            if found:
                doubt = _why_inconclusive(
                    measured, found.z, expected.replicates or 0, planned, partial
                )
            yield _Test(estimates.entry, measured, number, found, doubt)


def _unmatched(estimates: Estimates[Estimator]) -> int:
    """Count the expected values that should have an estimate and have none."""
    return sum(
        not any(_applies(value, measured) for measured in values) and _is_planned(value, estimates)
        for name, values in estimates.values.items()
        for value in _given(estimates.entry.expected, name)
    )


def _is_planned(value: ExpectedValue, estimates: Estimates[Estimator]) -> bool:
    """Whether `when` leaves some cell that the expected value is for, with its baseline."""
    design, baseline = estimates.design, estimates.entry.compared_with
    fitting = [number for number, levels in enumerate(design.conditions) if fits(levels, value.at)]
    return not fitting or any(
        design.applies(number, label) and design.applies(number, baseline or label)
        for number in fitting
        for label in ([value.method] if value.method else design.methods)
    )


def _percentage_mistake(test: _Test) -> str | None:
    """Give a message if a share's expected value exceeds 1, as a percentage would.

    Only the rows show that a mean is a share, so the config's checks cannot catch this.
    """
    if not (test.measured.estimate.is_share and test.expected.value > 1):
        return None
    subject = f'"{test.entry.output}" is always 0 or 1. Its mean'
    return f'"expected" of the entry "{test.entry.name}": {not_a_share(subject, test.expected)}'


def _applies(value: ExpectedValue, measured: Measured) -> bool:
    return value.method in (None, measured.method) and fits(measured.levels, value.at)


def _why_inconclusive(
    measured: Measured, z: float, published: int, planned: int, partial: bool
) -> str | None:
    """Say why passing the test would not show agreement, or give None if it would."""
    if partial:
        return "the run is partial"
    if planned < published or measured.estimate.replicates < _ENOUGH * published:
        return f"there are fewer replicates than the {published:,} published"
    if measured.estimate.replicates < FEWEST:
        return f"there are fewer than {FEWEST} replicates"
    return "the estimate or its MCSE is undefined" if math.isnan(z) else None
