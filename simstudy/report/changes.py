"""Word what differs between two runs, for `simstudy diff` to print."""

import math
from collections import defaultdict
from collections.abc import Iterator

from simstudy.analysis.changes import Change, Changes
from simstudy.core import digits
from simstudy.core.errors import counted, listing
from simstudy.report.content import CellText, Table, Value, plain_columns
from simstudy.report.display import Labels
from simstudy.report.findings import claim_rows
from simstudy.stats.estimate import estimate

_MOST_ROWS = 30  # of each table


def headline(changes: Changes) -> str:
    shared = [change for change in changes.estimates if _is_shared(change)]
    if not shared:
        return "The two results have no estimate in common, so nothing was compared."
    moved = sum(change.has_moved for change in shared)
    return f"Of {counted(len(shared), 'estimate')} in both results, {moved or 'none'} moved."


def tables(changes: Changes, labels: Labels) -> Iterator[Table]:
    """Yield a table for each kind of difference that there is."""

    def named(change: Change) -> list[CellText]:
        return [change.entry.name, change.measure, labels.of_levels(change.place)]

    keys = ["Entry", "Measure", "Cell"]
    moved = sorted((change for change in changes.estimates if change.has_moved), key=_sharpness)
    rows = [[*named(change), *_numbers(change)] for change in moved]
    title = "Estimates that moved, the clearest first"
    yield from _table(title, keys, ["Old", "New", "Difference (MCSE)"], rows)
    header, *claims = claim_rows([new for _, new in changes.claims], labels)
    statements = [str(row[header.index("claim")]) for row in claims]
    rows = [
        [new.entry, statement, old.verdict if old else "not judged", new.verdict]
        for (old, new), statement in zip(changes.claims, statements, strict=True)
        if not old or old.verdict != new.verdict
    ]
    yield from _table("Claims that changed", ["Entry", "Claim"], ["Old", "New"], rows)
    rows = [
        [*named(change), "gained" if change.is_bold else "lost"]
        for change in changes.estimates
        if _is_shared(change) and change.was_bold != change.is_bold
    ]
    yield from _table("Bold marks that changed", keys, ["Bold"], rows)
    alone = defaultdict(list)
    for change in changes.estimates:
        if math.isnan(change.old) != math.isnan(change.new):
            side = "new" if math.isnan(change.old) else "old"
            alone[change.entry.name, labels.of_levels(change.place), side].append(change.measure)
    rows = [[entry, cell, listing(names, 3), side] for (entry, cell, side), names in alone.items()]
    title = "Cells with a value on one side only"
    yield from _table(title, ["Entry", "Cell", "Measures"], ["Only in"], rows)


def _is_shared(change: Change) -> bool:
    return not (math.isnan(change.old) or math.isnan(change.new))


def _sharpness(change: Change) -> float:
    """Give a number by which changes sort from the most MCSEs to the fewest, or to none known."""
    return math.inf if math.isnan(change.mcse) else change.mcse / abs(change.new - change.old)


def _numbers(change: Change) -> list[CellText]:
    """Write the two values to as many digits as the MCSE gives their difference."""
    difference = change.new - change.old
    if not change.mcse > 0:
        mcse = "0" if change.mcse == 0 else ""
        return [*map(digits.plain, (change.old, change.new)), Value(digits.plain(difference), mcse)]
    written = digits.with_errors([estimate(difference, change.mcse, 0)])[0]
    old, new = (digits.like(value, written.value) for value in (change.old, change.new))
    return [old, new, Value(*written)]


def _table(
    title: str, keys: list[str], columns: list[str], rows: list[list[CellText]]
) -> Iterator[Table]:
    if rows:
        rest = f"First {_MOST_ROWS} of {len(rows):,} rows. `simstudy.diff` returns every estimate."
        note = rest if len(rows) > _MOST_ROWS else ""
        yield Table("", title, keys, plain_columns(*columns), rows[:_MOST_ROWS], note)
