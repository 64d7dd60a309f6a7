"""Set expected values beside the measured ones, and judge the study by all of them together."""

import math
from collections import Counter
from dataclasses import dataclass

from simstudy.config.entries import ExpectedValue
from simstudy.config.study import level_text
from simstudy.errors import counted
from simstudy.report.findings import Finding, Measured
from simstudy.stats.agreement import ALPHA, holm_rejects, p_value, z_score

AGREES, DISAGREES, INCONCLUSIVE = "agrees", "disagrees", "inconclusive"
_SHOWN_ONLY = ("p_value", "ties")  # they have no MCSE to judge by
_SPREADS = ("rms", "mse", "rmse", "empse", "modelse")
_FEWEST = 10  # replicates, below which the MCSE is too rough for a z test


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str

    def __str__(self) -> str:
        return f"Verdict: {self.word}. {self.reason}"


def judge(findings: list[Finding], partial: bool) -> Verdict | None:
    """Fill in each value's `expected` and `verdict`. None if the study expects nothing."""
    if not any(finding.entry.expected for finding in findings):
        return None
    tests: list[tuple[Measured, float, float]] = []  # with z and p
    doubts: Counter[str] = Counter()
    for finding in findings:
        if not (expected := finding.entry.expected):
            continue
        for value in expected.values:
            for measure, number in value.measures.items():
                matches = [one for one in finding.values[measure] if _applies(value, one)]
                for one in matches:
                    one.expected = number
                if not matches:
                    doubts["nothing was measured"] += 1
        for one in finding:
            if one.expected is None or one.measure in _SHOWN_ONLY:
                continue
            z = z_score(one.estimate, one.expected, expected.replicates)
            if doubt := _doubt(one, z, expected.replicates, partial):
                one.verdict = INCONCLUSIVE
                doubts[doubt] += 1
            else:
                p = p_value(
                    one.estimate, one.expected, expected.replicates, one.measure in _SPREADS
                )
                tests.append((one, z, p))
    rejected = holm_rejects([p for _, _, p in tests])
    for (one, _, _), is_rejected in zip(tests, rejected, strict=True):
        one.verdict = DISAGREES if is_rejected else AGREES

    total = counted(len(tests) + doubts.total(), "expected value")
    rule = f"Holm's procedure at {ALPHA:.0%}"
    if any(rejected):
        return Verdict(DISAGREES, f"{rule} rejects {sum(rejected):,} of {total}.")
    if doubts:
        why = "; ".join(f"for {number:,}, {doubt}" for doubt, number in doubts.most_common())
        return Verdict(INCONCLUSIVE, f"Of {total}: {why}.")
    if not tests:
        return Verdict(INCONCLUSIVE, "No expected value is of a measure that has an MCSE.")
    largest = max(abs(z) for _, z, _ in tests)
    return Verdict(AGREES, f"{rule} rejects none of {total}. The largest |z| is {largest:.2f}.")


def _applies(value: ExpectedValue, one: Measured) -> bool:
    return value.method in (None, one.method) and all(
        level_text(one.levels[name]) == level_text(level) for name, level in value.at.items()
    )


def _doubt(one: Measured, z: float, published: int | None, partial: bool) -> str | None:
    if partial:
        return "the run is partial"
    if one.estimate.replicates < (published or 0):
        return f"there are fewer replicates than the {published:,} published"
    if one.estimate.replicates < _FEWEST:
        return f"there are fewer than {_FEWEST} replicates"
    return "the estimate or its MCSE is undefined" if math.isnan(z) else None
