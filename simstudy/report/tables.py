"""Lay estimates out as tables: conditions in rows, and methods side by side."""

from collections import defaultdict
from collections.abc import Sequence

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.verdict import DISAGREES
from simstudy.design import level_text
from simstudy.errors import counted
from simstudy.report import digits
from simstudy.report.content import CellText, ColumnGroup, Table
from simstudy.stats.measures import MEASURES

_SHORT = {"Published": "Publ.", "Expected": "Exp."}

Row = tuple[str, int]  # the measure, where measures are stacked, and the condition


def table_of(
    estimates: Estimates[Estimator],
    measures: Sequence[str],
    name: str,
    title: str,
    how: str = "",
    *,
    stacked: bool = False,
    main: bool = True,
) -> Table:
    """Several measures are `stacked` as blocks of rows, or else stand beside each other."""
    values = [one for measure in measures for one in estimates.values[measure]]
    shown = [cell for measure in measures for cell in _shown(estimates.values[measure])]
    counts = {_count(one) for one in values}
    complete = len(counts) == 1 and not (values[0].failed or values[0].not_finite)
    expected = estimates.entry.expected_label
    labels: dict[Row, list[CellText]] = {}
    columns: dict[str, dict[tuple[int, int], dict[Row, CellText]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    names = {(len(measures), 0): "Replicates"}
    for one, cell in zip(values, shown, strict=True):
        row = one.measure if stacked else "", one.condition
        labels[row] = [
            *[MEASURES[one.measure].title] * stacked,
            *map(level_text, one.levels.values()),
        ]
        own, place = columns[one.method], 0 if stacked else measures.index(one.measure)
        names[place, 0] = "Estimate" if stacked else MEASURES[one.measure].title
        own[place, 0][row] = cell
        if one.expected is not None:
            names[place, 1] = (
                expected if place == 0 else f"{_SHORT[expected]} {MEASURES[one.measure].title}"
            )
            own[place, 1][row] = digits.plain(one.expected.value) + "*" * (one.verdict == DISAGREES)
        if not complete:
            own[len(measures), 0][row] = _count(one)

    methods = [label for label in estimates.methods if label in columns]
    lone = all(len(own) == 1 for own in columns.values())
    groups = [
        ColumnGroup(label, [""] if lone else [names[key] for key in sorted(columns[label])])
        for label in methods
    ]
    ordered = [column for label in methods for column in sorted(columns[label].items())]
    rows = [label + [cells.get(row, "") for _, cells in ordered] for row, label in labels.items()]
    notes = ["Monte Carlo standard errors are in parentheses."]
    if complete:
        notes.append(f"Each cell has {counted(values[0].estimate.replicates, 'replicate')}.")
    notes += [how, *_expected_notes(estimates, values)]
    keys = ["Measure"] * stacked + list(values[0].levels)
    return Table(name, title, keys, groups, rows, " ".join(filter(None, notes)), main)


def _shown(values: list[Measured]) -> list[CellText]:
    if values and not MEASURES[values[0].measure].has_mcse:
        show = digits.p_value if MEASURES[values[0].measure].is_share else digits.plain
        return [show(one.estimate.value) for one in values]
    return digits.with_errors([one.estimate for one in values])


def _count(one: Measured) -> str:
    lost = {"failed": one.failed, "not finite": one.not_finite}
    why = ", ".join(f"{number} {what}" for what, number in lost.items() if number)
    return f"{one.estimate.replicates} ({why})" if why else str(one.estimate.replicates)


def _expected_notes(estimates: Estimates[Estimator], values: list[Measured]) -> list[str]:
    expected = estimates.entry.expected
    if not expected or all(one.expected is None for one in values):
        return []
    size = counted(expected.replicates, "replicate") if expected.replicates else "exact"
    source = f": {expected.source.rstrip('.')}" if expected.source else ""
    notes = [f"{estimates.entry.expected_label} ({size}){source}."]
    if any(one.verdict == DISAGREES for one in values):
        notes.append("A star marks a value that the measured one disagrees with.")
    return notes
