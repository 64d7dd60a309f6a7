"""Estimate the trend of one observed series, for `simstudy fit`.

`series` picks the series out of a table, and `fitting` scales it. `split` then estimates in turn
its season (`season_search`), its outliers (`noise`) and its trend (`model_search`).
"""

from simstudy.trend.fitting import fit_trend
from simstudy.trend.result import Trend

__all__ = ["Trend", "fit_trend"]
