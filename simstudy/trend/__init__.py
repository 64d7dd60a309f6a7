"""Estimate the trend of one observed series, for `simstudy fit`."""

from simstudy.trend.fitting import fit_trend
from simstudy.trend.result import Trend

__all__ = ["Trend", "fit_trend"]
