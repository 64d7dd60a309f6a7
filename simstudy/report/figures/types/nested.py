"""Draw the nested-loop plot of Rücker and Schwarzer (2014)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from simstudy.analysis.estimator import Measured
from simstudy.core.design import ESTIMAND
from simstudy.core.errors import listing
from simstudy.report.drawing import WIDTH
from simstudy.report.figures.lettering import SMALL, fitted, height_of
from simstudy.report.figures.plot_type import GREY, LEAST_WIDTH, Look, OfEstimates, Panel, PlotType
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import Block, Subject

_MOST_CONDITIONS = 500
_FEW_METHODS = 4  # whose Monte Carlo bands can be told apart
_MOST_APART = 8  # methods that can each have a panel
_MARKERS = 12  # along a method's line
_LEAST_STEP = 0.15  # inches, if a panel has more than a few methods
_STEPS = 0.17  # inches, for a factor's steps in the key


def loops_of(subject: Subject) -> list[str]:
    """List the factors that a nested loop runs through. The others make panels."""
    return [name for name in subject.free if subject.panels or name != ESTIMAND]


class NestedLoop(OfEstimates):
    """This plot shows every condition along one axis, with a key to their levels underneath."""

    suffix, is_stacked = "nested-loop", True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.loops = loops_of(subject)
        self.ranks = [
            subject.rank(levels, self.loops) for levels in subject.combinations(self.loops)
        ]
        self.steps = np.arange(len(self.ranks) + 1).repeat(2)[1:-1]  # each step's two ends
        self.least_width = float(np.clip(0.1 * len(self.ranks), LEAST_WIDTH, 3))
        # Many methods' narrow steps would tangle, so each gets a panel, if there is room for that.
        step = (subject.plot.size or [WIDTH])[0] / len(self.ranks)
        is_lone = len(subject.blocks) == 1 and self.loops == subject.varying
        is_tangled = (
            is_lone and _FEW_METHODS < len(subject.series) <= _MOST_APART and step < _LEAST_STEP
        )
        is_apart = subject.color in subject.panels or is_tangled
        self.inside = [*self.loops] if is_apart else [*self.loops, subject.color]
        self.has_bands = is_apart or len(subject.series) <= _FEW_METHODS

    def foot_height(self, width: float) -> float:
        return sum(height_of(text, SMALL) + _STEPS for text in self._keys(width))

    @classmethod
    def obstacle(cls, subject: Subject) -> str:
        loops = loops_of(subject)
        suits = len(loops) > 1 and subject.count(loops) <= _MOST_CONDITIONS
        return "" if suits else f"two or more factors, with up to {_MOST_CONDITIONS} conditions"

    def draw(self, panel: Panel) -> None:
        subject, axes = self.subject, panel.axes
        position = {rank: at for at, rank in enumerate(self.ranks)}
        every = max(1, len(self.ranks) // _MARKERS)
        for label, values in panel.by_series(subject).items():
            found, look = np.full((3, len(position)), np.nan), subject.look(label)
            at = [position[subject.rank(measured.levels, self.loops)] for measured in values]
            found[:, at] = panel.block.limits(values)
            value, lower, upper = found.repeat(2, axis=1)
            if self.has_bands:
                axes.fill_between(
                    self.steps, lower, upper, color=look["color"], alpha=0.13, linewidth=0
                )
            style = look["linestyle"] if subject.color in self.inside else "-"
            axes.plot(self.steps, value, color=look["color"], linestyle=style, linewidth=0.8)
            if subject.color in self.inside:
                marked = np.sort(at)[subject.series.index(label) % every :: every]
                axes.plot(marked + 0.5, found[0, marked], **subject.marks(label), markersize=3)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        return Scale(limits=(0, len(self.ranks)), has_ticks=False), self.value_scale(block)

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        return PlotType.legend(self, drawn)  # since no expected values are drawn

    def draw_foot(self, axes: Axes, width: float) -> None:
        """Draw each factor's steps under its levels. The y axis is in inches from the top."""
        depth = 0.0
        for text, ranks in zip(self._keys(width), np.array(self.ranks).T, strict=True):
            axes.text(0, depth, text, fontsize=SMALL, va="top")
            depth += height_of(text, SMALL) + _STEPS
            heights = depth - _STEPS * (0.3 + 0.6 * ranks / max(1, ranks.max()))
            axes.plot(self.steps, heights.repeat(2), color=GREY, linewidth=0.7)
        axes.set(xlim=(0, len(self.ranks)), ylim=(depth, 0), xticks=[], yticks=[])
        axes.set_axis_off()

    def _keys(self, width: float) -> list[str]:
        texts = (
            f"{self.subject.word(name)}: {listing(self.names_of(name), most=12)}"
            for name in self.loops
        )
        return [fitted(text, width, SMALL, 4) for text in texts]

    def caption(self) -> str:
        errors = ", with 95% Monte Carlo bands" if self.has_bands else ", without Monte Carlo bands"
        errors = errors if self.subject.with_intervals else ""
        return (
            f"{self.subject.measures} in {len(self.ranks):,} conditions{errors}. "
            "The steps underneath climb through each factor's levels, in the order listed."
        )
