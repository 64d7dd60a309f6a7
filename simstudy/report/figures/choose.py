"""Choose the plots that suit each entry and the study's design."""

import math
from collections.abc import Iterator

from simstudy.report.display import Display
from simstudy.report.figures import curves, lollipop, nested, parts
from simstudy.report.figures.parts import Drawn

_MOST_NESTED = 500  # conditions


def plots_of_estimates(display: Display, overview: bool = False) -> Iterator[Drawn]:
    """Of the main measures. An `overview` adds the lollipop plot even beside curves."""
    layout = parts.layout_of(display)
    main = [name for name in display.main if display.measures[name].properties.has_mcse][:4]
    if not (measures := parts.plotted(display, main)):
        return
    n_conditions = len(layout.simulation.conditions)
    small = n_conditions * len(layout.methods) <= lollipop.PAGE
    factor = curves.curve_factor(layout)
    crossed = 2 * n_conditions >= math.prod(map(len, layout.varying.values()))
    fewest_nested = 3 if small or factor else 2
    is_nested = crossed and len(layout.varying) >= fewest_nested and n_conditions <= _MOST_NESTED
    if factor and is_nested and curves.count_panels(layout, factor) > parts.MOST_PANELS:
        factor = None
    if (small and (overview or not factor)) or not (factor or is_nested):
        yield from lollipop.lollipops(layout, measures)
    for plotted in measures:
        figures = [curves.curves(layout, plotted, factor)] if factor else []
        figures += [nested.nested_loop(layout, plotted)] if is_nested else []
        for drawn in figures:
            yield drawn._replace(suffix=f"{plotted.measure}-{drawn.suffix}") if overview else drawn
