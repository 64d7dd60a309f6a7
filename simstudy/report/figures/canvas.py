"""Make the figure around a type of plot: its panels, scales, lines, legend and caption."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from simstudy.analysis.estimator import Measured
from simstudy.core.errors import InputError
from simstudy.report.drawing import WIDTH, new_figure
from simstudy.report.figures.facets import Facets, facets_of, titles_of
from simstudy.report.figures.lettering import SMALL, width_of
from simstudy.report.figures.omissions import held_note, infinite_note, panels_notice
from simstudy.report.figures.page import GAP, Page, Slot, room_for_names
from simstudy.report.figures.plot_type import THIN, Look, Panel, PlotType
from simstudy.report.figures.scales import Line, Scale, length_for, number_text
from simstudy.report.figures.subject import METHOD, Block, key_of

_LONE_WIDTH = 5.4  # inches, of a figure with one panel
_SQUEEZED = 0.75  # of a panel's least width, if that keeps a row of panels whole
_FLATTENED = 12  # panels share an axis unless its range is this many times a panel's own
_Y_AXIS = 0.5  # inches for a y axis of numbers
_Y_LABEL = 0.25  # inches for the label of a y axis of names
_MOST_STACKED = 4  # panels that each take the whole width


class Drawn(NamedTuple):
    """This is a finished figure, with its caption and the suffix of its file's name."""

    suffix: str
    caption: str
    figure: Figure
    notice: str  # says which of the panels that the entry names are lacking, if any


def drawn(kind: PlotType) -> Drawn:
    """Draw each measure's panels, and lay them out as a figure."""
    subject, plot = kind.subject, kind.subject.plot
    facets, blocks = facets_of(subject, kind.inside), subject.blocks
    is_lone = len(facets.panels) * len(blocks) == 1 and not (kind.is_stacked or kind.row_height)
    usual_width = _LONE_WIDTH if is_lone else WIDTH
    width = plot.size[0] if plot.size else usual_width
    facets, columns = _fitted(kind, facets, width)
    figure = new_figure(1, width, layout=None)  # `Page` will set its height
    slots: dict[int, Slot] = {}
    titles, headings = (titles_of(kind, facets, names) for names in (facets.across, facets.down))
    chosen = _block_for_reference(kind)
    for number, block in enumerate(blocks):
        panels = _panels(figure, block, facets)
        for panel in panels.values():
            kind.draw(panel)
        x, y = _as_asked(kind, block, block is chosen)
        shares_x = _set_scale(list(panels.values()), "x", x)
        shares_y = _set_scale(list(panels.values()), "y", y, plot.free_y)
        for at, panel in panels.items():
            heading = ", ".join(filter(None, headings[at]))
            slot = Slot(panel, titles[at], heading, x, y, shares_x, shares_y)
            slots[number * len(facets.panels) + at] = slot
    values = [measured for slot in slots.values() for measured in slot.panel.values]
    letters = () if METHOD in facets.down else kind.letter_keys()
    legend = [*letters, *kind.legend(values), *_line_keys(slots)]
    page = Page(figure, kind, slots, columns, legend)
    caption = kind.caption() + held_note(subject) + facets.note + subject.left_out
    caption += infinite_note(subject) + page.arrange()
    return Drawn(kind.suffix, caption, figure, panels_notice(subject, values))


def _fitted(kind: PlotType, facets: Facets, width: float) -> tuple[Facets, int]:
    """Fit the facets to the figure's width, and return them with its number of columns.

    Blocks of one panel each stand side by side.
    """
    blocks = len(kind.subject.blocks)
    widest = max((width_of(name, SMALL) for name in kind.y_names), default=0)
    beside = max(_Y_AXIS, _Y_LABEL + min(widest, room_for_names(width)))
    is_named = kind.x_factor and not kind.subject.numbers(kind.x_factor)
    under = length_for(kind.names_of(kind.x_factor)) + GAP if is_named else 0
    most, squeezed = (
        max(1, int((width - beside) / max(share * kind.least_width, under)))
        for share in (1, _SQUEEZED)
    )
    if kind.is_stacked and len(facets.panels) * blocks <= _MOST_STACKED:
        most = squeezed = 1
    if len(facets.panels) > 1:
        facets = facets.within(most, squeezed)
        return facets, facets.columns
    if most > 1 and not kind.row_height:  # each block needs room for its own y axis
        most = max(1, int((width - beside) / (kind.least_width + _Y_AXIS)))
    if blocks == 4 and most > 1 and (most < 4 or not kind.row_height):
        return facets, 2  # a square
    return facets, min(blocks, most)


def _panels(figure: Figure, block: Block, facets: Facets) -> dict[int, Panel]:
    groups: dict[tuple[str, ...], list[Measured]] = defaultdict(list)
    for measured in block.values:
        groups[key_of(measured.place, facets.factors)].append(measured)
    return {
        at: Panel(figure.add_axes((0, 0, 1, 1)), block, values)
        for at, levels in enumerate(facets.panels)
        if levels is not None and (values := groups[key_of(levels, facets.factors)])
    }


def _block_for_reference(kind: PlotType) -> Block:
    """Choose the block that gets the entry's `reference` and `limits`.

    It is the measure nearest to them. A proportion is preferred if they are centred between 0 and
    1.
    """
    plot = kind.subject.plot
    numbers = plot.reference or plot.limits or [0]
    middle = (min(numbers) + max(numbers)) / 2

    def distance(block: Block) -> tuple[bool, float]:
        is_share = 0 < middle < 1 and block.is_share
        return not is_share, min(abs(measured.estimate.value - middle) for measured in block.values)

    return min(kind.subject.blocks, key=distance)


def _as_asked(kind: PlotType, block: Block, is_chosen: bool) -> tuple[Scale, Scale]:
    """Return the type's own scales, changed as the entry's `plot` asks."""
    plot, scales = kind.subject.plot, dict(zip("xy", kind.scales(block), strict=True))
    if plot.log and not any(other.is_log for other in kind.subject.blocks):
        raise InputError(f'the entry "{kind.subject.entry.name}": a log scale needs values above 0')
    for name, label in {"x": plot.x_label, "y": plot.y_label}.items():
        scales[name] = scales[name] if label is None else replace(scales[name], label=label)
    if is_chosen and kind.value_axis in scales:
        scale = scales[kind.value_axis]
        places = [at * block.scale for at in plot.reference]
        places = [at for at in places if not any(np.isclose(at, line.at) for line in scale.lines)]
        label = f"Reference ({', '.join(map(number_text, places))})"
        references = [Line(at, label, is_reference=True) for at in places]
        scale = replace(scale, lines=[*scale.lines, *references])
        if plot.limits:
            low, high = (at * block.scale for at in plot.limits)
            scale = replace(scale, limits=(low, high), is_log=scale.is_log and low > 0)
        scales[kind.value_axis] = scale
    return scales["x"], scales["y"]


def _set_scale(panels: list[Panel], name: str, scale: Scale, is_free: bool | None = None) -> bool:
    """Give one axis of a block's panels its scale, lines and limits.

    Return whether they share it. They do unless that would flatten one, or `is_free` decides.
    """
    for axes in (panel.axes for panel in panels):
        for line in scale.lines:
            (axes.axvline if name == "x" else axes.axhline)(line.at, **_look(line))
        if scale.linear_within:
            getattr(axes, f"set_{name}scale")("symlog", linthresh=scale.linear_within, linscale=2)
        elif scale.is_log:
            getattr(axes, f"set_{name}scale")("log")
    limits: Any = scale.limits
    if scale.names is not None and not limits:
        first, last = -0.5, len(scale.names) - 0.5
        limits = (first, last) if name == "x" else (last, first)  # an upright list reads downwards
    if panels and not limits:
        ends = np.array([getattr(panel.axes, f"get_{name}lim")() for panel in panels])
        spans = np.log(ends) if scale.is_log else ends
        if is_free is None:
            flattens = np.ptp(spans) >= _FLATTENED * np.ptp(spans, axis=1).min()
            is_free = flattens and not scale.always_shared
        if not is_free:
            limits = ends.min(), ends.max()
    if limits:
        for panel in panels:
            getattr(panel.axes, f"set_{name}lim")(limits)
    return bool(limits)


def _look(line: Line) -> Look:
    return THIN | {"linestyle": "--" if line.is_reference else "-"}


def _line_keys(slots: dict[int, Slot]) -> list[tuple[str, Look]]:
    """Return the legend's keys for nominal and reference lines, one for each style of line."""
    lines = [
        line for slot in slots.values() for line in (*slot.x.lines, *slot.y.lines) if line.label
    ]
    keys = []
    for is_reference in (False, True):
        alike = [line for line in lines if line.is_reference == is_reference]
        if alike:
            keys.append(("; ".join(dict.fromkeys(line.label for line in alike)), _look(alike[0])))
    return keys
