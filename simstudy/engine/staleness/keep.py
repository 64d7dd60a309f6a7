"""Keep stale rows on the user's word, if a recomputed sample bears it out."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simstudy.engine.audit import wording
from simstudy.engine.audit.auditor import Auditor, Finding, by_method
from simstudy.engine.audit.sample import ROUNDING, StoredCell, Terms, usual_size
from simstudy.engine.staleness.origins import Candidate
from simstudy.errors import duration, listing, option
from simstudy.store.cache import Index
from simstudy.store.rows import SKETCH, Rows

_WORTH_A_HINT = 60.0  # seconds of work


def checked(candidates: Sequence[Candidate], auditor: Auditor) -> Iterator[Finding]:
    """Recompute a sample of each method's stale rows, and yield what the comparison found.

    Only outputs are compared, as the data may have gained a part that a new method needs.
    """
    for cells in by_method(candidate.rows for candidate in candidates).values():
        size = usual_size(sum(cell.n_rows for cell in cells))
        terms = Terms(size, tolerance=ROUNDING, allows_for_processors=False, compares_data=False)
        yield auditor.check(cells, terms)


def holds(finding: Finding) -> bool:
    """Whether the rows can be kept: some were recomputed, and nothing was found wrong."""
    return finding.n_checked > 0 and not finding.causes


def rows_to_add(candidate: StoredCell, valid: Index) -> Iterator[Rows]:
    """Yield the kept rows that the cache does not already hold under the current code."""
    cell = candidate.cell
    held = np.zeros(cell.replicates + 1, bool)
    for rows in valid.rows(cell.id, cell.replicates):
        held[rows.replicate] = True
    return filter(len, (rows[~held[rows.replicate]].without_sketch() for rows in candidate.read()))


def account(finding: Finding) -> str:
    """Say what was kept or not, for the run's messages and the report's provenance."""
    subject = f'{finding.n_rows:,} stale rows of "{finding.label}"'
    if not holds(finding):
        if not finding.lead:
            return f"Not keeping the {subject}: none can be compared."
        where = wording.cell_name(finding.lead.shuffled.cell)
        return f"Not keeping the {subject}: {wording.what_differs(finding)} differs for {where}."
    sentence = f"Kept {subject}: {finding.n_checked:,} were recomputed, and are the same."
    if finding.n_checked < finding.n_rows:
        # A change to this share of the rows escapes the sample one time in twenty.
        missable = 1 - 0.05 ** (1 / finding.n_checked)
        sentence += f" A change to fewer than {100 * missable:.2g}% of the rows could be missed."
    if on_trust := [name for name in finding.unrepeatable if name != SKETCH]:
        sentence += f" {listing(on_trust, most=4)} does not repeat, and is kept on the user's word."
    return sentence


def hint(candidates: Iterable[Candidate]) -> str:
    """Suggest the option `keep`, if the rows that it might save took long enough to matter."""
    seconds = sum(float(rows.seconds.sum()) for one in candidates for rows in one.rows.read())
    if seconds <= _WORTH_A_HINT:
        return ""
    return (
        f"Rows that took {duration(seconds)} are stored under other code, files or versions. If "
        f"nothing that changed affects them, stop and run with {option('keep')}, which recomputes "
        "only a sample."
    )
