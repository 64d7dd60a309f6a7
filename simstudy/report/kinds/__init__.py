"""Each kind of entry has its wording and figures here. None imports matplotlib until it draws."""

from simstudy.report.kinds import boxplot, mean, paired, performance, rate, solution
from simstudy.report.kinds.base import Kind

KINDS: dict[str, type[Kind]] = {
    "mean": mean.Mean,
    "paired": paired.Paired,
    "boxplot": boxplot.Boxplot,
    "rate": rate.Rate,
    "performance": performance.Performance,
    "solution": solution.Solution,
}
