"""Word and draw a `mean` entry."""

from dataclasses import replace

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.kinds import mean
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import MEASURES


class Mean(mean.Mean, Kind):
    def subject(self, labels: Labels) -> str:
        is_plain = self.is_single and self.average == "mean"
        return self.titled("Value" if is_plain else MEASURES[self.average].title, labels)

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        shown = super().shown(measure, estimates, labels)
        if self.is_single and "mean" in self.built_in and measure in ("mean", "mean_ratio"):
            return replace(shown, title="Value" if measure == "mean" else "Ratio")
        return shown
