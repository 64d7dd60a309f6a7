"""The sections around the results: verdicts, design, failures and time, and provenance."""

import json
from importlib import metadata
from pathlib import Path

import numpy as np

from simstudy.config.entries import Performance
from simstudy.config.study import Step, describe, level_text
from simstudy.errors import counted, listing
from simstudy.report import digits, wording
from simstudy.report.content import Block, Cell, Command, Facts, Section, Table, plain_groups
from simstudy.report.findings import Finding
from simstudy.report.verdict import AGREES, DISAGREES, INCONCLUSIVE
from simstudy.store.files import file_digest
from simstudy.store.record import Record
from simstudy.store.results import Results
from simstudy.store.rows import Status
from simstudy.store.tally import Tally

_KINDS_SHOWN = 10  # for each method


def verdicts(findings: list[Finding]) -> list[Section]:
    words = (AGREES, DISAGREES, INCONCLUSIVE)
    rows: list[list[Cell]] = [
        [
            wording.heading(finding.entry),
            finding.entry.expected.source,
            *(str(sum(one.verdict == word for one in finding)) for word in words),
        ]
        for finding in findings
        if finding.entry.expected
    ]
    groups = plain_groups("Agree", "Disagree", "Inconclusive")
    table = Table("verdicts", "Expected values, by verdict", ["Entry", "Source"], groups, rows)
    return [Section("Verdicts", [table])] if rows else []


def design(results: Results, findings: list[Finding], record: Record | None) -> Section:
    """In the ADEMP form of Morris, White and Crowther (2019). Outside results have no record."""
    entries = [finding.entry for finding in findings]
    data = [f"{counted(len(results.conditions), 'condition')}."]
    for name in results.factors:
        levels = dict.fromkeys(level_text(condition[name]) for condition in results.conditions)
        data.append(f"{name}: {listing(list(levels), most=30)}")
    methods, aims = list(results.methods), ""
    if record:
        study, aims = record.config, record.config.aim
        data[0] = f"{data[0][:-1]}, {counted(study.replicates, 'replicate')} of each."
        data.append(_step(study.data, record))
        methods = [f"{label}: {_step(step, record)}" for label, step in study.methods.items()]
        methods += [f"Scored by {_step(study.score, record)}"] if study.score else []
    estimands = [wording.estimand(entry) for entry in entries if isinstance(entry, Performance)]
    targets = ", ".join(dict.fromkeys(entry.of for entry in entries))
    measures = [
        f"{wording.subject(entry)}: {', '.join(entry.measures)}. {wording.method_of(entry)}".strip()
        for entry in entries
    ]
    facts = {
        "Aims": [aims or f"Not stated. The study compares {listing(results.methods, most=20)}."],
        "Data": data,
        "Estimands": estimands or [f"None is named. The targets are the outputs: {targets}."],
        "Methods": methods,
        "Measures": measures,
    }
    return Section("Design", [Facts(facts)])


def _step(step: Step, record: Record) -> str:
    arguments = ", ".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)[:200]}"
        for name, value in step.arguments.items()
    )
    call = f"{step.use} with {arguments}." if arguments else f"{step.use}."
    return f"{call} {record.summaries.get(step.use, '')}".strip()


def failures_and_time(results: Results, tally: Tally) -> Section:
    rows: list[list[Cell]] = []
    messages: list[list[Cell]] = []
    for label in results.methods:
        cells = [one for (_, method), one in results.cells.items() if method == label]
        seconds = np.concatenate([np.empty(0), *(one.seconds for one in cells)])
        kinds = tally.kinds(label)
        counts = [
            sum(kind.count for kind in kinds if kind.status == status)
            for status in (Status.error, Status.timeout, Status.crash, Status.ok)
        ]
        times = (np.median(seconds), seconds.sum()) if seconds.size else (np.nan, np.nan)
        rows.append([label, *map(str, [seconds.size, *counts]), *map(digits.duration, times)])
        for kind in kinds[:_KINDS_SHOWN]:
            first = describe(results.conditions[kind.condition] | {"replicate": kind.replicate})
            what = "warning" if kind.status == Status.ok else kind.status.name
            messages.append([label, f"{what}: {kind.message}", first, str(kind.count)])
    headings = ("Rows", "Errors", "Timeouts", "Crashes", "Warnings", "Median time", "Total time")
    note = "A failed replicate is left out of the estimates, and is never drawn again."
    title = "Rows, failures and run time by method"
    blocks: list[Block] = [
        Table("failures", title, ["Method"], plain_groups(*headings), rows, note)
    ]
    if messages:
        keys = ["Method", "Message", "First at"]
        blocks.append(Table("messages", "Commonest messages", keys, plain_groups("Rows"), messages))
    return Section("Failures and run time", blocks)


def provenance(record: Record) -> Section:
    files = record.code | {name: digest for name, digest in record.inputs.items() if digest}
    facts = {
        "Run": [f"Started {record.started} on {record.platform}, with seed {record.config.seed}."],
        "Rows": [f"{record.rows_done:,} of {record.rows_planned:,}"],
        "Packages": [", ".join(f"{name} {version}" for name, version in record.packages.items())],
    }
    if files:
        facts["Files"] = [f"{name}: SHA-256 {digest}…" for name, digest in files.items()][:100]
    return Section("Provenance", ["To reproduce:", Command(record.command), Facts(facts)])


def table_provenance(path: Path, command: str) -> Section:
    facts = {
        "Files": [f"{path.name}: SHA-256 {file_digest(path)}…"],
        "Packages": [f"simstudy {metadata.version('simstudy')}"],
    }
    return Section("Provenance", ["To reproduce:", Command(command), Facts(facts)])
