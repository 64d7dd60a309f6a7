"""Keep stale rows on the user's word, if a recomputed sample bears it out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from simstudy.audit import wording
from simstudy.audit.auditor import Auditor
from simstudy.audit.finding import Finding
from simstudy.audit.sample import ROUNDING, StoredCell, Terms, usual_size
from simstudy.core.errors import counted, duration, option
from simstudy.core.rows import Rows
from simstudy.runner.origins import Candidate
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId

_WORTH_A_HINT = 60.0  # seconds of work
_MOST_VERSIONS = 3  # of a method's rows that are tried


def checked(
    cells: Sequence[Sequence[Candidate]], auditor: Auditor
) -> Iterator[tuple[Finding, list[Candidate]]]:
    """For each method, try its versions in turn, and yield a finding with the rows concerned.

    Each alternative of a stage is judged apart, since an edit to one leaves the others' rows alone.
    Only outputs are compared, as the data may have gained a part that a new method needs. Another
    processor excuses no difference, since it could not be told from the effect of an edit.
    """
    by_method = defaultdict(list)
    for versions in cells:
        cell = versions[0].rows.cell
        by_method[cell.label, cell.roles].append(versions)
    for of_method in by_method.values():
        yield from _first_that_holds(of_method, auditor)


def _first_that_holds(
    cells: Sequence[Sequence[Candidate]], auditor: Auditor
) -> Iterator[tuple[Finding, list[Candidate]]]:
    """Yield the first version that a sample bears out, or else the first that was tried."""
    findings = []
    for turn in range(_MOST_VERSIONS):
        offered = [_good_rows(versions[turn]) for versions in cells if turn < len(versions)]
        tried = [candidate for candidate in offered if candidate.rows.n_rows]
        if not tried:
            continue
        stored = [candidate.rows for candidate in tried]
        size = usual_size(sum(cell.n_rows for cell in stored))
        terms = Terms(size, tolerance=ROUNDING, allows_for_processors=False, compares_data=False)
        finding = auditor.check(stored, terms)
        if finding.holds:
            yield finding, tried
            return
        findings.append((finding, tried))
    yield from findings[:1]


def _good_rows(candidate: Candidate) -> Candidate:
    """Leave out the failed rows, which an edit has often mended and a sample would miss."""

    def read() -> Iterator[Rows]:
        return (rows[rows.ok] for rows in candidate.rows.read())

    return candidate._replace(rows=candidate.rows._replace(read=read, n_rows=sum(map(len, read()))))


def rows_to_add(candidate: StoredCell, valid: Index) -> Iterator[Rows]:
    """Yield the kept rows that the cache does not already hold under the current code."""
    cell = candidate.cell
    held = np.zeros(cell.replicates + 1, bool)
    for rows in valid.rows(cell.id, cell.replicates):
        held[rows.replicate] = True
    return filter(len, (rows[~held[rows.replicate]].only_outputs() for rows in candidate.read()))


def account(finding: Finding, tried: Sequence[Candidate], copies: Mapping[CellId, int]) -> str:
    """Say what was kept or not, for the run's messages and the report's provenance.

    As in `status`, a row counts once for each of the `copies` of its cell.
    """
    n_rows = sum(rows.n_rows * copies[rows.cell.id] for rows, *_ in tried)
    stages = [role for role in tried[0].rows.cell.roles if role.kind == "stage" and role.label]
    after = ", ".join(f"{role.family} = {role.label}" for role in stages)
    subject = f'{counted(n_rows, "stale row")} of "{finding.label}"' + (after and f" with {after}")
    if not finding.holds:
        return f"Not keeping the {subject}: {wording.why_not_the_same(finding)}."
    n_same = finding.n_same
    count = n_same or finding.n_compared
    were, are = ("was", "is") if count == 1 else ("were", "are")
    outcome = f", and {are} the same" if n_same else ""
    sentences = [f"Kept {subject}: {count:,} {were} recomputed{outcome}."]
    if 0 < n_same < finding.n_rows:
        # A change to this share of the rows escapes the sample one time in twenty.
        missable = 1 - 0.05 ** (1 / n_same)
        sentences.append(
            f"A change to fewer than {100 * missable:.2g}% of the rows could be missed."
        )
    return " ".join([*sentences, *wording.what_was_tested(finding)])


def hint(candidates: Iterable[Candidate]) -> str:
    """Suggest the option `keep`, if the rows that it might save took long enough to matter."""
    parts = (rows for candidate in candidates for rows in candidate.rows.read())
    seconds = sum(float(rows.seconds.sum()) for rows in parts)
    if seconds <= _WORTH_A_HINT:
        return ""
    return (
        f"Rows that took {duration(seconds)} are stored under other code, files or versions. If "
        f"nothing that changed affects them, stop and run with {option('keep')}, which recomputes "
        "only a sample."
    )
