"""This module lists every built-in measure, with how it is computed, judged and shown."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from simstudy.stats import estimate, estimator_measures, pairs
from simstudy.stats.estimate import Estimate, Floats

RATIO = "_ratio"  # ends the name of a measure's ratio to a reference


@dataclass(frozen=True)
class Measure:
    """A measure describes one statistic that an entry can report.

    `family` says what its functions take. An "average" or a "distribution" takes one output's
    values, "pairs" takes `pairs.Pairs`, and "performance" takes a `Sample`. A measure with no
    `compute` spans several cells, and its kind of entry computes it.
    """

    title: str
    family: str
    compute: Callable[[Any], Estimate] | None = None
    # A term for each row, such that the measure rises with their mean. They give its joint error,
    # and are NaN for the rows that it cannot use.
    terms: Callable[[Any], Floats] | None = None
    moments_of: Callable[[Any], Floats] | None = None  # the values to search for wild rows
    # Any of: truth, nonzero truth, se, limits, test, p, null_at and baseline.
    needs: tuple[str, ...] = ()
    aim: str | None = None  # which values are best: "lower", "higher" or "nominal"
    nominal: float | str | None = None  # drawn as a line; text names a key of the entry
    is_share: bool = False
    is_spread: bool = False  # judged on the log scale where it falls short
    is_root: bool = False  # the square root of a mean of squares
    is_percentage: bool = False
    has_mcse: bool = True
    is_main: bool = False  # shown first
    on_request: bool = False  # reported only if an entry lists it
    meaning: str = ""  # in a line, for the report's design section

    @property
    def is_size(self) -> bool:
        """Whether a ratio of two of its values means something, if they are positive."""
        return self.aim == "lower" or self.is_spread or self.family in ("average", "distribution")


def _quantile(title: str, probability: float, meaning: str) -> Measure:
    def compute(values: Floats) -> Estimate:
        return estimate.quantile(values, probability)

    return Measure(
        title,
        "distribution",
        compute,
        lambda values: estimate.above_quantile(values, probability),
        is_main=True,
        meaning=meaning,
    )


def _pairs(title: str, compute: Callable[[pairs.Pairs], Estimate], **more: Any) -> Measure:
    return Measure(title, "pairs", compute, needs=("baseline",), **more)


def _performance(title: str, compute: Any, terms: Any, *needs: str, **more: Any) -> Measure:
    return Measure(title, "performance", compute, terms, needs=needs, **more)


# These read a column of a `Sample`.
_ERROR, _CENTRED, _SE = attrgetter("error"), attrgetter("centred"), attrgetter("se")
# These are the fields that several measures share.
_SPREAD: dict[str, Any] = {"is_spread": True, "aim": "lower", "moments_of": _CENTRED}
_BIAS: dict[str, Any] = {"aim": "nominal", "nominal": 0}
_COVERAGE: dict[str, Any] = {"is_share": True, "aim": "nominal", "nominal": "level"}

MEASURES = {
    "mean": Measure(
        "Mean",
        "average",
        lambda values: estimate.mean(values, binary=estimate.is_binary(values)),
        terms=np.asarray,
        moments_of=np.asarray,
        is_main=True,
        meaning="the average over the replicates",
    ),
    "rms": Measure(
        "Root mean square",
        "average",
        estimate.rms,
        terms=np.square,
        moments_of=np.asarray,
        is_spread=True,
        is_root=True,
        is_main=True,
        meaning="the square root of the average square",
    ),
    "median": _quantile("Median", 0.5, meaning="the value that half of the replicates lie below"),
    "q1": _quantile(
        "Lower quartile", 0.25, meaning="the value that a quarter of the replicates lie below"
    ),
    "q3": _quantile(
        "Upper quartile", 0.75, meaning="the value that three quarters of the replicates lie below"
    ),
    "slope": Measure(
        "Slope",
        "trend",
        terms=np.asarray,
        is_main=True,
        meaning="the least-squares slope of the log average on the log level",
    ),
    "solution": Measure(
        "Solution for",
        "trend",
        is_main=True,
        meaning="the level at which a fitted curve meets the target",
    ),
    "smallest": Measure(
        "Smallest",
        "trend",
        has_mcse=False,
        is_main=True,
        meaning="the least whole level that meets the target",
    ),
    "win_rate": _pairs(
        "Win rate",
        pairs.win_rate,
        terms=pairs.scores_by_row,
        aim="higher",
        is_share=True,
        is_main=True,
        nominal=0.5,
        meaning="the share of replicates in which a method beats the baseline, with a tie as half",
    ),
    "ties": _pairs(
        "Ties",
        pairs.ties,
        has_mcse=False,
        meaning="the number of replicates in which a method ties with the baseline",
    ),
    "p_value": _pairs(
        "p",
        pairs.p_value,
        is_share=True,
        has_mcse=False,
        is_main=True,
        meaning="from a two-sided test that wins and losses are equally likely",
    ),
    "difference": _pairs(
        "Difference",
        pairs.difference,
        terms=pairs.differences_by_row,
        moments_of=pairs.differences_by_row,
        meaning="the average of a method's value less the baseline's",
    ),
    "bias": _performance(
        "Bias",
        estimator_measures.bias,
        _ERROR,
        "truth",
        **_BIAS,
        moments_of=_CENTRED,
        is_main=True,
        meaning="the average of the estimate less the truth",
    ),
    "rbias": _performance(
        "Relative bias",
        estimator_measures.rbias,
        lambda sample: sample.error / sample.truth,
        "truth",
        "nonzero truth",
        **_BIAS,
        moments_of=_CENTRED,
        meaning="the average error as a fraction of the truth",
    ),
    "empse": _performance(
        "Empirical SE",
        estimator_measures.empse,
        estimator_measures.deviations,
        **_SPREAD,
        is_root=True,
        is_main=True,
        meaning="the standard deviation of the estimates, or of their errors if the truth varies",
    ),
    "mse": _performance(
        "MSE",
        estimator_measures.mse,
        lambda sample: sample.error**2,
        "truth",
        **_SPREAD,
        meaning="the average squared error",
    ),
    "rmse": _performance(
        "RMSE",
        estimator_measures.rmse,
        lambda sample: sample.error**2,
        "truth",
        **_SPREAD,
        is_root=True,
        meaning="the square root of the average squared error",
    ),
    "relprec": _performance(
        "Precision gain, %",
        estimator_measures.relprec,
        estimator_measures.relprec_terms,
        "baseline",
        aim="higher",
        is_percentage=True,
        meaning="the gain in precision over the baseline, in per cent",
    ),
    "modelse": _performance(
        "Model SE",
        estimator_measures.modelse,
        lambda sample: sample.se**2,
        "se",
        moments_of=_SE,
        is_spread=True,
        is_root=True,
        meaning="the square root of the average squared standard error",
    ),
    "relerror": _performance(
        "Error of the SE, %",
        estimator_measures.relerror,
        estimator_measures.relerror_terms,
        "se",
        aim="nominal",
        moments_of=_SE,
        is_percentage=True,
        meaning="how far the model SE is above the empirical SE, in per cent",
    ),
    "cover": _performance(
        "Coverage",
        estimator_measures.cover,
        estimator_measures.covered,
        "limits",
        "truth",
        **_COVERAGE,
        is_main=True,
        meaning="the share of intervals that hold the truth",
    ),
    "becover": _performance(
        "Bias-eliminated coverage",
        estimator_measures.becover,
        estimator_measures.covered_without_bias,
        "limits",
        **_COVERAGE,
        meaning="the share of intervals that hold the truth plus the bias",
    ),
    "width": _performance(
        "Interval width",
        estimator_measures.width,
        estimator_measures.widths,
        "limits",
        aim="lower",
        moments_of=estimator_measures.widths,
        meaning="the average length of the intervals",
    ),
    "power": _performance(
        "Power",
        estimator_measures.power,
        estimator_measures.rejected,
        "test",
        is_share=True,
        is_main=True,
        meaning="the share of replicates in which the null hypothesis is rejected",
    ),
    "adjusted_power": _performance(
        "Size-adjusted power",
        None,
        estimator_measures.rejected,
        "p",
        "null_at",
        aim="higher",
        is_share=True,
        is_main=True,
        meaning="the power at the critical value that gives the nominal size",
    ),
    "cover_all": _performance(
        "Simultaneous coverage",
        None,
        estimator_measures.covered,
        "limits",
        "truth",
        **_COVERAGE,
        on_request=True,
        meaning="the share of replicates in which every estimand's interval holds its truth",
    ),
    "var": _performance(
        "Variance",
        estimator_measures.var,
        estimator_measures.deviations,
        **_SPREAD,
        on_request=True,
        meaning="the square of the empirical SE",
    ),
    "median_bias": _performance(
        "Median bias",
        estimator_measures.median_bias,
        lambda sample: estimate.above_quantile(sample.error, 0.5),
        "truth",
        **_BIAS,
        on_request=True,
        meaning="the median of the estimate less the truth",
    ),
    "mae": _performance(
        "MAE",
        estimator_measures.mae,
        lambda sample: np.abs(sample.error),
        "truth",
        **_SPREAD,
        on_request=True,
        meaning="the average absolute error",
    ),
}


def family(name: str) -> tuple[str, ...]:
    return tuple(key for key, measure in MEASURES.items() if measure.family == name)


def not_a_share(subject: str, number: object) -> str:
    """Word the message for a share that was given outside 0 to 1."""
    return (
        f"{subject} is a share from 0 to 1, so it cannot be {number}. "
        "Write percentages as fractions: 0.950 for 95.0%"
    )
