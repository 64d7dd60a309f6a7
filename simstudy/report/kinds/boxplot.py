"""`boxplot`: the distribution of an output."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import family

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Boxplot(Kind):
    of: str

    @property
    def offered(self) -> tuple[str, ...]:
        return family("distribution")

    @property
    def subject(self) -> str:
        return f"Distribution of {self.of}"

    def figures(self, estimates: Estimates[Kind]) -> Iterator["Drawn"]:
        from simstudy.report.figures import boxes, parts

        yield boxes.boxplots(parts.layout_of(estimates), self.of)
