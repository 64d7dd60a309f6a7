"""Draw the search for a solution."""

from collections.abc import Iterator

import numpy as np

from simstudy.analysis.estimator import Measured
from simstudy.analysis.solutions import curves
from simstudy.config.amount import Solve
from simstudy.core.design import describe
from simstudy.report.figures.plot_type import GREY, Look, OfReplicates, Panel
from simstudy.report.figures.scales import Line, Scale, number_text
from simstudy.report.figures.subject import Block, Subject
from simstudy.stats.estimate import mean

_POINTS: Look = {"color": GREY, "marker": "o", "markersize": 3, "linestyle": "none"}
_FIT: Look = {"color": "#0072B2"}
_SOLUTION: Look = {"color": "#D55E00", "marker": "D", "markersize": 4, "zorder": 5}


class Search(OfReplicates):
    """This plot shows the means at the levels tried, the fit, the target and the solution."""

    suffix = "search"

    def __init__(self, subject: Subject, solve: Solve, label: str) -> None:
        super().__init__(subject)
        self.inside, self.solve, self.label = [], solve, label
        found = curves(solve, subject.display.estimates.view)
        self.curves = {(describe(levels), method): curve for _, levels, method, curve in found}

    def draw(self, panel: Panel) -> None:
        (measured,) = panel.values
        axes = panel.axes
        curve = self.curves[describe(measured.levels), measured.method]
        if curve.levels.size:
            means = [mean(curve.seen[level], binary=curve.is_share) for level in curve.levels]
            lower, upper = [point.lower for point in means], [point.upper for point in means]
            axes.vlines(curve.levels, lower, upper, GREY, linewidth=0.6)
            axes.plot(curve.levels, [point.value for point in means], **_POINTS)
        solution, obstacle = curve.solution()
        if not obstacle:
            # The fit is local, and holds over a shorter range the rougher the curve is.
            near = curve.root.x + np.linspace(-0.7, 0.7) / curve.root.roughness
            levels = np.clip(curve.between.to_level(near), curve.between.low, curve.between.high)
            axes.plot(levels, curve.fitted(levels), **_FIT)
            limits = [[solution.value - solution.lower], [solution.upper - solution.value]]
            axes.errorbar(solution.value, self.solve.target, xerr=limits, **_SOLUTION)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        (low, high), target = self.solve.between, self.solve.target
        x = Scale(self.subject.word(self.solve.argument), is_log=low > 0 and high >= 10 * low)
        return x, Scale(self.label, lines=[Line(target, f"Target ({number_text(target)})")])

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        yield from [("Level tried", _POINTS), ("Fit", _FIT), ("Solution", _SOLUTION)]

    def caption(self) -> str:
        return "The levels tried and the solution, with 95% Monte Carlo intervals."
