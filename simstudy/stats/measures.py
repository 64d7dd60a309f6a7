"""Every measure: how it is computed, and how it is judged and shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from simstudy.stats import estimate, paired, performance
from simstudy.stats.estimate import Estimate


@dataclass(frozen=True)
class Measure:
    """`family` says what `compute` takes.

    An "average" or a "distribution" takes one output's values, "pairs" takes `paired.Pairs`,
    and "performance" takes a `performance.Sample`. A measure that `spans_cells` is computed by its
    kind of entry instead.
    """

    title: str
    family: str
    compute: Callable[[Any], Estimate] = lambda _: estimate.undefined()
    needs: tuple[str, ...] = ()  # of truth, nonzero truth, se, limits, test, null_at and baseline
    spans_cells: bool = False
    is_share: bool = False
    is_spread: bool = False  # judged on the log scale where it falls short
    is_percentage: bool = False
    has_mcse: bool = True
    is_main: bool = False  # shown first
    on_request: bool = False  # reported only if an entry lists it
    nominal: float | str | None = None  # drawn as a line; text names a key of the entry


def _average(title: str, compute: Callable[[Any], Estimate], **more: Any) -> Measure:
    return Measure(title, "average", compute, is_main=True, **more)


def _quantile(title: str, probability: float, **more: Any) -> Measure:
    return Measure(title, "distribution", lambda x: estimate.quantile(x, probability), **more)


def _pairs(title: str, compute: Callable[[paired.Pairs], Estimate], **more: Any) -> Measure:
    return Measure(title, "pairs", compute, ("baseline",), **more)


def _of(
    title: str, compute: Callable[[performance.Sample], Estimate], *needs: str, **more: Any
) -> Measure:
    return Measure(title, "performance", compute, needs, **more)


MEASURES = {
    "mean": _average("Mean", lambda x: estimate.mean(x, binary=estimate.is_binary(x))),
    "rms": _average("Root mean square", estimate.rms, is_spread=True),
    "median": _quantile("Median", 0.5, is_main=True),
    "q1": _quantile("Lower quartile", 0.25, is_main=True),
    "q3": _quantile("Upper quartile", 0.75, is_main=True),
    "slope": Measure("Slope", "trend", spans_cells=True, is_main=True),
    "solution": Measure("Solution for", "trend", spans_cells=True, is_main=True),
    "smallest": Measure("Smallest", "trend", spans_cells=True, has_mcse=False, is_main=True),
    "win_rate": _pairs("Win rate", paired.win_rate, is_share=True, is_main=True, nominal=0.5),
    "ties": _pairs("Ties", paired.ties, has_mcse=False),
    "p_value": _pairs("p", paired.p_value, is_share=True, has_mcse=False, is_main=True),
    "difference": _pairs("Difference", paired.difference),
    "bias": _of("Bias", performance.bias, "truth", is_main=True, nominal=0),
    "rbias": _of("Relative bias", performance.rbias, "truth", "nonzero truth", nominal=0),
    "empse": _of("Empirical SE", performance.empse, is_spread=True, is_main=True),
    "mse": _of("MSE", performance.mse, "truth", is_spread=True),
    "rmse": _of("RMSE", performance.rmse, "truth", is_spread=True),
    "relprec": _of("Precision gain, %", performance.relprec, "baseline", is_percentage=True),
    "modelse": _of("Model SE", performance.modelse, "se", is_spread=True),
    "relerror": _of("Error of the SE, %", performance.relerror, "se", is_percentage=True),
    "cover": _of(
        "Coverage",
        performance.cover,
        "limits",
        "truth",
        is_share=True,
        is_main=True,
        nominal="level",
    ),
    "becover": _of(
        "Bias-eliminated coverage", performance.becover, "limits", is_share=True, nominal="level"
    ),
    "width": _of("Interval width", performance.width, "limits"),
    "power": _of("Power", performance.power, "test", is_share=True, is_main=True),
    "adjusted_power": Measure(
        "Size-adjusted power",
        "performance",
        needs=("p", "null_at"),
        spans_cells=True,
        is_share=True,
        is_main=True,
    ),
    "cover_all": Measure(
        "Simultaneous coverage",
        "performance",
        needs=("limits", "truth"),
        spans_cells=True,
        is_share=True,
        nominal="level",
        on_request=True,
    ),
    "var": _of("Variance", performance.var, is_spread=True, on_request=True),
    "median_bias": _of("Median bias", performance.median_bias, "truth", nominal=0, on_request=True),
    "mae": _of("MAE", performance.mae, "truth", is_spread=True, on_request=True),
}


def family(name: str) -> tuple[str, ...]:
    return tuple(key for key, measure in MEASURES.items() if measure.family == name)


def not_a_share(subject: str, number: object) -> str:
    return (
        f"{subject} is a share from 0 to 1, so it cannot be {number}. "
        "Write percentages as fractions: 0.950 for 95.0%"
    )
