"""Put a report together, and turn it into files."""

import re
import unicodedata
from dataclasses import dataclass

from simstudy.config.entries import Entry
from simstudy.errors import counted
from simstudy.report import about, wording
from simstudy.report.content import Picture, Report, Section, Table
from simstudy.report.figures.choose import draw_all
from simstudy.report.findings import Finding, find
from simstudy.report.formats import html, latex, markdown, spreadsheet
from simstudy.report.tables import tables_of
from simstudy.report.verdict import Verdict, judge
from simstudy.store.record import Record
from simstudy.store.results import Results
from simstudy.store.tally import tally_of


@dataclass(frozen=True)
class Built:
    report: Report
    verdict: Verdict | None
    files: dict[str, bytes]


def of_run(record: Record, results: Results) -> Built:
    study, tally = record.config, tally_of(results.cells)
    partial, notices = record.rows_done < record.rows_planned, []
    if partial:
        notices.append(
            f"This run is partial: {record.rows_done:,} of {record.rows_planned:,} rows are done."
        )
    if failed := sum(map(tally.failed, results.methods)):
        notices.append(f"{counted(failed, 'row')} of {record.rows_done:,} failed.")
    findings = find(results, study.report)
    closing = [
        about.design(results, findings, record),
        about.failures_and_time(results, tally),
        about.provenance(record),
    ]
    outline = Report(study.title or record.name, notices, closing)
    return _complete(outline, results, findings, judge(findings, study.replicates, partial))


def of_table(title: str, results: Results, entry: Entry, provenance: Section) -> Built:
    findings = find(results, [entry])
    outline = Report(title, [], [about.design(results, findings, None), provenance])
    return _complete(outline, results, findings, None)


def _complete(
    outline: Report, results: Results, findings: list[Finding], verdict: Verdict | None
) -> Built:
    stems = _stems([finding.entry.name for finding in findings])
    pictures = draw_all(results, findings, stems)
    sections = [
        Section(wording.heading(finding.entry), [*tables_of(finding, stem), *own] or ["No rows."])
        for finding, stem, own in zip(findings, stems, pictures, strict=True)
    ]
    report = Report(
        outline.title,
        outline.notices + ([str(verdict)] if verdict else []),
        about.verdicts(findings) + sections + outline.sections,
    )
    texts = {
        "summary.csv": spreadsheet.summary(findings, results.factors),
        "report.html": html.page(report),
        "report.md": markdown.page(report),
    }
    files = {}
    for block in report.blocks:
        if isinstance(block, Table):
            texts[f"tables/{block.name}.csv"] = spreadsheet.table(block)
            texts[f"tables/{block.name}.tex"] = latex.table(block)
        elif isinstance(block, Picture):
            files[f"figures/{block.name}.png"] = block.png
            files[f"figures/{block.name}.pdf"] = block.pdf
    files |= {name: text.encode(errors="replace") for name, text in texts.items()}
    return Built(report, verdict, files)


def _stems(names: list[str]) -> list[str]:
    """File names that are safe anywhere. Stems have no "--", which starts a file's suffix."""
    taken = ["verdicts", "failures", "messages", "con", "nul", "aux", "prn"]
    for name in names:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = unique = re.sub(r"[^a-z0-9_]+", "-", letters)[:60].strip("-") or "entry"
        number = 1
        while unique in taken:
            number += 1
            unique = f"{stem}-{number}"
        taken.append(unique)
    return taken[len(taken) - len(names) :]
