"""Prepare what `simstudy fit` prints and writes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from simstudy.core.errors import counted, option
from simstudy.networks.checks import Floats
from simstudy.report.drawing import new_figure, render, wrapped
from simstudy.report.figure_style import styled
from simstudy.trend.result import Trend
from simstudy.trend.series import TimeSeries

_MOST_DRAWN = 20_000  # points
_CORRELATED = 0.3  # the residuals' autocorrelation, above which it is reported
_BLUE = "#0072B2"


def _spelled(values: Any) -> list[str]:
    if values.dtype.kind != "M":
        return [repr(number).removesuffix(".0") for number in values.tolist()]
    exact_units = (unit for unit in "Ds" if (values.astype(f"M8[{unit}]") == values).all())
    unit: Any = next(exact_units, "us")  # days or seconds, if nothing is lost
    return np.datetime_as_string(values, unit).tolist()


def what_was_read(series: TimeSeries, file: Path) -> list[str]:
    lines = [
        f'Read {file}: time "{series.time_name}", value "{series.value_name}".',
        f"{counted(series.value.size, 'point')}, {counted(series.gaps, 'gap')} left out.",
    ]
    if series.value.size:
        times, values = (_spelled(column[[0, -1]]) for column in (series.time, series.value))
        lines.append(f"First: {values[0]} at {times[0]}. Last: {values[1]} at {times[1]}.")
    return lines


def what_was_chosen(series: TimeSeries, trend: Trend) -> list[str]:
    """Describe the fit in lines to print: its networks, seasons, outliers and residuals."""
    if not trend.weights:
        return ["The series is constant, and so is its trend."]
    residual = series.value - trend(series.time) - trend.season(series.time)
    unit = abs(trend.value_scale.unit)  # dividing by it first keeps the squares finite
    kept = residual[~trend.outliers] / unit
    sd = unit * kept.std(ddof=1)
    ranked = sorted(trend.weights.items(), key=lambda item: -item[1])
    shares = ", ".join(
        f"{f'm = {m}' if m else 'a line or a constant'} ({weight:.0%})"
        for m, weight in ranked
        if weight >= 0.005
    )
    lines = [f"Chose {shares}."]
    for cycle in trend.seasons.cycles:
        changing = f", changing with {cycle.follows}" if cycle.follows else ""
        harmonics = counted(cycle.harmonics, "harmonic")
        lines.append(f"Took out the {cycle.name} season ({harmonics}{changing}).")
    if outliers := int(trend.outliers.sum()):
        lines.append(f"Gave no weight to {counted(outliers, 'outlier')}, marked in the plot.")
    lines.append(f"Residual SD{', without outliers' if outliers else ''}: {sd:.4g}.")
    if series.value.size < 11 and trend.weights.keys() <= {0, 1}:
        lines.append("So few points allow one neuron only. Two need 11.")
    elif sd > 1e-4 * unit and (autocorrelation := _autocorrelation(kept)) > _CORRELATED:
        lines.append(
            "The noise seems slow or cyclic: neighbouring residuals correlate by "
            f"{autocorrelation:.2f}. To follow more of it, set {option('m')}; to take out a cycle, "
            f"{option('period')}."
        )
    return lines


def _autocorrelation(residual: Floats) -> float:
    """Return the residuals' autocorrelation at lag 1.

    The band's own estimate is no use here: it counts swings that the trend follows.
    """
    centred = residual - residual.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred))


def files(series: TimeSeries, trend: Trend) -> dict[str, bytes]:
    """Return the contents of trend.csv, trend.png and trend.pdf, by name."""
    fitted, season = trend(series.time), trend.season(series.time)
    lower, upper = trend.band(series.time)
    columns = {
        "time": series.time,
        "value": series.value,
        "trend": fitted,
        "residual": series.value - fitted - season,
        "season": season + 0.0,  # never −0
        "lower": lower,
        "upper": upper,
    }
    rows = zip(*map(_spelled, columns.values()), strict=True)
    lines = [",".join(columns), *map(",".join, rows), ""]
    png, pdf = _plot(series, columns, trend.outliers)
    return {"trend.csv": "\n".join(lines).encode(), "trend.png": png, "trend.pdf": pdf}


def _plot(series: TimeSeries, columns: dict[str, Any], outliers: Any) -> tuple[bytes, bytes]:
    step = math.ceil(series.value.size / _MOST_DRAWN)
    shown = {name: column[::step] for name, column in columns.items()}
    time, has_season = shown["time"], bool(columns["season"].any())
    dense = time.size > 2000
    dots = {"color": "#666666", "markersize": 1 if dense else 3.5, "rasterized": dense}
    with styled([series.time_name, series.value_name]):
        heights = [2.2, 1, 1] if has_season else [2.2, 1]
        figure = new_figure(5.8 if has_season else 4.8)
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        top, bottom = panels[0], panels[-1]
        label = "Data" if step == 1 else f"Data, 1 point in {step}"
        top.plot(time, shown["value"], ".", label=label, **dots)
        top.plot(time, shown["trend"], color=_BLUE, linewidth=1.6, label="Trend")
        band = time, shown["lower"], shown["upper"]
        top.fill_between(*band, color=_BLUE, alpha=0.2, linewidth=0, label="95% band")
        top.set_ylabel(wrapped(series.value_name, 40))
        if has_season:
            panels[1].plot(time, shown["season"], color=_BLUE, linewidth=0.8, rasterized=dense)
            panels[1].set_ylabel("Season")
        bottom.plot(time, shown["residual"], ".", **dots)
        if outliers.any():
            for panel, name, label in (top, "value", "Outlier"), (bottom, "residual", ""):
                marks = series.time[outliers], columns[name][outliers]
                panel.plot(*marks, "x", color="#D55E00", label=label, rasterized=dense)
        bottom.axhline(0, color=_BLUE)
        bottom.set(xlabel=wrapped(series.time_name, 90), ylabel="Residual")
        if time.dtype.kind == "M":
            locator = AutoDateLocator()
            bottom.xaxis.set_major_locator(locator)
            bottom.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        figure.legend(loc="outside upper right", ncols=4)
        return render(figure)
