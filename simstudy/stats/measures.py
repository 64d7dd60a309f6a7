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

    @property
    def is_size(self) -> bool:
        """Whether a ratio of two of its values means something, if they are positive."""
        return self.aim == "lower" or self.is_spread or self.family in ("average", "distribution")


def _quantile(title: str, probability: float) -> Measure:
    def compute(values: Floats) -> Estimate:
        return estimate.quantile(values, probability)

    return Measure(
        title,
        "distribution",
        compute,
        lambda values: estimate.above_quantile(values, probability),
        is_main=True,
    )


def _pairs(title: str, compute: Callable[[pairs.Pairs], Estimate], **more: Any) -> Measure:
    return Measure(title, "pairs", compute, needs=("baseline",), **more)


def _of(title: str, compute: Any, terms: Any, *needs: str, **more: Any) -> Measure:
    return Measure(title, "performance", compute, terms, needs=needs, **more)


_ERROR, _CENTRED, _SE = map(attrgetter, ("error", "centred", "se"))
_SPREAD: dict[str, Any] = {"is_spread": True, "aim": "lower", "moments_of": _CENTRED}
_BIAS: dict[str, Any] = {"aim": "nominal", "nominal": 0}
_COVERAGE: dict[str, Any] = {"is_share": True, "aim": "nominal", "nominal": "level"}

MEASURES = {
    "mean": Measure(
        "Mean",
        "average",
        lambda x: estimate.mean(x, binary=estimate.is_binary(x)),
        np.asarray,
        np.asarray,
        is_main=True,
    ),
    "rms": Measure(
        "Root mean square",
        "average",
        estimate.rms,
        np.square,
        np.asarray,
        is_spread=True,
        is_root=True,
        is_main=True,
    ),
    "median": _quantile("Median", 0.5),
    "q1": _quantile("Lower quartile", 0.25),
    "q3": _quantile("Upper quartile", 0.75),
    "slope": Measure("Slope", "trend", terms=np.asarray, is_main=True),
    "solution": Measure("Solution for", "trend", is_main=True),
    "smallest": Measure("Smallest", "trend", has_mcse=False, is_main=True),
    "win_rate": _pairs(
        "Win rate",
        pairs.win_rate,
        terms=pairs.scores_by_row,
        aim="higher",
        is_share=True,
        is_main=True,
        nominal=0.5,
    ),
    "ties": _pairs("Ties", pairs.ties, has_mcse=False),
    "p_value": _pairs("p", pairs.p_value, is_share=True, has_mcse=False, is_main=True),
    "difference": _pairs(
        "Difference",
        pairs.difference,
        terms=pairs.differences_by_row,
        moments_of=pairs.differences_by_row,
    ),
    "bias": _of(
        "Bias", estimator_measures.bias, _ERROR, "truth", **_BIAS, moments_of=_CENTRED, is_main=True
    ),
    "rbias": _of(
        "Relative bias",
        estimator_measures.rbias,
        lambda one: one.error / one.truth,
        "truth",
        "nonzero truth",
        **_BIAS,
        moments_of=_CENTRED,
    ),
    "empse": _of(
        "Empirical SE",
        estimator_measures.empse,
        estimator_measures.deviations,
        **_SPREAD,
        is_root=True,
        is_main=True,
    ),
    "mse": _of("MSE", estimator_measures.mse, lambda one: one.error**2, "truth", **_SPREAD),
    "rmse": _of(
        "RMSE", estimator_measures.rmse, lambda one: one.error**2, "truth", **_SPREAD, is_root=True
    ),
    "relprec": _of(
        "Precision gain, %",
        estimator_measures.relprec,
        estimator_measures.relprec_terms,
        "baseline",
        aim="higher",
        is_percentage=True,
    ),
    "modelse": _of(
        "Model SE",
        estimator_measures.modelse,
        lambda one: one.se**2,
        "se",
        moments_of=_SE,
        is_spread=True,
        is_root=True,
    ),
    "relerror": _of(
        "Error of the SE, %",
        estimator_measures.relerror,
        estimator_measures.relerror_terms,
        "se",
        aim="nominal",
        moments_of=_SE,
        is_percentage=True,
    ),
    "cover": _of(
        "Coverage",
        estimator_measures.cover,
        estimator_measures.covered,
        "limits",
        "truth",
        **_COVERAGE,
        is_main=True,
    ),
    "becover": _of(
        "Bias-eliminated coverage",
        estimator_measures.becover,
        estimator_measures.covered_without_bias,
        "limits",
        **_COVERAGE,
    ),
    "width": _of(
        "Interval width",
        estimator_measures.width,
        estimator_measures.widths,
        "limits",
        aim="lower",
        moments_of=estimator_measures.widths,
    ),
    "power": _of(
        "Power",
        estimator_measures.power,
        estimator_measures.rejected,
        "test",
        is_share=True,
        is_main=True,
    ),
    "adjusted_power": _of(
        "Size-adjusted power",
        None,
        estimator_measures.rejected,
        "p",
        "null_at",
        aim="higher",
        is_share=True,
        is_main=True,
    ),
    "cover_all": _of(
        "Simultaneous coverage",
        None,
        estimator_measures.covered,
        "limits",
        "truth",
        **_COVERAGE,
        on_request=True,
    ),
    "var": _of(
        "Variance",
        estimator_measures.var,
        estimator_measures.deviations,
        **_SPREAD,
        on_request=True,
    ),
    "median_bias": _of(
        "Median bias",
        estimator_measures.median_bias,
        lambda one: estimate.above_quantile(one.error, 0.5),
        "truth",
        **_BIAS,
        on_request=True,
    ),
    "mae": _of(
        "MAE",
        estimator_measures.mae,
        lambda one: np.abs(one.error),
        "truth",
        **_SPREAD,
        on_request=True,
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
