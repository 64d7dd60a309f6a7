"""Set expected values beside the measured ones, and judge the study by all of them together."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import compress

from simstudy.config.entries import Expected, ExpectedValue
from simstudy.config.printed import Printed, usual_decimals
from simstudy.config.reporting import not_a_share
from simstudy.config.study import level_text
from simstudy.errors import InputError, counted
from simstudy.report.findings import Finding, Measured
from simstudy.stats.agreement import ALPHA, FEWEST, Claim, Comparison, compare, holm_rejects

AGREES, DISAGREES, INCONCLUSIVE = "agrees", "disagrees", "inconclusive"
_SHOWN_ONLY = ("p_value", "ties")  # they have no MCSE to judge by
_SPREADS = ("rms", "mse", "rmse", "empse", "modelse")
_ENOUGH = 0.9  # of the published replicates, so that a few failures do not make a run small


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str

    def __str__(self) -> str:
        return f"Verdict: {self.word}. {self.reason}"


@dataclass(frozen=True)
class _Test:
    finding: Finding
    measured: Measured
    expected: Printed
    comparison: Comparison
    doubt: str | None  # why passing would not show agreement


def judge(findings: list[Finding], planned: int, partial: bool) -> Verdict | None:
    """Fill in each value's `expected` and `verdict`. None if the study expects nothing."""
    if not any(finding.entry.expected for finding in findings):
        return None
    tests: list[_Test] = []
    doubts: Counter[str] = Counter()
    for finding in findings:
        if not (expected := finding.entry.expected):
            continue
        for measure in finding.values:
            matched, unmatched = _match(finding.values[measure], measure, expected)
            doubts += Counter({"nothing was measured": unmatched})
            for one, number, claim in matched:
                one.expected = number.value
                if measure not in _SHOWN_ONLY:
                    found = compare(one.estimate, claim, is_spread=measure in _SPREADS)
                    doubt = _doubt(one, found.z, claim.replicates or 0, planned, partial)
                    tests.append(_Test(finding, one, number, found, doubt))
    total = counted(len(tests) + doubts.total(), "expected value")
    for test in tests:
        test.measured.verdict = INCONCLUSIVE if test.doubt else AGREES
    doubts.update(test.doubt for test in tests if test.doubt)
    tests = [test for test in tests if not math.isnan(test.comparison.p)]
    rejected = holm_rejects([test.comparison.p for test in tests])
    for test in compress(tests, rejected):
        _refuse_percentage(test)
        test.measured.verdict = DISAGREES

    rule = f"Holm's procedure at {ALPHA:.0%}"
    if any(rejected):
        return Verdict(DISAGREES, f"{rule} rejects {sum(rejected):,} of {total}.")
    if doubts:
        why = "; ".join(f"for {number:,}, {doubt}" for doubt, number in doubts.most_common())
        return Verdict(INCONCLUSIVE, f"Of {total}: {why}.")
    if not tests:
        return Verdict(INCONCLUSIVE, "No expected value is of a measure that has an MCSE.")
    largest = max(abs(test.comparison.z) for test in tests)
    return Verdict(AGREES, f"{rule} rejects none of {total}. The largest |z| is {largest:.2f}.")


def _match(
    measured: list[Measured], measure: str, expected: Expected
) -> tuple[list[tuple[Measured, Printed, Claim]], int]:
    """Each measured value with the last that applies to it, and how many apply to none."""
    given = [(one, one.measures[measure]) for one in expected.values if measure in one.measures]
    usual = usual_decimals(number for _, number in given)
    matched: dict[int, tuple[Measured, Printed, Claim]] = {}
    unmatched = 0
    for value, number in given:
        rounding = number.rounding(usual) if expected.replicates else 0
        claim = Claim(number.value, expected.replicates, rounding)
        own = {id(one): (one, number, claim) for one in measured if _applies(value, one)}
        matched |= own
        unmatched += not own
    return list(matched.values()), unmatched


def _refuse_percentage(test: _Test) -> None:
    """Only the rows show that a mean is a share, so the config's checks cannot."""
    one, entry = test.measured, test.finding.entry
    if one.measure == "mean" and one.estimate.is_share and test.expected.value > 1:
        subject = f'"{entry.of}" is always 0 or 1. Its mean'
        message = not_a_share(subject, test.expected)
        raise InputError(f'"expected" of the entry "{entry.name}": {message}')


def _applies(value: ExpectedValue, one: Measured) -> bool:
    return value.method in (None, one.method) and all(
        level_text(one.levels[name]) == level_text(level) for name, level in value.at.items()
    )


def _doubt(one: Measured, z: float, published: int, planned: int, partial: bool) -> str | None:
    if partial:
        return "the run is partial"
    if planned < published or one.estimate.replicates < _ENOUGH * published:
        return f"there are fewer replicates than the {published:,} published"
    if one.estimate.replicates < FEWEST:
        return f"there are fewer than {FEWEST} replicates"
    return "the estimate or its MCSE is undefined" if math.isnan(z) else None
