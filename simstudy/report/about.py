"""Write the sections that follow the results: verdicts, failures and time, and provenance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

from simstudy.analysis.verdict import AGREES, DISAGREES, INCONCLUSIVE
from simstudy.config.amount import Until
from simstudy.config.steps import part_name
from simstudy.config.study import Study
from simstudy.core.errors import counted, duration, listing, without_home
from simstudy.core.rows import Rows
from simstudy.report.content import (
    Block,
    CellText,
    Command,
    Facts,
    Section,
    Table,
    plain_columns,
)
from simstudy.report.design_section import design_of_study, design_of_table
from simstudy.report.display import Display, Labels
from simstudy.report.kinds.base import Kind
from simstudy.store.files import file_digest
from simstudy.store.record import Record
from simstudy.store.simulation import Simulation
from simstudy.store.tally import Tally
from simstudy.store.timings import median_and_total

PROVENANCE = "Provenance"
STALE = "These rows are stale"

_KINDS_SHOWN = 10  # kinds of message, for each method
_FILES_SHOWN = 100


@dataclass(frozen=True)
class StoredRun:
    """This describes the origin of a report whose rows simstudy computed and stored."""

    record: Record
    study: Study
    changes: tuple[str, ...] = ()  # in the config and its files, since the run

    @property
    def title(self) -> str:
        return self.study.title or self.record.name

    @property
    def planned(self) -> int:
        return self.record.replicates

    @property
    def is_single(self) -> bool:
        """Whether the config asks for one replicate, and not just a trial run's command."""
        is_fixed = not (isinstance(self.study.amount, Until) or self.study.solve)
        return is_fixed and self.planned == 1 and "replicates" not in self.record.overrides

    @property
    def partial(self) -> bool:
        return self.record.may_grow or self.record.rows_done < self.record.rows_planned

    @property
    def staleness(self) -> str:
        """The notice that the study is no longer the one that made the rows, or else ""."""
        if not self.changes:
            return ""
        return f"{STALE}: since the run, {'; '.join(self.changes)}. Run the study again."

    def describe(
        self, simulation: Simulation, entries: list[Kind], labels: Labels
    ) -> tuple[list[str], list[Section]]:
        """Return the notices that open the report, and the sections that close it."""
        record, tally, notices = self.record, Tally(), []
        for key, rows in _outcomes(simulation):
            tally.add(*key, rows)
        if self.partial:
            done = f"{record.rows_done:,} of {record.rows_planned:,} rows are done"
            notices.append(f"This run is partial: {done}.")
        if failed := sum(map(tally.failed, simulation.methods)):
            notices.append(f"{counted(failed, 'row')} of {record.rows_done:,} failed.")
        notices += map(without_home, record.notices)
        if len(record.processors) > 1:
            kinds = listing(record.processors)
            notices.append(f"The rows come from processors that may round differently: {kinds}.")
        design = design_of_study(simulation, entries, labels, self.study, record.summaries)
        return notices, [
            design,
            _failures_and_time(simulation, tally, labels, self.record),
            _provenance(self),
        ]


@dataclass(frozen=True)
class OutsideTable:
    """This describes the origin of a report whose rows came from a user's files or DataFrame."""

    paths: list[Path]
    command: str
    # What a `StoredRun` knows of its run, of which a table has no record.
    planned = 0
    is_single = False
    partial = False
    staleness = ""

    @property
    def title(self) -> str:
        return listing([path.name for path in self.paths], most=3) or "Results from a DataFrame"

    def describe(
        self, simulation: Simulation, entries: list[Kind], labels: Labels
    ) -> tuple[list[str], list[Section]]:
        """Return no notices, and the sections on design and provenance."""
        files = [f"{path.name}: SHA-256 {file_digest(path)}…" for path in self.paths]
        facts = {"Files": files} if files else {}
        facts["Packages"] = [f"simstudy {metadata.version('simstudy')}"]
        provenance = _to_reproduce(self.command, facts)
        return [], [design_of_table(simulation, entries, labels), provenance]


Origin = StoredRun | OutsideTable


def verdicts(displays: list[Display]) -> list[Section]:
    """Count each entry's expected values by verdict, in a section that is left out if none."""
    words = (AGREES, DISAGREES, INCONCLUSIVE)
    rows: list[list[CellText]] = []
    for display in displays:
        if expected := display.estimates.entry.expected:
            counts = Counter(measured.verdict for measured in display.estimates)
            rows.append([display.heading, expected.source, *(str(counts[word]) for word in words)])
    columns = plain_columns("Agree", "Disagree", "Inconclusive")
    table = Table("verdicts", "Expected values, by verdict", ["Entry", "Source"], columns, rows)
    return [Section("Verdicts", [table])] if rows else []


def _outcomes(simulation: Simulation, *names: str) -> Iterator[tuple[tuple[int, str], Rows]]:
    """Yield each cell's rows, asking for only the named columns."""
    return ((key, simulation.cell_with(key, frozenset(names))) for key in simulation.cells)


def _failures_and_time(
    simulation: Simulation, tally: Tally, labels: Labels, record: Record
) -> Section:
    rows: list[list[CellText]] = []
    messages: list[list[CellText]] = []
    timings = median_and_total(
        lambda: ((label, cell.seconds) for (_, label), cell in _outcomes(simulation, "seconds"))
    )
    for label in simulation.methods:
        kinds = tally.kinds(label)
        counts = [
            sum(kind.count for kind in kinds if kind.word == word)
            for word in ("error", "timeout", "crash", "warning")
        ]
        times = timings.get(label, (np.nan, np.nan))
        method = labels(label, "method")
        rows.append([method, *map(str, [tally.rows[label], *counts]), *map(duration, times)])
        for kind in kinds[:_KINDS_SHOWN]:
            first = simulation.conditions[kind.condition] | {"replicate": kind.replicate}
            message = without_home(str(kind))
            messages.append([method, message, labels.of_levels(first), str(kind.count)])
    headings = ("Rows", "Errors", "Timeouts", "Crashes", "Warnings", "Median time", "Total time")
    note = "A failed replicate is left out of the estimates, and is never drawn again."
    title = "Rows, failures and run time by method"
    blocks: list[Block] = [
        Table("failures", title, ["Method"], plain_columns(*headings), rows, note)
    ]
    if record.step_seconds:
        steps: list[list[CellText]] = [
            [part_name(name), *map(duration, times)] for name, times in record.step_seconds.items()
        ]
        note = (
            "Methods share these calls. A total is the mean times the calls that the study needs."
        )
        columns = plain_columns("Mean time", "Total time")
        blocks.append(Table("steps", "Run time of the other steps", ["Step"], columns, steps, note))
    if messages:
        keys = ["Method", "Message", "First at"]
        blocks.append(
            Table("messages", "Commonest messages", keys, plain_columns("Rows"), messages)
        )
    return Section("Failures and run time", blocks)


def _provenance(run: StoredRun) -> Section:
    record = run.record
    files = record.code | {name: digest for name, digest in record.inputs.items() if digest}
    facts = {
        "Run": [f"Started {record.started} on {record.platform}, with seed {run.study.seed}."],
        "Generator": _generators(record),
        "Processor": record.processors or ["Not recorded"],
        "Rows": [f"{record.rows_done:,} of {record.rows_planned:,}"],
        "Packages": [", ".join(f"{name} {version}" for name, version in record.packages.items())],
    }
    if record.commit:
        edits = ", with changes that were not committed" if record.commit.endswith("+") else ""
        facts["Git commit"] = [record.commit.removesuffix("+") + edits]
    if record.checks:
        facts["Checks"] = record.checks
    if files:
        lines = [f"{name}: SHA-256 {digest}…" for name, digest in files.items()]
        facts["Files"] = lines[:_FILES_SHOWN]
    return _to_reproduce(record.command, facts)


def _generators(record: Record) -> list[str]:
    lines = ["NumPy's PCG64, seeded afresh for each call of a step."]
    if "R" in record.packages:
        lines.append(
            "In R, the Mersenne Twister, with inversion for normal draws and rejection for "
            "`sample`. PCG64 fills its state before each call."
        )
    return lines


def _to_reproduce(command: str, facts: dict[str, list[str]]) -> Section:
    shown = Facts(facts).without_home()
    return Section(PROVENANCE, ["To reproduce:", Command(without_home(command)), shown])
