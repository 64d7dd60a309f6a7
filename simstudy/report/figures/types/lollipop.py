"""Draw estimates with their Monte Carlo intervals, on stems from the nominal value."""

import numpy as np

from simstudy.report.figures.plot_type import HOLLOW, Look, OfEstimates, Panel
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import METHOD, Block, Subject, key_of
from simstudy.report.figures.thinning import selection_note, spread

_MOST_ROWS = 40
_MOST_STEMS = 96  # in all of a panel's rows
_PER_STEM, _BETWEEN_ROWS = 0.075, 0.08  # inches


def most_rows(subject: Subject) -> int:
    """Return how many conditions fit on a page."""
    return max(1, min(_MOST_ROWS, _MOST_STEMS // len(subject.series)))


class Lollipops(OfEstimates):
    """This plot has a row for each condition, or for each method if a panel has one condition."""

    suffix, value_axis = "lollipop", "x"

    def __init__(self, subject: Subject, factor: str | None = None) -> None:
        super().__init__(subject)
        factor = factor or subject.x
        self.factors = [factor] if factor else subject.free or [subject.color]
        self.inside = subject.with_color(self.factors)
        self.is_dodged = subject.color in self.inside and subject.color not in self.factors
        self.y_factor = self.factors[0]
        self.all_rows = subject.combinations(self.factors)
        self.rows = spread(self.all_rows, most_rows(subject) if self.is_dodged else _MOST_ROWS)
        self.row_height = _BETWEEN_ROWS + _PER_STEM * (len(subject.series) if self.is_dodged else 1)

    def look(self, series: str) -> Look:
        return self.subject.marks(series)

    def draw(self, panel: Panel) -> None:
        axes, block = panel.axes, panel.block
        rows = {key_of(levels, self.factors): row for row, levels in enumerate(self.rows)}
        for label, values in panel.by_series(self.subject).items():
            shown = [
                measured for measured in values if key_of(measured.place, self.factors) in rows
            ]
            y = np.array([rows[key_of(measured.place, self.factors)] for measured in shown], float)
            if self.is_dodged:
                y += self.subject.dodge(label)
            value, lower, upper = block.limits(shown)
            marks = self.look(label)
            for line in block.lines:
                axes.hlines(y, line.at, value, marks["color"], linewidth=0.5, alpha=0.5)
            axes.hlines(y, lower, upper, marks["color"], linewidth=1.5)
            axes.plot(value, y, **marks)
            if self.subject.shows_expected and any(measured.expected for measured in shown):
                axes.plot(block.expectations(shown), y, **marks, **HOLLOW)
        for row in range(1, len(rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
        axes.tick_params(axis="y", length=0)
        axes.margins(x=0.08)

    @property
    def y_names(self) -> list[str]:
        return [
            ", ".join(self.name_of(name, level) for name, level in levels.items() if level != "")
            for levels in self.rows
        ]

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        """Name the factors once, on the axis, so that each row needs only their levels."""
        label = ", ".join(self.subject.word(name) for name in self.factors if name != METHOD)
        return self.value_scale(block), Scale(label, self.y_names)

    def caption(self) -> str:
        note = selection_note(len(self.rows), len(self.all_rows))
        return f"{self.subject.measures}{self.subject.with_intervals}.{note}"
