"""The trend of one real series."""

from simstudy.trend.estimate import Trend, fit_trend

__all__ = ["Trend", "fit_trend"]
