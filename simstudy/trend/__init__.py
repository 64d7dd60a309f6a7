"""The trend of one real series."""

from simstudy.trend.fitting import fit_trend
from simstudy.trend.result import Trend

__all__ = ["Trend", "fit_trend"]
