"""Lay a finding out as tables: conditions in rows, and methods side by side."""

from collections import defaultdict
from collections.abc import Sequence

from simstudy.config.entries import Paired, Performance, Rate
from simstudy.config.study import level_text
from simstudy.errors import counted
from simstudy.report import digits, wording
from simstudy.report.content import NOTHING, Cell, Group, Table
from simstudy.report.findings import Finding, Measured
from simstudy.report.verdict import DISAGREES
from simstudy.report.wording import MEASURES

HEADLINE = ("bias", "empse", "cover", "power")
_MOST_STACKED = 6  # conditions; with more, each performance measure gets a table of its own
_SHORT = {"Published": "Publ.", "Expected": "Exp."}

Row = tuple[str, int]  # the measure, where measures are stacked, and the condition


def tables_of(finding: Finding, stem: str) -> list[Table]:
    entry = finding.entry
    subject, how = wording.subject(entry), wording.method_of(entry)
    if not any(finding.values.values()):
        return []
    if isinstance(entry, Paired):
        title = f"Mean of {entry.of} less that of {entry.baseline}"
        return [
            _table(finding, ["win_rate", "p_value"], stem, subject, how),
            _table(finding, ["difference", "ties"], f"{stem}--difference", title, main=False),
        ]
    if isinstance(entry, Rate):
        title = wording.label(entry, entry.average)
        return [
            _table(finding, ["slope"], stem, subject, how),
            _table(finding, [entry.average], f"{stem}--{entry.average}", title),
        ]
    if not isinstance(entry, Performance):
        return [_table(finding, entry.measures, stem, subject, stacked=len(entry.measures) > 1)]
    if len({one.condition for one in finding}) <= _MOST_STACKED:
        return [_table(finding, entry.measures, stem, subject, how, stacked=True)]
    return [
        _table(
            finding,
            [measure],
            f"{stem}--{measure}",
            f"{subject}: {MEASURES[measure]}",
            how,
            main=measure in HEADLINE or any(one.verdict for one in finding.values[measure]),
        )
        for measure in entry.measures
    ]


def _table(
    finding: Finding,
    measures: Sequence[str],
    name: str,
    title: str,
    how: str = "",
    *,
    stacked: bool = False,
    main: bool = True,
) -> Table:
    """Several measures are `stacked` as blocks of rows, or else stand beside each other."""
    values = [one for measure in measures for one in finding.values[measure]]
    shown = [cell for measure in measures for cell in _shown(finding.values[measure])]
    counts = {_count(one) for one in values}
    complete = len(counts) == 1 and not (values[0].failed or values[0].not_finite)
    expected = wording.expected_label(finding.entry)
    labels: dict[Row, list[Cell]] = {}
    columns: dict[str, dict[tuple[int, int], dict[Row, Cell]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    names = {(len(measures), 0): "Replicates"}
    for one, cell in zip(values, shown, strict=True):
        row = one.measure if stacked else "", one.condition
        labels[row] = [*[MEASURES[one.measure]] * stacked, *map(level_text, one.levels.values())]
        own, place = columns[one.method], 0 if stacked else measures.index(one.measure)
        names[place, 0] = "Estimate" if stacked else MEASURES[one.measure]
        own[place, 0][row] = cell
        if one.expected is not None:
            names[place, 1] = (
                expected if place == 0 else f"{_SHORT[expected]} {MEASURES[one.measure]}"
            )
            own[place, 1][row] = digits.plain(one.expected) + "*" * (one.verdict == DISAGREES)
        if not complete:
            own[len(measures), 0][row] = _count(one)

    methods = [label for label in finding.methods if label in columns]
    lone = all(len(own) == 1 for own in columns.values())
    groups = [
        Group(label, [""] if lone else [names[key] for key in sorted(columns[label])])
        for label in methods
    ]
    ordered = [column for label in methods for column in sorted(columns[label].items())]
    rows = [
        label
        + [cells.get(row, "" if is_expected else NOTHING) for (_, is_expected), cells in ordered]
        for row, label in labels.items()
    ]
    notes = ["Monte Carlo standard errors are in parentheses."]
    if complete:
        notes.append(f"Each cell has {counted(values[0].estimate.replicates, 'replicate')}.")
    notes += [how, *_expected_notes(finding, values)]
    keys = ["Measure"] * stacked + list(values[0].levels)
    return Table(name, title, keys, groups, rows, " ".join(filter(None, notes)), main)


def _shown(values: list[Measured]) -> list[Cell]:
    if values and values[0].measure in ("p_value", "ties"):
        show = digits.p_value if values[0].measure == "p_value" else digits.plain
        return [show(one.estimate.value) for one in values]
    return digits.with_errors([one.estimate for one in values])


def _count(one: Measured) -> str:
    lost = {"failed": one.failed, "not finite": one.not_finite}
    why = ", ".join(f"{number} {what}" for what, number in lost.items() if number)
    return f"{one.estimate.replicates} ({why})" if why else str(one.estimate.replicates)


def _expected_notes(finding: Finding, values: list[Measured]) -> list[str]:
    expected = finding.entry.expected
    if not expected or all(one.expected is None for one in values):
        return []
    size = counted(expected.replicates, "replicate") if expected.replicates else "exact"
    source = f": {expected.source.rstrip('.')}" if expected.source else ""
    notes = [f"{wording.expected_label(finding.entry)} ({size}){source}."]
    if any(one.verdict == DISAGREES for one in values):
        notes.append("A star marks a value that the measured one disagrees with.")
    return notes
