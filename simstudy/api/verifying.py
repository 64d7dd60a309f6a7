"""Check a results folder as a referee would, without its cache and without changing it."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from simstudy.audit import wording
from simstudy.audit.auditor import Auditor, by_method
from simstudy.audit.compare import STATUS, Likeness
from simstudy.audit.finding import Finding
from simstudy.audit.sample import ROUNDING, Failures, StoredCell, Terms, usual_size
from simstudy.config.amount import Until
from simstudy.core.design import describe
from simstudy.core.errors import counted, listing
from simstudy.core.listener import Listener
from simstudy.graph.cells import Cell, Graph
from simstudy.graph.code import StudyCode
from simstudy.graph.failures import Messenger
from simstudy.graph.loading import started
from simstudy.graph.setups import set_up
from simstudy.pool.process import Launcher
from simstudy.runner.origins import Exported, conditions_to_keep
from simstudy.runner.provenance import describe_run
from simstudy.store.derived import Derived
from simstudy.store.files import file_digest
from simstudy.store.record import Record
from simstudy.workflow.derive import derived_from

_SECONDS = 60.0
_MOST_SHOWN = 3  # cells that lack rows


@dataclass
class Verification:
    """What `verify` found. Printed, it is the summary that the command shows.

    Attributes
    ----------
    n_stored
        The number of stored rows.
    rows
        How many recomputed rows were "identical", "within rounding", "different",
        "not repeatable" or "not compared".
    differences
        A message for each cell or file that differs. `verify` raises an error if there is any.
    remarks
        What was skipped, and what has changed since the run.
    """

    n_stored: int
    rows: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        words = [
            likeness.value
            for likeness in Likeness
            if self.rows[likeness.value] or likeness != Likeness.not_compared
        ]
        counts = ", ".join(f"{self.rows[word]:,} {word}" for word in words)
        lead = f"Recomputed {self.rows.total():,} of {counted(self.n_stored, 'row')}: {counts}."
        return "\n".join([lead, *self.remarks])


def verify_rows(
    code: StudyCode,
    launcher: Launcher,
    folder: Path,
    record: Record,
    n_rows: int | None,
    listener: Listener,
) -> tuple[Verification, Derived | None]:
    """Compare a recomputed sample with the stored rows, and rerun `derive` and users' measures.

    Those functions are skipped, and None is returned for them, if the folder does not hold the
    config's cells.
    """
    exported = Exported(folder, record)
    found = Verification(exported.n_rows)
    with started(code, launcher, listener.notify) as (graph, workers):
        graph.step_seconds = {name: mean for name, (mean, _) in record.step_seconds.items()}
        conditions = conditions_to_keep(graph, record)
        set_up(graph, conditions, workers.scratch, workers.run_apart)
        graph.lay_out(conditions, {})
        cells = {cell: exported.named_like(cell) for cell in graph.cells}
        failures = Failures()
        found.differences += _missing_rows(graph, cells, record, failures)
        changes = _other_versions(record, graph)
        if changes:  # they may round differently, as another processor does
            cells = {
                cell: stored_cell and stored_cell._replace(processors=frozenset())
                for cell, stored_cell in cells.items()
            }
        has_all_rows, skipped, processors = not found.differences, list[Cell](), set[str]()
        auditor = Auditor(graph, workers, Messenger(code.config, listener))
        with auditor.meter.heard_by(listener, 0, "rows"):
            # A finding holds rows of every cell, so each is let go once it is noted.
            for finding in _findings(auditor, list(filter(None, cells.values())), failures, n_rows):
                _note(found, finding, graph)
                skipped += finding.skipped
                processors.update(compared.outcome.processor for compared in finding.compared)
                finding.compared.clear()
        derived = derived_from(graph, folder, workers.run_apart) if has_all_rows else None
    if skipped:
        found.remarks.append(f"It skipped {wording.skipped(skipped)}.")
    changes += _other_surroundings(record, graph, sorted(processors))
    found.remarks.append(
        f"Then and now differ: {'; '.join(changes)}." if changes else "The environment is the same."
    )
    return found, derived


def _note(found: Verification, finding: Finding, graph: Graph) -> None:
    """Add to a verification what one method's rows showed."""
    found.rows.update({likeness.value: count for likeness, count in finding.counts.items()})
    if finding.mended and not (finding.causes or finding.mended[0].is_from_elsewhere):
        finding.lead, finding.causes[STATUS] = finding.mended
    if finding.mixed:
        found.differences.append(str(wording.mixing(graph, finding.label, finding.mixed)))
    elif finding.holds:
        found.remarks += wording.what_was_tested(finding)
    else:
        found.differences.append(wording.why_not_the_same(finding))


def _findings(
    auditor: Auditor, cells: list[StoredCell], failures: Failures, n_rows: int | None
) -> Iterator[Finding]:
    """Check each method on at least one row, sharing out `n_rows`, or a minute if that is None."""
    methods, seconds = by_method(cells), _SECONDS
    terms = Terms(0, tolerance=ROUNDING, limits_moved_rows=True, compares_data=False)
    for position, of_method in enumerate(methods.values()):
        still_to_come = len(methods) - position
        share = max(seconds, 0) / still_to_come
        if n_rows is None:
            size = usual_size(sum(cell.n_rows for cell in of_method))
            finding = auditor.check(of_method, replace(terms, size=size, seconds=share), failures)
        else:
            size = max(math.ceil(n_rows / still_to_come), 1)
            finding = auditor.check(of_method, replace(terms, size=size, is_exact=True))
            n_rows -= finding.counts.total()
        if finding.holds:
            auditor.look_for_mixing(finding, share - finding.seconds)
        seconds -= finding.seconds
        yield finding


def _missing_rows(
    graph: Graph, cells: dict[Cell, StoredCell | None], record: Record, failures: Failures
) -> list[str]:
    """Describe where the folder does not hold exactly the config's rows, and note failures."""
    names = [describe(levels) for levels in record.design.conditions]
    keys = [(names[number], label) for number, label in record.design.cell_keys()]
    planned = dict(zip(keys, record.replicates_by_cell, strict=True))
    in_rounds = graph.study.solve or isinstance(graph.study.amount, Until)
    lacking = []
    for cell, stored in cells.items():
        recorded = planned.pop((describe(cell.levels), cell.label), 1)
        count = recorded if in_rounds else cell.replicates
        numbers, n_unfit = [np.zeros(0, int)], 0
        for rows in stored.read() if stored else ():
            numbers.append(rows.replicate)
            n_unfit += int(rows.unfit_for(graph.study.limits[cell.label]).sum())
            failures.add(cell, rows)
        if n_unfit:
            lacking.append(
                f"{wording.cell_name(cell)} has {counted(n_unfit, 'row')} that would end otherwise "
                "under the config's timeout, or its lack of one"
            )
        if not np.array_equal(np.concatenate(numbers), np.arange(1, count + 1)):
            lacking.append(
                f"{wording.cell_name(cell)} should have replicates 1 to {count:,}, and has others"
            )
    lacking += [f"the config has no cell {label} at {name}" for name, label in planned]
    if len(lacking) <= _MOST_SHOWN:
        return lacking
    return [*lacking[:_MOST_SHOWN], f"{len(lacking) - _MOST_SHOWN:,} more cells differ so"]


def _other_versions(record: Record, graph: Graph) -> list[str]:
    then, now = record.packages, graph.fingerprints.versions
    return [
        f"{name} was {then[name]} and is {now[name]}"
        for name in now
        if then.get(name, now[name]) != now[name]
    ]


def _other_surroundings(record: Record, graph: Graph, processors: list[str]) -> list[str]:
    """List the changes since the run in simstudy, the system, the processor, code and inputs."""
    here = describe_run(graph, Path(), Listener())
    pairs = {
        "simstudy": (record.packages.get("simstudy"), here.packages["simstudy"]),
        "the system": (record.platform, here.platform),
        "the processor": (listing(record.processors) or "not recorded", listing(processors)),
    }
    changes = [
        f"{name} was {then} and is {now}" for name, (then, now) in pairs.items() if then != now
    ]
    folder = graph.code.config.folder
    digests = here.code | {name: file_digest(folder / name) for name in record.inputs}
    then = record.code | record.inputs
    edited = [name for name, digest in digests.items() if then.get(name, digest) != digest]
    if edited:
        changes.append(f"{listing(edited)} changed")
    return changes
