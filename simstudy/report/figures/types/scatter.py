"""Draw single replicates as points: one output against another, or one method against another."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from simstudy.analysis.estimator import Measured, joined
from simstudy.core.design import ESTIMAND, element
from simstudy.report.figures.plot_type import THIN, Look, OfReplicates, Panel
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import METHOD, Block, Subject
from simstudy.report.figures.thinning import first_note
from simstudy.stats.estimate import Floats, finite

_MOST_POINTS = 1500  # in a panel
_MOST_CELLS = 300  # from which a panel takes points
_MOST_COMPARED = 12  # methods


def _thinned(x: Floats, y: Floats, most: int) -> np.ndarray:
    """Pick evenly spaced pairs, and the extreme ones, which are what a reader looks for."""
    x, y = finite(x, y)
    extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()] if x.size else []
    evenly_spaced = np.linspace(0, x.size - 1, min(most, x.size))
    picks = np.unique(np.array([*evenly_spaced, *extremes], int))
    return np.array([x[picks], y[picks]])


def _draw_points(axes: Axes, points: np.ndarray, look: Look) -> None:
    size = 2.5 if points.shape[1] > 150 else 3.5
    axes.plot(*points, **look, markersize=size, alpha=0.5, markeredgewidth=0)


class Scatter(OfReplicates):
    """This plot shows one output against another: by default, the SE against the estimate."""

    suffix = "scatter"

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.inside = []  # since two clouds of points cannot be told apart in greyscale

    def look(self, method: str) -> Look:
        return self.subject.marks(method)

    def draw(self, panel: Panel) -> None:
        for measured in panel.values:
            x, y = (self._values(measured, name, panel.block) for name in self._names(panel.block))
            _draw_points(
                panel.axes,
                _thinned(x, y, _MOST_POINTS // len(panel.values)),
                self.look(measured.method),
            )

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        x, y = map(self.subject.word, self._names(block))
        return Scale(x), Scale(y, is_log=block.is_log)

    def caption(self) -> str:
        x, y = map(self.subject.display.labels.quoted, self._names(self.subject.blocks[0]))
        return (
            f"Single replicates: {y} against {x}. A panel shows up to {_MOST_POINTS:,}, and "
            "the extreme ones."
        )

    def _names(self, block: Block) -> tuple[str, str]:
        plot = self.subject.plot
        usual_y = block.output
        if plot.x in (None, block.output):
            usual_y = self.subject.entry.outputs.get("se", block.output)
        return plot.x or block.output, plot.y or usual_y

    def _values(self, measured: Measured, name: str, block: Block) -> Floats:
        entry = self.subject.entry
        if name == block.output or name in entry.outputs.values():
            return self.rows(measured).column(entry.output if name == block.output else name)
        rows = self.subject.display.estimates.view.cells.with_all_outputs(
            (measured.condition, measured.method)
        )
        of_estimand = element(name, str(measured.levels.get(ESTIMAND)))
        return rows.column(of_estimand if of_estimand in rows.outputs else name)


def are_paired(subject: Subject) -> bool:
    """Whether two methods of some condition share a replicate, as those of a table may not."""
    cells = subject.display.estimates.view.cells
    first_method: dict[int, str] = {}  # by condition
    for measured in subject.blocks[0].values:
        first = first_method.setdefault(measured.condition, measured.method)
        if first != measured.method:
            pair = (cells[measured.condition, label] for label in (first, measured.method))
            shared, _ = joined(*pair)
            if len(shared):
                return True
    return False


class AgainstBaseline(OfReplicates):
    """This plot shows each method's estimates against one method's, over all conditions."""

    suffix = "method-against-method"

    def __init__(self, subject: Subject, baseline: str | None) -> None:
        self.baseline = baseline if baseline in subject.methods else subject.methods[0]
        self.others = [label for label in subject.methods if label != self.baseline]
        shown = self.others[:_MOST_COMPARED]
        values = [measured for measured in subject.blocks[0].values if measured.method in shown]
        block = subject.blocks[0]._replace(values=values)
        super().__init__(
            replace(subject, blocks=[block], methods=shown, levels=subject.levels | {METHOD: shown})
        )
        self.inside = subject.varying

    def draw(self, panel: Panel) -> None:
        cells, output = self.subject.display.estimates.view.cells, self.subject.entry.output
        parts, most = [np.empty((2, 0))], max(1, _MOST_POINTS // len(panel.values))
        for measured in panel.values[:: 1 + len(panel.values) // _MOST_CELLS]:
            if (measured.condition, self.baseline) in cells:
                both = joined(cells[measured.condition, self.baseline], self.rows(measured))
                parts.append(_thinned(both[0].column(output), both[1].column(output), most))
        points = np.hstack(parts)
        if points.size:
            _draw_points(panel.axes, points, self.subject.marks(panel.values[0].method))
            panel.axes.axline((points[0, 0],) * 2, slope=1, **THIN)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        word, methods = self.subject.word, self.subject.methods
        y_label = word(methods[0], METHOD) if len(methods) == 1 else block.label
        return Scale(word(self.baseline, METHOD)), Scale(y_label)

    def caption(self) -> str:
        labels = self.subject.display.labels
        return (
            f"Each method's {labels.quoted(self.subject.entry.output)} against that of "
            f"{labels(self.baseline, 'method')} on the same data, over all conditions, with the "
            f"line of equality. A panel shows about {_MOST_POINTS:,} replicates at most."
        ) + first_note(len(self.subject.methods), len(self.others), "other methods")
