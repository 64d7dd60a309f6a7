"""Draw histograms."""

import numpy as np

from simstudy.report.figures.plot_type import TRUTH, OfReplicates, Panel
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import METHOD, Block, Subject
from simstudy.stats.estimate import Floats

_MOST_PANELS = 12
_FAR = 6  # interquartile ranges beyond a quartile, past which replicates would flatten the rest


class Histograms(OfReplicates):
    """This plot shows the distribution of an output, with the truth if there is one."""

    suffix, value_axis = "histogram", "x"

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        # Where there would be many panels, each method has a row within its condition's panel.
        is_crowded = subject.count([*subject.varying, METHOD]) * len(subject.blocks) > _MOST_PANELS
        has_rows = is_crowded and len(subject.methods) > 1 and METHOD not in subject.panels
        self.inside = [METHOD] if has_rows else []
        self.y_factor, self.row_height = (METHOD, 0.17) if has_rows else ("", 0.0)
        self.left_out = 0  # replicates that lie off the scale

    def draw(self, panel: Panel) -> None:
        is_log = panel.block.is_log
        samples = [self.column(measured) for measured in panel.values]
        sizes = [sample.size for sample in samples]
        if is_log:
            self.left_out += sum(int((sample <= 0).sum()) for sample in samples)
            samples = [np.log10(sample[sample > 0]) for sample in samples]
        if not any(sample.size for sample in samples):
            return
        edges = _edges([sample for sample in samples if sample.size])
        places = 10**edges if is_log else edges
        counts = np.array([np.histogram(values, edges)[0] for values in samples])
        self.left_out += sum(values.size for values in samples) - int(counts.sum())
        densities = counts / np.maximum(sizes, 1)[:, None] / np.diff(edges)
        for measured, heights in zip(panel.values, densities, strict=True):
            base, colour = 0.0, self.look(measured.method)["color"]
            if self.y_factor:  # an axis of names runs downwards
                base = self.subject.methods.index(measured.method) + 0.45
                heights = base - 0.9 * heights / densities.max()
            panel.axes.stairs(
                heights,
                places,
                baseline=base,
                fill=True,
                facecolor=(colour, 0.35),
                edgecolor=colour,
                linewidth=0.6,
            )
        for truth in {self.truth(measured) for measured in panel.values}:
            if truth is not None:
                panel.axes.axvline(truth, **TRUTH)
                self.has_truth = True

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        y = Scale("", self.y_names) if self.y_factor else Scale("Density")
        return Scale(block.label, is_log=block.is_log), y

    def caption(self) -> str:
        outside = (
            f" Not drawn are {self.left_out:,} that lie off the scale." if self.left_out else ""
        )
        return f"Histograms of {self.subject.measures}.{outside}"


def _edges(samples: list[Floats]) -> Floats:
    """Choose bins for all of a panel's methods. No whole-numbered output falls on an edge."""
    ends = []
    for values in samples:
        q1, q3 = np.quantile(values, [0.25, 0.75])
        reach = _FAR * (q3 - q1) or np.inf
        ends += [max(values.min(), q1 - reach), min(values.max(), q3 + reach)]
    low, high = min(ends), max(ends)
    bins = int(np.clip(2 * min(map(len, samples)) ** (1 / 3), 8, 60))  # the Rice rule
    if all((values % 1 == 0).all() for values in samples):
        step = max(1, (high - low) // bins)
        return np.floor(low) - 0.5 + step * np.arange((high - np.floor(low)) // step + 2)
    return np.linspace(low, high, bins + 1) if low < high else np.array([low - 0.5, low + 0.5])
