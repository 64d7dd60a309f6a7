"""What `simstudy fit` prints and writes."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from simstudy.drawing import new_figure, render, styled, wrapped
from simstudy.errors import counted, option
from simstudy.readers.series import TimeSeries
from simstudy.trend.estimate import Trend, lag_correlation

_MOST_DRAWN = 20_000  # points
_CORRELATED = 0.3


def _spelled(values: Any) -> list[str]:
    if values.dtype.kind != "M":
        return [repr(number).removesuffix(".0") for number in values.tolist()]
    unit: Any = next((one for one in "Ds" if (values.astype(f"M8[{one}]") == values).all()), "us")
    return np.datetime_as_string(values, unit).tolist()


def what_was_read(series: TimeSeries, file: Path) -> list[str]:
    lines = [
        f'Read {file}: time "{series.time_name}", value "{series.value_name}".',
        f"{counted(series.value.size, 'point')}, {counted(series.gaps, 'gap')} left out.",
    ]
    if series.value.size:
        times, values = (_spelled(one[[0, -1]]) for one in (series.time, series.value))
        lines.append(f"First: {values[0]} at {times[0]}. Last: {values[1]} at {times[1]}.")
    return lines


def what_was_chosen(series: TimeSeries, trend: Trend) -> list[str]:
    if not trend.weights:
        return ["The series is constant, and so is its trend."]
    residual = (series.value - trend(series.time)) / trend.value_scale.unit
    ranked = sorted(trend.weights.items(), key=lambda item: -item[1])
    shares = ", ".join(f"m = {m} ({weight:.0%})" for m, weight in ranked if weight >= 0.005)
    sizes = list(trend.weights)
    lines = [
        f"Chose {shares}, by BIC weight among m = 1 to {sizes[-1]}."
        if len(sizes) > 1
        else f"Used m = {sizes[0]}.",
        f"Residual SD: {residual.std(ddof=1) * abs(trend.value_scale.unit):.4g}.",
    ]
    if sizes == [1]:
        lines.append("With one neuron the trend can only rise or only fall. Two need 11 points.")
    elif residual.std() > 1e-4 and (lag := lag_correlation(series.time, residual)) > _CORRELATED:
        lines.append(
            f"Neighbouring residuals correlate ({lag:.2f}), as with a season or slow noise. "
            f"To follow more or less of it, set {option('m')}."
        )
    return lines


def files(series: TimeSeries, trend: Trend) -> dict[str, bytes]:
    fitted = trend(series.time)
    columns = map(_spelled, (series.time, series.value, fitted, series.value - fitted))
    lines = ["time,value,trend,residual", *map(",".join, zip(*columns, strict=True)), ""]
    png, pdf = _plot(series, fitted)
    return {"trend.csv": "\n".join(lines).encode(), "trend.png": png, "trend.pdf": pdf}


def _plot(series: TimeSeries, fitted: Any) -> tuple[bytes, bytes]:
    step = -(-series.value.size // _MOST_DRAWN)
    time, value, fitted = series.time[::step], series.value[::step], fitted[::step]
    dense = time.size > 2000
    dots = {"color": "#666666", "markersize": 1 if dense else 3.5, "rasterized": dense}
    with styled([series.time_name, series.value_name]):
        figure = new_figure(4.8)
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.2, 1])
        top.plot(
            time, value, ".", label="Data" if step == 1 else f"Data, 1 point in {step}", **dots
        )
        top.plot(time, fitted, color="#0072B2", linewidth=1.6, label="Trend")
        top.set_ylabel(wrapped(series.value_name, 40))
        bottom.plot(time, value - fitted, ".", **dots)
        bottom.axhline(0, color="#0072B2")
        bottom.set(xlabel=wrapped(series.time_name, 90), ylabel="Residual")
        if time.dtype.kind == "M":
            bottom.xaxis.set_major_locator(locator := AutoDateLocator())
            bottom.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        figure.legend(loc="outside upper right", ncols=2)
        return render(figure)
