"""What the plots share: each method's look, grids of panels, the legend and the scales."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.analysis.estimator import Measured
from simstudy.design import Condition, level_text
from simstudy.drawing import new_figure, wrapped
from simstudy.report.display import Display
from simstudy.store.simulation import Simulation

Item = TypeVar("Item")

# Okabe and Ito's colours, then Paul Tol's. Marker and dashes tell methods apart in greyscale.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#882255", "#999933", "#332288", "#888888", "#44AA99"),
)
_MARKERS = "os^DvPX<>p*hd"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))
REFERENCE: dict[str, Any] = {"color": "#555555", "linewidth": 0.7, "zorder": 1}
EXPECTED: dict[str, Any] = {"markersize": 8, "markerfacecolor": "none", "markeredgewidth": 0.7}
MOST_PANELS = 12
MOST_METHODS = 36  # in one figure


class Drawn(NamedTuple):
    suffix: str
    caption: str
    figure: Figure


class Plotted(NamedTuple):
    """One measure of one entry, ready to plot."""

    measure: str
    label: str
    values: list[Measured]
    reference: float | None  # the nominal value, drawn as a line


@dataclass(frozen=True)
class Layout:
    """What the figures of one entry share."""

    simulation: Simulation
    methods: list[str]  # those to draw
    expected: str  # what to call the expected values
    varying: dict[str, list[Any]]  # the levels of each factor that has more than one

    def look(self, method: str) -> dict[str, Any]:
        index = self.simulation.methods.index(method)
        return {
            "color": _COLOURS[index % len(_COLOURS)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "linestyle": _DASHES[index % len(_DASHES)],
        }

    def marks(self, method: str) -> dict[str, Any]:
        return self.look(method) | {"linestyle": "none"}

    def name(self, levels: Condition, but: str = "") -> str:
        return ", ".join(
            f"{name} = {level_text(level)}"
            for name, level in levels.items()
            if name in self.varying and name != but
        )

    def condition_name(self, number: int) -> str:
        return self.name(self.simulation.conditions[number])


def layout_of(display: Display) -> Layout:
    estimates = display.estimates
    design, methods = estimates.design, estimates.methods[:MOST_METHODS]
    levels = {name: design.levels(name) for name in design.factors}
    varying = {name: own for name, own in levels.items() if len(own) > 1}
    simulation = replace(estimates.view, conditions=design.conditions)
    return Layout(simulation, methods, estimates.entry.expected_label, varying)


def plotted(display: Display, measures: Iterable[str]) -> list[Plotted]:
    """Those of the measures that have anything to draw."""
    methods, found = display.estimates.methods[:MOST_METHODS], []
    for name in measures:
        values = [one for one in display.values(name) if one.method in methods]
        if any(abs(one.estimate.value) < 1e300 for one in values):
            found.append(
                Plotted(name, display.measures[name].axis, values, display.measures[name].nominal)
            )
    return found


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most`, evenly spaced from the first to the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in picks]


def selection_note(shown: int, total: int, what: str = "conditions") -> str:
    return f" Shown are {shown:,} of {total:,} {what}, evenly spaced." if shown < total else ""


def panels(
    titles: Sequence[str], height: float, columns: int = 0, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A grid with a panel for each title. A line break in a title is kept."""
    columns = min(len(titles), columns or (2 if len(titles) == 4 else 3))
    rows = math.ceil(len(titles) / columns)
    texts = [
        "\n".join(wrapped(part, 92 // columns - 2, 4) for part in title.split("\n"))
        for title in titles
    ]
    lines = max(text.count("\n") + 1 for text in texts)
    figure = new_figure(rows * (height + 0.15 * lines) + 0.5)
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index, axes in enumerate(grid):
        if index < len(texts):
            axes.set_title(texts[index])
        else:
            axes.remove()
            grid[index - columns].tick_params(labelbottom=True)
    return figure, grid[: len(texts)]


def label_axes(figure: Figure, grid: Sequence[Axes], x: str, y: str) -> None:
    """One label for the side, and one under each column, which leaves the foot to the legend."""
    columns = grid[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes in grid[-columns:]:
        axes.set_xlabel(wrapped(x, 90 // columns))
    if y and len(grid) <= columns:
        grid[0].set_ylabel(wrapped(y, 36))
    elif y:
        figure.supylabel(wrapped(y, int(12 * figure.get_figheight())))


def add_legend(figure: Figure, entries: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Under the plot, which grows to make room."""
    labels, handles = [], []
    for label, look in entries:
        labels.append(wrapped(label, 44, 2))
        handles.append(Line2D([], [], **look))
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), 104 // (longest + 9)))
    lines = math.ceil(len(labels) / columns) * max(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.17 * lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def expected_entry(label: str, values: Iterable[Measured]) -> list[tuple[str, dict[str, Any]]]:
    look = EXPECTED | {"marker": "o", "color": "#555555", "linestyle": "none"}
    return [(f"{label} (hollow)", look)] if any(one.expected is not None for one in values) else []


def spans_decades(plotted: Plotted) -> bool:
    """Whether the estimates need a log scale to be told apart."""
    values = [one.estimate.value for one in plotted.values if not math.isnan(one.estimate.value)]
    return (
        plotted.reference is None
        and not any(one.estimate.is_share for one in plotted.values)
        and bool(values)
        and 0 < 30 * min(values) < max(values)
    )


def limits(values: Sequence[Measured], logarithmic: bool) -> tuple[Any, Any, Any]:
    """Estimates with their limits. A log scale cuts short an interval that reaches 0."""
    rows = [(one.estimate.value, one.estimate.lower, one.estimate.upper) for one in values]
    value, lower, upper = np.array(rows).reshape(-1, 3).T
    return value, np.maximum(lower, value / 10) if logarithmic else lower, upper


def expectations(values: Sequence[Measured]) -> Any:
    return np.array([one.expected and one.expected.value for one in values], float)
