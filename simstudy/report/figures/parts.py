"""What the plots share: grids of panels, labelled lines, scales and the legend."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from simstudy.analysis.estimator import Measured
from simstudy.drawing import WIDTH, new_figure, wrapped
from simstudy.report.figures.layout import Layout, Line

REFERENCE: dict[str, Any] = {"color": "#555555", "linewidth": 0.7, "zorder": 1}
EXPECTED: dict[str, Any] = {"markersize": 8, "markerfacecolor": "none", "markeredgewidth": 0.7}
Look = dict[str, Any]


class Drawn(NamedTuple):
    suffix: str
    caption: str
    figure: Figure


def panels(
    titles: Sequence[str | None], height: float, columns: int, **options: Any
) -> tuple[Figure, dict[int, Axes]]:
    """A grid with a panel for each title, and a gap for None. A line break in a title is kept."""
    rows = math.ceil(len(titles) / columns)
    texts = {
        index: "\n".join(wrapped(part, 88 // columns - 2, 4) for part in title.split("\n"))
        for index, title in enumerate(titles)
        if title is not None
    }
    lines = max(text.count("\n") + 1 for text in texts.values())
    width = options.pop("width", WIDTH)
    figure = new_figure(rows * (height + 0.15 * lines) + 0.5, width)
    slots = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for index, axes in enumerate(slots):
        if index not in texts:
            axes.remove()
            continue
        axes.set_title(texts[index])
        axes.tick_params(labelsize="small" if columns > 2 else "medium")
        if index + columns not in texts:
            axes.tick_params(labelbottom=True)
        if index - 1 not in texts:
            axes.tick_params(labelleft=True)
    return figure, {index: slots[index] for index in texts}


def label_axes(figure: Figure, grid: dict[int, Axes], columns: int, x: str, y: str) -> None:
    """One label for the side, and one under each column, which leaves the foot to the legend."""
    for axes in {index % columns: axes for index, axes in grid.items()}.values():
        axes.set_xlabel(wrapped(x, 84 // columns))
    if y and max(grid) < columns:
        grid[min(grid)].set_ylabel(wrapped(y, 36))
    elif y:
        figure.supylabel(wrapped(y, int(12 * figure.get_figheight())))


def name_figure(figure: Figure, layout: Layout) -> None:
    """Where several measures have an axis each, what they measure is said once."""
    if len(layout.measures) > 1:
        figure.suptitle(wrapped(layout.display.heading, 90, 2), fontsize="medium", weight="bold")


def draw_lines(axes: Axes, lines: Iterable[Line], labelled: bool, upright: bool = False) -> None:
    """The label stands outside the panel, where it hides nothing."""
    for index, (at, label) in enumerate(lines):
        look: Look = REFERENCE | {"linestyle": "--" if index else "-"}
        (axes.axvline if upright else axes.axhline)(at, **look)
        if labelled:
            axes.annotate(
                label if upright else wrapped(label, 10),
                (at, 1) if upright else (1, at),
                (0, 2 + 9 * index) if upright else (3, 0),
                ("data", "axes fraction") if upright else ("axes fraction", "data"),
                "offset points",
                ha="center" if upright else "left",
                va="bottom" if upright else "center",
                fontsize="small",
                color=REFERENCE["color"],
            )


def enough_ticks(axis: Axis, bins: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))


def name_ticks(grid: Sequence[Axes], names: Sequence[str], columns: int) -> None:
    """Along an x axis that the panels share. Names with no room are slanted."""
    grid[0].set_xticks(range(len(names)), [wrapped(name, 24, 2) for name in names])
    grid[0].set_xlim(-0.6, len(names) - 0.4)
    if len(names) * (max(map(len, names)) + 1) > 80 / columns:
        for label in (label for axes in grid for label in axes.get_xticklabels()):
            label.set(rotation=50, ha="right", rotation_mode="anchor")
        figure = grid[0].get_figure(root=True)
        assert figure
        figure.set_figheight(figure.get_figheight() + 0.05 * min(24, max(map(len, names))))


def dodge(layout: Layout, method: str) -> float:
    """A method's offset among those that share a tick."""
    return 0.8 * ((layout.methods.index(method) + 0.5) / len(layout.methods) - 0.5)


def keys_of(
    layout: Layout, drawn: Sequence[Measured], look: Callable[[str], Look] | None
) -> list[tuple[str, Look]]:
    """The legend of what was drawn. With no `look`, an axis names the methods."""
    present = {one.method for one in drawn}
    keys = [(layout.word(one), look(one)) for one in layout.methods if look and one in present]
    if any(one.expected is not None for one in drawn):
        hollow = EXPECTED | {"marker": "o", "color": "#555555", "linestyle": "none"}
        keys.append((f"{layout.display.estimates.entry.expected_label} (hollow)", hollow))
    return keys


def caption_of(layout: Layout) -> str:
    return ", ".join(plotted.label for plotted in layout.measures).replace(", %", " (%)")


def add_legend(figure: Figure, entries: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Under the plot, which grows to make room."""
    labels, handles = [], []
    for label, look in entries:
        labels.append(wrapped(label, 44, 2))
        handles.append(Line2D([], [], **look))
    if not labels:
        return
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), 104 // (longest + 9)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))
    lines = math.ceil(len(labels) / columns) * max(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.17 * lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
