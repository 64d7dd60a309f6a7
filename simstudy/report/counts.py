"""Tabulate what became of an entry's replicates."""

from simstudy.analysis.screening import Counts
from simstudy.core.design import level_text
from simstudy.report.content import CellText, Table, plain_columns
from simstudy.report.display import Display


def counts_table(display: Display, name: str) -> Table | None:
    """Tabulate how many replicates failed, warned or were left out, by condition and method.

    Only cells with such replicates are listed, or all cells if their sizes differ. Return None if
    there is nothing to list.
    """
    view, labels = display.estimates.view, display.labels
    spans = display.estimates.entry.spans
    factors = [name for name in view.factors if len(view.levels(name)) > 1 and name not in spans]
    counts: dict[tuple[str, ...], Counts] = {}
    for number, label in view.cells:  # the levels that a search tried are added up
        key = (*(level_text(view.conditions[number][name]) for name in factors), label)
        tally = view.cells.counts((number, label))
        if key in counts:
            tally = Counts(*map(sum, zip(tally, counts[key], strict=True)))
        counts[key] = tally
    is_uneven = not spans and len({cell.rows for cell in counts.values()}) > 1
    listed = {
        key: cell
        for key, cell in counts.items()
        if is_uneven or cell.has_trouble or cell.used < cell.rows
    }
    if not listed:
        return None
    counted = "Rows" if display.estimates.entry.is_single else "Replicates"
    titles = {
        "rows": counted,
        "failed": "Failed",
        "warned": "Warned",
        "unconverged": "Not converged",
        "not_finite": "Not finite",
        "used": "Used",
    }
    fields = [
        field
        for field in titles
        if field in ("rows", "used") or any(getattr(cell, field) for cell in listed.values())
    ]
    rows: list[list[CellText]] = [
        [*map(labels, key, [*factors, "method"]), *(str(getattr(cell, field)) for field in fields)]
        for key, cell in listed.items()
    ]
    notes = [] if len(listed) == len(counts) else ["The other cells had no trouble."]
    if "warned" in fields and not display.estimates.entry.drop_warned:
        notes.append("Rows that warned are used: `drop_warned: true` leaves them out.")
    keys = [*(display.title_of(factor) for factor in factors), "Method"]
    columns = plain_columns(*(titles[field] for field in fields))
    return Table(
        name,
        f"{display.heading}: {counted.lower()} by condition and method",
        keys,
        columns,
        rows,
        " ".join(notes),
    )
