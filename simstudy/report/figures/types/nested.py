"""Draw the nested-loop plot of Rücker and Schwarzer (2014)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from simstudy.analysis.estimator import Measured
from simstudy.design import ESTIMAND
from simstudy.errors import listing
from simstudy.report.figures.lettering import SMALL, fitted
from simstudy.report.figures.plot_type import GREY, Look, OfEstimates, Panel, PlotType
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import METHOD, Block, Subject

_MOST_CONDITIONS = 500


def loops_of(subject: Subject) -> list[str]:
    """List the factors that a nested loop runs through. The others make panels."""
    return [name for name in subject.varying if name not in (subject.panels or [ESTIMAND])]


class NestedLoop(OfEstimates):
    """This plot shows every condition along one axis, with a key to their levels underneath."""

    suffix, least_width, is_stacked = "nested-loop", 1.6, True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.loops = loops_of(subject)
        self.inside = [*self.loops] if METHOD in subject.panels else [*self.loops, METHOD]
        self.ranks = [
            subject.rank(levels, self.loops) for levels in subject.combinations(self.loops)
        ]
        self.steps = np.arange(len(self.ranks) + 1).repeat(2)[1:-1]
        self.foot_height = 0.28 * len(self.loops)

    @classmethod
    def obstacle(cls, subject: Subject) -> str:
        loops = loops_of(subject)
        suits = len(loops) > 1 and subject.count(loops) <= _MOST_CONDITIONS
        return "" if suits else f"two or more factors, with up to {_MOST_CONDITIONS} conditions"

    def draw(self, panel: Panel) -> None:
        subject, axes = self.subject, panel.axes
        position = {rank: at for at, rank in enumerate(self.ranks)}
        every = max(1, len(self.ranks) // 8)
        for label, own in panel.by_method.items():
            found, look = np.full((3, len(position)), np.nan), subject.look(label)
            at = [position[subject.rank(one.levels, self.loops)] for one in own]
            found[:, at] = panel.block.limits(own)
            value, lower, upper = found.repeat(2, axis=1)
            axes.fill_between(
                self.steps, lower, upper, color=look["color"], alpha=0.13, linewidth=0
            )
            axes.plot(
                self.steps, value, color=look["color"], linestyle=look["linestyle"], linewidth=0.8
            )
            marked = np.sort(at)[subject.methods.index(label) % every :: every]
            axes.plot(marked + 0.5, found[0, marked], **subject.marks(label), markersize=3)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        return Scale(limits=(0, len(self.ranks)), has_ticks=False), self.value_scale(block)

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        return PlotType.legend(self, drawn)  # since no expected values are drawn

    def draw_foot(self, axes: Axes, width: float) -> None:
        for row, (name, ranks) in enumerate(zip(self.loops, np.array(self.ranks).T, strict=True)):
            levels = [*map(self.subject.word, self.subject.levels[name])]
            heights = -row + 0.35 * ranks / (len(levels) - 1)
            axes.plot(self.steps, heights.repeat(2), color=GREY, linewidth=0.7)
            text = fitted(f"{self.subject.word(name)}: {listing(levels, most=12)}", width, SMALL, 1)
            axes.text(0, 0.42 - row, text, fontsize=SMALL, va="bottom")
        axes.set(xlim=(0, len(self.ranks)), ylim=(0.9 - len(self.loops), 0.9), xticks=[], yticks=[])
        axes.set_axis_off()

    def caption(self) -> str:
        return (
            f"{self.subject.measures} in {len(self.ranks):,} conditions, with 95% Monte "
            "Carlo bands. "
            "The steps underneath climb through each factor's levels, in the order listed."
        )
