"""Choose the plots that suit each entry and the study's design."""

from collections.abc import Iterator
from dataclasses import replace

from simstudy.design import ESTIMAND
from simstudy.report.display import Display
from simstudy.report.figures import curves, lollipop, nested
from simstudy.report.figures.layout import METHOD, Layout, layout_of
from simstudy.report.figures.parts import Drawn

_MOST_NESTED = 500  # conditions


def plots_of_estimates(display: Display) -> Iterator[Drawn]:
    """The first has the main measures together. A nested loop may follow it."""
    main = [name for name in display.main if display.measures[name].properties.has_mcse]
    if not (layout := layout_of(display, main or display.main)):
        return
    loops = [name for name in layout.varying if name not in (layout.panels or [ESTIMAND])]
    can_nest = len(loops) > 1 and layout.is_crossed(loops) and layout.count(loops) <= _MOST_NESTED
    is_small = len(layout.conditions) <= lollipop.room(layout) and not layout.panels
    if factor := layout.x or _curve_factor(layout, loops):
        yield curves.curves(layout, factor)
    elif can_nest and not is_small:
        yield nested.nested_loop(layout, loops)
        if len(layout.measures) > 1 and len(loops) < len(layout.varying):  # its panels are narrow
            first = replace(layout, measures=layout.measures[:1])
            yield nested.nested_loop(first, loops)._replace(suffix="nested-loop-wide")
        return
    elif layout.panels or (not is_small and len(loops) == 1 and layout.count(loops) <= 24):
        yield curves.curves(layout, loops[-1] if loops else METHOD)
    else:
        yield lollipop.lollipops(layout)
    if can_nest and len(loops) > 2:
        yield nested.nested_loop(layout, loops)


def _curve_factor(layout: Layout, factors: list[str]) -> str | None:
    """The numeric factor with most levels, if all panels fit and have three points on average."""

    def panels(factor: str) -> int:
        return layout.count([name for name in layout.varying if name != factor])

    most = {1: 12, 2: 8}.get(len(layout.measures), 4)
    numeric = [
        name
        for name in factors
        if curves.is_numeric(layout, name) and panels(name) <= min(most, len(layout.conditions) / 3)
    ]
    return min(reversed(numeric), key=panels, default=None)
