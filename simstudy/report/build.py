"""Put a report together, and turn it into files."""

import re
import unicodedata

import numpy as np

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.verdict import Verdict
from simstudy.design import describe
from simstudy.drawing import render, styled
from simstudy.report import about
from simstudy.report.content import Block, Picture, Report, Section, Table
from simstudy.report.figures.parts import MOST_METHODS
from simstudy.report.formats import html, latex, markdown, spreadsheet
from simstudy.report.kinds.base import Kind
from simstudy.store.simulation import Simulation


def report_of(
    simulation: Simulation,
    entries: list[Estimates[Kind]],
    verdict: Verdict | None,
    origin: about.Origin,
) -> Report:
    kinds = [estimates.entry for estimates in entries]
    texts = [*simulation.methods, *map(describe, simulation.conditions)]
    texts += [name for entry in kinds for name in entry.outputs.values()]
    with styled(texts), np.errstate(all="ignore"):
        sections = list(map(_section, entries, _stems([entry.name for entry in kinds])))
    notices, closing = origin.describe(simulation, kinds)
    notices += [str(verdict)] if verdict else []
    return Report(origin.title, notices, about.verdicts(entries) + sections + closing)


def files_of(report: Report, summary: list[list[object]]) -> dict[str, bytes]:
    texts = {
        "summary.csv": spreadsheet.summary(summary),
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
    return files | {name: text.encode(errors="replace") for name, text in texts.items()}


def _section(estimates: Estimates[Kind], stem: str) -> Section:
    entry, total = estimates.entry, len(estimates.methods)
    if not any(estimates.values.values()):
        return Section(entry.heading, ["No rows."])
    blocks: list[Block] = [*entry.tables(estimates, stem)]
    note = (
        f" Shown are the first {MOST_METHODS} of {total:,} methods." if total > MOST_METHODS else ""
    )
    if any(abs(measured.estimate.value) < 1e300 for measured in estimates):
        for suffix, caption, figure in entry.figures(estimates):
            blocks.append(Picture(f"{stem}--{suffix}", caption + note, *render(figure)))
    return Section(entry.heading, blocks)


def _stems(names: list[str]) -> list[str]:
    """File names that are safe anywhere. Stems have no "--", which starts a file's suffix."""
    taken = ["verdicts", "failures", "messages", "setup", "con", "nul", "aux", "prn"]
    for name in names:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = unique = re.sub(r"[^a-z0-9_]+", "-", letters)[:60].strip("-") or "entry"
        number = 1
        while unique in taken:
            number += 1
            unique = f"{stem}-{number}"
        taken.append(unique)
    return taken[len(taken) - len(names) :]
