"""A data frame in R's .rds format, with the classes that R's columns commonly have."""

import warnings
import zoneinfo
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rdata

from simstudy.errors import InputError

Attributes = Mapping[str, Any]


def frame_of(path: Path, content: bytes) -> pd.DataFrame:
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        **dict.fromkeys(("Date", "yearweek", "yearmonth", "yearquarter"), _days),
        "POSIXct": _instants,
        "POSIXlt": _clock_times,
        "ts": lambda values, _: values,
        "data.frame": _frame,
    }
    with warnings.catch_warnings(action="ignore"):  # of each subclass, such as a tibble
        parsed = rdata.parser.parse_data(content, extension=".rds")
        frame = rdata.conversion.convert(parsed, classes)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"{path}: this holds no data frame. Save as.data.frame(x), or for a time series "
            "data.frame(time = time(x), value = x)"
        )
    return frame


def _days(values: Any, _: Attributes) -> Any:
    return pd.to_datetime(pd.array(values, "Float64"), unit="D")


def _instants(values: Any, attributes: Attributes) -> Any:
    zone = str(attributes.get("tzone", [""])[0])
    times = pd.to_datetime(pd.array(values, "Float64"), unit="s", utc=True)
    return times.tz_convert(zone if zone in zoneinfo.available_timezones() else None)


def _clock_times(fields: Mapping[str, Any], _: Attributes) -> Any:
    year, month, day, hour, minute, second = (
        np.ma.filled(fields[name].astype(float), np.nan)
        for name in ("year", "mon", "mday", "hour", "min", "sec")
    )
    days = pd.to_datetime({"year": year + 1900, "month": month + 1, "day": day})
    return pd.DatetimeIndex(days) + pd.to_timedelta(3600 * hour + 60 * minute + second, unit="s")


def _frame(columns: Mapping[str, Any], attributes: Attributes) -> pd.DataFrame:
    """A matrix in a column becomes the columns ci.1, ci.2 and so on."""
    flat = {}
    for name, column in columns.items():
        if getattr(column, "ndim", 1) != 2:
            flat[name] = column
            continue
        parts = np.asanyarray(column).T
        for number, part in enumerate(parts, 1):
            flat[f"{name}.{number}" if len(parts) > 1 else name] = part
    return rdata.conversion.dataframe_constructor(flat, attributes)
