"""What a kind of entry may say of its wording, tables and figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator
from simstudy.report.content import Table
from simstudy.report.tables import table_of
from simstudy.stats.measures import MEASURES

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Kind(Estimator):
    """A kind needs its keys, `offered` and `subject`. The rest has defaults."""

    @property
    def subject(self) -> str:
        """A title, such as "Mean of loss"."""
        raise NotImplementedError

    @property
    def definition(self) -> str:
        """How the measures are defined, in a sentence or two."""
        return ""

    @property
    def estimand(self) -> str | None:
        return None

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{self.output}"

    @property
    def heading(self) -> str:
        return self.subject if self.name.startswith(self.default_name) else self.name

    def axis_label(self, measure: str) -> str:
        return f"{MEASURES[measure].title} of {self.output}"

    def nominal(self, measure: str) -> float | None:
        nominal = MEASURES[measure].nominal
        return getattr(self, nominal) if isinstance(nominal, str) else nominal

    def tables(self, estimates: Estimates["Kind"], stem: str) -> list[Table]:
        stacked = len(self.offered) > 1
        return [table_of(estimates, self.offered, stem, self.subject, stacked=stacked)]

    def figures(self, estimates: Estimates["Kind"]) -> Iterator["Drawn"]:
        from simstudy.report.figures.choose import plots_of_estimates

        return plots_of_estimates(estimates)
