"""Choose the plots that suit each entry and the study's design."""

import math
from collections.abc import Iterator

import numpy as np

from simstudy.config.entries import Boxplot, Entry, Paired, Performance, Rate
from simstudy.config.study import describe
from simstudy.drawing import render, styled
from simstudy.report import wording
from simstudy.report.content import Picture
from simstudy.report.figures import boxes, curves, lollipop, nested, parts, replicates
from simstudy.report.figures.parts import Design, Drawn, Series
from simstudy.report.findings import Finding
from simstudy.report.tables import HEADLINE
from simstudy.store.results import Results

_MOST_METHODS = 36  # in one figure
_MOST_NESTED = 500  # conditions


def draw_all(results: Results, findings: list[Finding], stems: list[str]) -> list[list[Picture]]:
    design = parts.design_of(results)
    texts = [*results.methods, *map(describe, results.conditions)]
    texts += [name for finding in findings for name in finding.entry.outputs.values()]
    with styled(texts), np.errstate(all="ignore"):
        return [
            [
                Picture(f"{stem}--{suffix}", caption + _methods_note(finding), *render(figure))
                for suffix, caption, figure in _figures(design, finding)
            ]
            for finding, stem in zip(findings, stems, strict=True)
        ]


def _methods_note(finding: Finding) -> str:
    total = len(finding.methods)
    return f" Shown are the first {_MOST_METHODS} of {total:,} methods." * (total > _MOST_METHODS)


def _figures(design: Design, finding: Finding) -> Iterator[Drawn]:
    entry, methods = finding.entry, finding.methods[:_MOST_METHODS]
    expected, measures = wording.expected_label(entry), {}
    for measure in _plotted(entry):
        values = [one for one in finding.values[measure] if one.method in methods]
        if any(abs(one.estimate.value) < 1e300 for one in values):
            nominal = _nominal(entry, measure)
            measures[measure] = Series(wording.label(entry, measure), values, nominal)
    if not measures:
        return
    if isinstance(entry, Boxplot):
        yield boxes.boxplots(design, methods, entry.of)
    elif isinstance(entry, Rate):
        yield curves.curves(design, methods, measures[entry.average], entry.over, expected, entry)
    else:
        yield from _estimates(design, methods, measures, expected, isinstance(entry, Performance))
    if isinstance(entry, Performance):
        if "cover" in measures:
            yield replicates.zip_plot(design, methods, entry)
        yield from replicates.against(design, methods, entry)


def _plotted(entry: Entry) -> list[str]:
    if isinstance(entry, Performance):
        return [measure for measure in HEADLINE if measure in entry.measures]
    return [entry.average if isinstance(entry, Rate) else entry.measures[0]]


def _nominal(entry: Entry, measure: str) -> float | None:
    if isinstance(entry, Performance):
        return {"bias": 0.0, "cover": entry.level}.get(measure)
    return 0.5 if isinstance(entry, Paired) else None


def _estimates(
    design: Design, methods: list[str], measures: dict[str, Series], expected: str, overview: bool
) -> Iterator[Drawn]:
    """An `overview` adds the lollipop plot even where curves show the same estimates."""
    n_conditions = len(design.results.conditions)
    small = n_conditions * len(methods) <= lollipop.PAGE
    factor = curves.curve_factor(design)
    crossed = 2 * n_conditions >= math.prod(map(len, design.varying.values()))
    fewest_nested = 3 if small or factor else 2
    is_nested = crossed and len(design.varying) >= fewest_nested and n_conditions <= _MOST_NESTED
    if factor and is_nested and curves.count_panels(design, factor) > parts.MOST_PANELS:
        factor = None
    if (small and (overview or not factor)) or not (factor or is_nested):
        yield from lollipop.lollipops(design, methods, list(measures.values()), expected)
    for measure, series in measures.items():
        figures = [curves.curves(design, methods, series, factor, expected)] if factor else []
        figures += [nested.nested_loop(design, methods, series)] if is_nested else []
        for drawn in figures:
            yield drawn._replace(suffix=f"{measure}-{drawn.suffix}") if overview else drawn
