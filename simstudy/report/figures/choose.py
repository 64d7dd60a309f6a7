"""Choose the type of plot that an entry asks for, or else the one that suits its design."""

from collections.abc import Iterator
from dataclasses import replace

from simstudy.core.design import ESTIMAND
from simstudy.core.errors import InputError, listing
from simstudy.report.figures.plot_type import PlotType
from simstudy.report.figures.subject import METHOD, Subject
from simstudy.report.figures.types import (
    boxes,
    curves,
    draws,
    heat,
    histogram,
    lollipop,
    nested,
    qq,
    scatter,
)
from simstudy.report.figures.types.zip import Zip

TYPES: dict[str, type[PlotType]] = {
    "curves": curves.Curves,
    "lollipop": lollipop.Lollipops,
    "nested": nested.NestedLoop,
    "heat": heat.Heat,
    "box": boxes.Boxes,
    "violin": boxes.Violins,
    "histogram": histogram.Histograms,
    "qq": qq.AgainstUniform,
    "scatter": scatter.Scatter,
    "zip": Zip,
    "draws": draws.Draws,
}
_MOST_STEPS = 8  # levels of a factor that can be told apart in the key of a nested loop
_MOST_ALONG_AN_AXIS = 24  # levels of a lone factor, past which they are the rows of a lollipop plot
_LEAST_POINTS = 3  # in the average curve
_PANELS_BY_BLOCKS, _PANELS_OF_MORE_BLOCKS = {1: 12, 2: 8}, 4  # the most that a block of curves has


def of_type(name: str, subject: Subject) -> PlotType:
    """Make a plot of the named type, or raise an error that lists the types that would suit."""
    if need := TYPES[name].obstacle(subject):
        others = [other for other in subject.entry.plot_types if not TYPES[other].obstacle(subject)]
        raise InputError(
            f'the entry "{subject.entry.name}": a plot of the type "{name}" needs {need}. '
            f"These types suit it: {listing(others, most=20)}"
        )
    return TYPES[name](subject)


def plots_of_estimates(subject: Subject) -> Iterator[PlotType]:
    """Yield the plots that suit the design, for an entry that shows estimates.

    The first has the main measures together. It is curves if a numeric factor suits the x axis. If
    not, a large factorial design gets a nested loop, and most others a lollipop plot. A nested loop
    or the replicates' curves may follow.
    """
    loops = nested.loops_of(subject)
    longest = max(loops, key=lambda name: len(subject.levels[name]), default=METHOD)
    has_many_names = len(subject.levels[longest]) > _MOST_STEPS and not subject.numbers(longest)
    is_factorial = subject.share_crossed(loops) >= 0.5  # a half fraction counts
    can_nest = is_factorial and not (nested.NestedLoop.obstacle(subject) or has_many_names)
    is_small = subject.count(subject.free) <= lollipop.most_rows(subject) and not subject.panels
    is_curve = ESTIMAND in subject.free and subject.numbers(ESTIMAND)
    factor = subject.x or (ESTIMAND if is_curve else _curve_factor(subject, loops))
    if factor:
        yield curves.Curves(subject, factor)
    elif can_nest and not is_small:
        yield nested.NestedLoop(subject)
        if len(subject.blocks) > 1 and len(loops) < len(subject.varying):  # its panels are narrow
            wide = nested.NestedLoop(replace(subject, blocks=subject.blocks[:1]))
            wide.suffix += "-wide"
            yield wide
        return
    elif has_many_names and not is_small and longest != METHOD:
        yield lollipop.Lollipops(subject, longest)
    elif subject.panels or (
        not is_small and len(loops) == 1 and subject.count(loops) <= _MOST_ALONG_AN_AXIS
    ):
        yield curves.Curves(subject, loops[-1] if loops else subject.color)
    else:
        yield lollipop.Lollipops(subject)
    if is_curve and "draws" in subject.entry.plot_types:
        yield draws.Draws(subject)
    elif can_nest and len(loops) > 2:
        yield nested.NestedLoop(subject)


def _curve_factor(subject: Subject, factors: list[str]) -> str | None:
    """Choose a factor for the x axis of curves, or return None if none suits.

    It is the numeric factor that needs fewest panels, if they all fit and have three points on
    average.
    """

    def panels(factor: str) -> int:
        return subject.count([name for name in others if name != factor])

    others = [name for name in (*subject.varying, METHOD) if name != subject.color]
    room = _PANELS_BY_BLOCKS.get(len(subject.blocks), _PANELS_OF_MORE_BLOCKS)
    most = min(room, subject.count(others) / _LEAST_POINTS)
    numeric = [name for name in factors if subject.numbers(name) and panels(name) <= most]
    return min(reversed(numeric), key=panels, default=None)
