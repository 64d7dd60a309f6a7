"""Check the keys of a `boxplot` entry, and compute its estimates."""

from simstudy.analysis.estimator import Estimator
from simstudy.config.entries import Outputs
from simstudy.stats.measures import family


class Boxplot(Estimator):
    """A `boxplot` entry shows the distribution of an output over the replicates."""

    of: Outputs
    """The output whose distribution is shown, `seconds`, or a list of outputs."""

    @property
    def offered(self) -> tuple[str, ...]:
        return family("distribution")
