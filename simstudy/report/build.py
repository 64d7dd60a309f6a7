"""Put a report together: its findings, a section for each entry, and the closing sections."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from simstudy.analysis.claims import Judged
from simstudy.analysis.estimates import Estimates
from simstudy.analysis.verdict import Verdict
from simstudy.config.entries import Entry
from simstudy.core.design import ESTIMAND, describe, level_text, numbers_named
from simstudy.core.errors import Notify
from simstudy.report import about, findings, numbers
from simstudy.report.content import Block, Picture, Report, Section
from simstudy.report.counts import counts_table
from simstudy.report.display import Display, Labels
from simstudy.report.figure_style import styled, tools_in_use
from simstudy.report.figures.thinning import spread
from simstudy.report.kinds.base import Kind
from simstudy.report.pictures import Pictures, Rendered, key_of
from simstudy.report.stamp import this_simstudy
from simstudy.report.tables import table_of
from simstudy.store.simulation import Simulation

if TYPE_CHECKING:
    from simstudy.report.figures.canvas import Drawn

_MOST_POINTS = 20  # of a curve whose leading table lists them all
_FEW_POINTS = 5  # that it lists of a longer curve
# No entry's files may have the names of the report's other tables, or those that Windows forbids.
_RESERVED = ("verdicts", "failures", "messages", "steps", "setup", "con", "nul", "aux", "prn")


def report_of(
    simulation: Simulation,
    entries: list[Estimates[Kind]],
    verdict: Verdict | None,
    claims: list[Judged],
    origin: about.Origin,
    labels: Labels,
    is_default: bool,
    advance: Callable[[int], None],
    replay: findings.Replay,
    pictures: Pictures,
) -> Report:
    """Build the report of these entries.

    `is_default` says that the config had no entries, so that each output has its mean. `advance`
    counts progress: one step for each entry, and one for the closing sections.
    """
    kinds = [estimates.entry for estimates in entries]
    displays, sections = [], []
    figure_notices: list[str] = []
    for estimates in entries:
        with estimates.view.cells.reading():
            displays.append(estimates.entry.display(estimates, labels))
    quoted = origin.study.numbers if isinstance(origin, about.StoredRun) else {}
    texts = numbers.texts_of(quoted, displays, origin.partial)
    if is_default:
        displays = _sharing_a_table(displays)
        advance(len(entries) - len(displays))
    stems = _stems([display.estimates.entry.name for display in displays])
    with styled(texts_of(simulation, kinds, labels)), np.errstate(all="ignore"):
        for display, stem in zip(displays, stems, strict=True):
            with display.estimates.view.cells.reading():
                sections.append(_section(display, stem, pictures, figure_notices.append))
            advance(1)
    notices, closing = origin.describe(simulation, kinds, labels)
    advance(1)
    found = findings.conclusions(displays, verdict, claims)
    doubts = findings.gaps(entries, labels) + findings.doubts(displays, replay)
    stale = [origin.staleness] if origin.staleness else []
    opening = [*stale, *found, *notices, *doubts, *figure_notices]
    return Report(origin.title, opening, sections + about.verdicts(displays) + closing, texts)


def texts_of(simulation: Simulation, entries: Sequence[Entry], labels: Labels) -> list[str]:
    """List the user's words that a figure may show, so that fonts can be found for them."""
    texts = [*simulation.methods, *map(describe, simulation.conditions), *labels.texts]
    for entry in entries:
        plot = entry.plot
        texts += filter(None, [entry.name, plot.title, plot.x_label, plot.y_label])
    return texts + simulation.output_names


def figures_of(display: Display) -> Iterator["Drawn"]:
    entry = display.estimates.entry
    return entry.figures(display) if isinstance(entry, Kind) else iter(())


def _section(display: Display, stem: str, kept: Pictures, notify: Notify) -> Section:
    """Build an entry's section, which leads with one figure and a table of the main measures.

    Other figures and tables are folded away. `notify` is told of panels that a figure lacks.
    """
    if not display.measures:
        return Section(display.heading, ["No rows."])
    pictures: list[Block] = []
    title = display.estimates.entry.caption or display.heading
    for figure in _figures(display, stem, kept, notify):
        name = f"{stem}--{figure.suffix}"
        pictures.append(Picture(name, figure.caption or title, figure.png, figure.pdf))
        if figure.notice:
            notify(figure.notice)
    tables = [table_of(display, display.main, stem, title)]
    if few := _at_few_points(display):
        tables.insert(
            0, table_of(few, display.main, f"{stem}--selected", f"{title}, at selected points")
        )
    if others := [name for name in display.measures if name not in display.main]:
        tables.append(
            table_of(display, others, f"{stem}--more", f"{display.heading}: more measures")
        )
    is_bare = display.estimates.entry.latex == "tabular"
    tables = [replace(table, is_bare=is_bare) for table in tables]
    lead = [*pictures[:1], replace(tables[0], main=True)]
    if counts := counts_table(display, f"{stem}--replicates"):
        lead.append(counts)
    return Section(display.heading, lead, [*tables[1:], *pictures[1:]])


def _figures(display: Display, stem: str, kept: Pictures, notify: Notify) -> list[Rendered]:
    """Find an entry's figures among those that are kept, or else draw the built-in ones."""
    estimates = display.estimates
    if use := estimates.entry.plot.use:
        key = kept.own_key(estimates, display.labels)
        if not kept.own(key, use):
            notify(
                f"{display.heading}: the figure is left out, since {use} has not drawn it for "
                "these rows, this entry and this code. `simstudy run` draws it."
            )
            return []
    else:
        shown = display.heading, display.main, estimates.view.cells.digest()
        key = key_of(estimates, display.labels, shown, this_simstudy(), tools_in_use())
        if key not in kept.known:
            from simstudy.report.drawing import render  # slow to import

            kept.known[key] = [
                Rendered(drawn.suffix, drawn.caption, drawn.notice, *render(drawn.figure))
                for drawn in figures_of(display)
            ]
    kept.use(key, stem)
    return kept.known[key]


def _at_few_points(display: Display) -> Display | None:
    """Cut a long curve down to a few of its estimands, for the leading table.

    Return None if the entry is not a long curve, or has chosen its own estimands.
    """
    estimates = display.estimates
    if ESTIMAND not in estimates.design.factors or ESTIMAND in estimates.entry.where:
        return None
    names = [*map(level_text, estimates.design.levels(ESTIMAND))]
    if len(names) <= _MOST_POINTS or not numbers_named(names, even_if_positions=True):
        return None
    shown = {*spread(names, _FEW_POINTS), ""}
    values = {
        measure: [point for point in points if level_text(point.levels.get(ESTIMAND, "")) in shown]
        for measure, points in estimates.values.items()
    }
    return replace(display, estimates=replace(estimates, values=values))


def _sharing_a_table(displays: list[Display]) -> list[Display]:
    """Merge the means of all scalar outputs into one table, with outputs in place of measures."""

    def is_scalar(display: Display) -> bool:
        return bool(display.measures) and ESTIMAND not in display.estimates.view.factors

    scalars = list(filter(is_scalar, displays))
    if len(scalars) < 2:
        return displays
    first, values, measures = scalars[0], {}, {}
    for display in scalars:
        name = display.estimates.entry.output
        values[name] = [replace(measured, measure=name) for measured in display.estimates]
        measures[name] = replace(display.measures["mean"], title=display.labels(name))
    methods = {label for display in scalars for label in display.estimates.methods}
    estimates = replace(
        first.estimates,
        entry=first.estimates.entry.model_copy(update={"name": "means"}),
        methods=[label for label in first.estimates.design.methods if label in methods],
        values=values,
        wild=tuple(
            replace(measured, measure=display.estimates.entry.output)
            for display in scalars
            for measured in display.estimates.wild
        ),
    )
    title = "Value of each output" if estimates.entry.is_single else "Mean of each output"
    shared = Display(estimates, first.labels, title, title, measures, list(measures), "Output")
    return [shared, *(display for display in displays if not is_scalar(display))]


def _stems(names: list[str]) -> list[str]:
    """Turn entries' names into distinct file stems that are safe on any system.

    A stem has no "--", which starts a file's suffix.
    """
    stems: list[str] = []
    for name in names:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = unique = re.sub(r"[^a-z0-9_]+", "-", letters)[:60].strip("-") or "entry"
        number = 1
        while unique in _RESERVED or unique in stems:
            number += 1
            unique = f"{stem}-{number}"
        stems.append(unique)
    return stems
