"""Write the sections that follow the results: verdicts, design, failures and time, provenance."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

from simstudy.analysis.verdict import AGREES, DISAGREES, INCONCLUSIVE
from simstudy.config.amount import Until
from simstudy.config.steps import Step, part_name
from simstudy.config.study import Study
from simstudy.core import digits
from simstudy.core.design import element, level_text
from simstudy.core.errors import counted, duration, listing, without_home
from simstudy.core.rows import Rows
from simstudy.report.content import (
    Block,
    CellText,
    Command,
    Facts,
    Section,
    Table,
    Value,
    plain_columns,
)
from simstudy.report.display import Display, Labels
from simstudy.report.kinds.base import Kind
from simstudy.store.files import file_digest
from simstudy.store.record import Record
from simstudy.store.simulation import Simulation
from simstudy.store.tally import Tally
from simstudy.store.timings import median_and_total

PROVENANCE = "Provenance"
STALE = "These rows are stale"

_ELEMENTS_SHOWN = 12  # of a set-up vector
_KINDS_SHOWN = 10  # kinds of message, for each method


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
        design = _design(simulation, entries, labels, self)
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
    planned, partial, staleness = 0, False, ""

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
        return [], [_design(simulation, entries, labels, None), provenance]


Origin = StoredRun | OutsideTable


def verdicts(displays: list[Display]) -> list[Section]:
    """Count each entry's expected values by verdict, in a section that is left out if none."""
    words = (AGREES, DISAGREES, INCONCLUSIVE)
    rows: list[list[CellText]] = [
        [
            display.heading,
            estimates.entry.expected.source,
            *(str(sum(one.verdict == word for one in estimates)) for word in words),
        ]
        for display in displays
        for estimates in [display.estimates]
        if estimates.entry.expected
    ]
    columns = plain_columns("Agree", "Disagree", "Inconclusive")
    table = Table("verdicts", "Expected values, by verdict", ["Entry", "Source"], columns, rows)
    return [Section("Verdicts", [table])] if rows else []


def _design(
    simulation: Simulation, entries: list[Kind], labels: Labels, run: StoredRun | None
) -> Section:
    """Describe the study in the ADEMP form of Morris, White and Crowther (2019)."""
    solve = run.study.solve if run else None
    design = simulation.without(solve.argument) if solve else simulation
    data = [f"{counted(len(design.conditions), 'condition')}."]
    for name in design.factors:
        values = design.values.get(name, {})
        texts = [
            f"{labels(level, name)} = {level_text(values[level])[:200]}"
            if level_text(values.get(level, level)) != level
            else labels(level, name)
            for level in map(level_text, design.levels(name))
        ]
        data.append(f"{labels(name)}: {listing(texts, most=30)}")
    if solve:
        low, high = map(level_text, solve.between)
        data.append(f"{labels(solve.argument)}: searched from {low} to {high}")
    methods, aims = [labels(label, "method") for label in simulation.methods], ""
    if run:
        study, aims, record = run.study, run.study.aim, run.record
        size = f"{counted(study.replicates, 'replicate')} of each"
        if isinstance(study.amount, Until):
            targets = ", ".join(
                f"{name} is {digits.given(mcse)}" for name, mcse in study.amount.until.items()
            )
            size = (
                f"run until the MCSE of {targets}, up to {counted(study.replicates, 'replicate')}"
            )
        elif study.solve:
            size = f"with {counted(study.replicates, 'replicate')} for each search"
        data[0] = f"{data[0][:-1]}, {size}."
        for role, step in study.setups.items():
            named = f"{labels(role.family)} is set" if role.family else "Set"
            data.append(f"{named} up by {_step(step, record)}")
        data.append(_step(study.data, record))
        for role, step in study.stage_steps.items():
            level = role.label and f" = {labels(role.label, role.family)}"
            data.append(f"Stage {labels(role.family)}{level}: {_step(step, record)}")
        methods = [
            f"{labels(label, 'method')}: {_step(step, record)}"
            + (f" Only where {labels.of_levels(step.when)}." if step.when else "")
            for label, step in study.methods.items()
        ]
        methods += [f"Scored by {_step(study.score, record)}"] if study.score else []
    estimands = list(dict.fromkeys(filter(None, (entry.estimand(labels) for entry in entries))))
    targets = ", ".join(dict.fromkeys(labels(name) for entry in entries for name in entry.subjects))
    measures = [
        f"{entry.subject(labels)}: {', '.join(labels(x, 'measure') for x in entry.reported)}."
        for entry in entries[:50]
    ]
    compared = listing([labels(label, "method") for label in simulation.methods], most=20)
    facts = {
        "Aims": [aims or f"Not stated. The study compares {compared}."],
        "Data": data,
        "Estimands": estimands or [f"None is named. The targets are the outputs: {targets}."],
        "Methods": methods,
        "Measures": measures,
    }
    return Section("Design", [_facts(facts), *_setup_table(simulation, labels)])


def _setup_table(simulation: Simulation, labels: Labels) -> list[Table]:
    """Tabulate the set-up's values, by only those factors that they depend on."""
    rows = [
        {
            name if key is None else element(name, key): number
            for name, value in values.items()
            for key, number in (
                list(value.items())[:_ELEMENTS_SHOWN]
                if isinstance(value, dict)
                else [(None, value)]
            )
        }
        for values in simulation.setup
    ]
    if not (names := list(dict.fromkeys(name for row in rows for name in row))):
        return []
    factors = list(simulation.factors)
    texts = [[digits.plain(row.get(name, np.nan), 6) for name in names] for row in rows]

    def lines(kept: list[str]) -> list[tuple[str, ...]]:
        pairs = zip(simulation.conditions, texts, strict=True)
        return list(
            {(*(level_text(levels[name]) for name in kept), *own): None for levels, own in pairs}
        )

    for name in simulation.factors:
        others = [other for other in factors if other != name]
        if len({line[: len(others)] for line in lines(others)}) == len(lines(others)):
            factors = others
    body: list[list[CellText]] = [
        [*map(labels, line, factors), *map(Value, line[len(factors) :])] for line in lines(factors)
    ]
    return [
        Table(
            "setup",
            "Set-up values",
            [*map(labels, factors)],
            plain_columns(*map(labels, names)),
            body,
        )
    ]


def _step(step: Step, record: Record) -> str:
    arguments = ", ".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)[:200]}"
        for name, value in step.arguments.items()
    )
    call = f"{step.use} with {arguments}." if arguments else f"{step.use}."
    return f"{call} {record.summaries.get(step.use, '')}".strip()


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
        rows.append(
            [
                labels(label, "method"),
                *map(str, [tally.rows[label], *counts]),
                *map(duration, times),
            ]
        )
        for kind in kinds[:_KINDS_SHOWN]:
            first = labels.of_levels(
                simulation.conditions[kind.condition] | {"replicate": kind.replicate}
            )
            messages.append(
                [labels(label, "method"), without_home(str(kind)), first, str(kind.count)]
            )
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
        "Processor": record.processors or ["Not recorded"],
        "Rows": [f"{record.rows_done:,} of {record.rows_planned:,}"],
        "Packages": [", ".join(f"{name} {version}" for name, version in record.packages.items())],
    }
    if record.checks:
        facts["Checks"] = record.checks
    if files:
        facts["Files"] = [f"{name}: SHA-256 {digest}…" for name, digest in files.items()][:100]
    return _to_reproduce(record.command, facts)


def _to_reproduce(command: str, facts: dict[str, list[str]]) -> Section:
    return Section(PROVENANCE, ["To reproduce:", Command(without_home(command)), _facts(facts)])


def _facts(items: dict[str, list[str]]) -> Facts:
    return Facts({term: [*map(without_home, lines)] for term, lines in items.items()})
