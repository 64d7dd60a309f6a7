"""Draw Q-Q plots of p-values."""

from collections.abc import Iterator

import numpy as np

from simstudy.analysis.estimator import Measured
from simstudy.report.figures.plot_type import THIN, Look, OfReplicates, Panel
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import METHOD, Block, Subject
from simstudy.stats.uniform import band, ranks_shown

_BAND = "#e2e2e2"


class AgainstUniform(OfReplicates):
    """This plot shows p-values against uniform quantiles, with a simultaneous 95% band."""

    suffix = "qq"

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.inside = subject.with_color([])
        self.key = "p" if getattr(subject.entry, "p", None) else ""

    @classmethod
    def obstacle(cls, subject: Subject) -> str:
        kind = cls(subject)
        cells = (
            kind.column(measured, kind.key)
            for block in kind.subject.blocks
            for measured in block.values
        )
        suits = all(((values >= 0) & (values <= 1)).all() for values in cells)
        return "" if suits else "p-values, from 0 to 1"

    def draw(self, panel: Panel) -> None:
        sizes = []
        is_crowded = len(panel.values) > 4 and bool(self.subject.varying)
        for measured in panel.values:
            values = np.sort(self.column(measured, self.key))
            if values.size:
                sizes.append(values.size)
                ranks = ranks_shown(values.size)
                series = self.subject.series_of(measured)
                first = self.subject.series.index(series) / len(self.subject.series)
                panel.axes.plot(
                    ranks / (values.size + 1),
                    values[ranks - 1],
                    **self.look(series),
                    linewidth=0.6 if is_crowded else 1.1,
                    markersize=2.2 if is_crowded else 3,
                    markevery=(0.2 * first, 0.2),
                )
        if sizes:
            expected = ranks_shown(min(sizes)) / (min(sizes) + 1)
            panel.axes.fill_between(
                expected, *band(min(sizes)), color=_BAND, linewidth=0, zorder=0.6
            )
            panel.axes.plot(expected, expected, **THIN)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        """Apply the entry's `limits` to both axes, to close in on the small p-values."""
        asked, entry = self.subject.plot.limits, self.subject.entry
        usual = None if block.is_log else (0, 1)
        limits = (asked[0], asked[1]) if asked else usual
        label = self.subject.word(entry.outputs["p"]) if self.key else block.label
        x, y = (
            Scale(text, is_log=block.is_log, limits=limits, always_shared=True)
            for text in ("Uniform quantile", label)
        )
        return x, y

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        yield from super().legend(drawn)
        yield "95% band", {"color": _BAND, "linewidth": 6}

    def caption(self) -> str:
        noun = "method" if self.subject.color == METHOD else "curve"
        return (
            "The p-values against uniform ones. Uniform p-values stay wholly inside the band 95% "
            "of the time, and a curve below it rejects more often than the nominal level. "
            f"The band is for the panel's {noun} with fewest replicates."
        )
