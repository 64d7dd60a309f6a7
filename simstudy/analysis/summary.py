"""This module lays out every estimate as a row of `summary.csv`."""

from collections.abc import Sequence

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator
from simstudy.core.design import OUTPUT, SUMMARY_LEAD, SUMMARY_TAIL


def summary_rows(entries: Sequence[Estimates[Estimator]]) -> list[list[object]]:
    """List the header and then a row for each estimate, with None for an empty field."""
    factors = list(dict.fromkeys(name for estimates in entries for name in estimates.view.factors))
    rows: list[list[object]] = [[*SUMMARY_LEAD, *factors, *SUMMARY_TAIL]]
    for estimates in entries:
        entry = estimates.entry
        for measured in estimates:
            found, expected = measured.estimate, measured.expected
            output: object = entry.output
            if len(entry.subjects) > 1:
                output = measured.levels.get(OUTPUT, output)
            rows.append(
                [
                    *(entry.name, output, measured.measure),
                    *map(measured.levels.get, factors),
                    *(measured.method, found.value, found.mcse, found.lower, found.upper),
                    *(found.replicates, expected and expected.value, measured.verdict or None),
                    measured.expected_z,
                    measured.is_best,
                ]
            )
    return rows
