"""Word and draw a `mean` entry."""

from simstudy.analysis.kinds import mean
from simstudy.report.display import Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import MEASURES


class Mean(mean.Mean, Kind):
    def subject(self, labels: Labels) -> str:
        return self.titled(MEASURES[self.average].title, labels)
