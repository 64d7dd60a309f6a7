"""Read a data frame from R's .rds or .RData format, with the common classes of column."""

import warnings
import zoneinfo
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rdata
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType

from simstudy.core.errors import InputError
from simstudy.readers.table import chosen_sheet

Attributes = Mapping[str, Any]


def frame_of(path: Path, content: bytes, sheet: str | None) -> pd.DataFrame:
    """Return the data frame that is called `sheet`, or else the file's only one."""
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        **dict.fromkeys(("Date", "yearweek", "yearmonth", "yearquarter"), _days),
        "POSIXct": _instants,
        "POSIXlt": _clock_times,
        "integer64": _long_integers,
        "ts": lambda values, _: values,
    }
    is_workspace = content.startswith(b"RDX")
    parsed = rdata.parser.parse_data(
        content,
        extension=".rda" if is_workspace else ".rds",
        altrep_constructor_dict={**DEFAULT_ALTREP_MAP, b"compact_intseq": _sequence},
    )

    def convert(part: RObject | None) -> Any:
        with warnings.catch_warnings(action="ignore"):  # of each class that it does not know
            return part and rdata.conversion.convert(replace(parsed, object=part), classes)

    objects = dict(_named(parsed.object, convert)) if is_workspace else {"": parsed.object}

    def is_frame(part: RObject) -> bool:
        class_names = convert(dict(_named(part.attributes, convert)).get("class"))
        return "data.frame" in np.ravel(class_names).tolist()

    frames = {name: part for name, part in objects.items() if is_frame(part)}
    if not frames:
        raise InputError(
            f"{path}: this holds no data frame. Save as.data.frame(x), or for a time series "
            "data.frame(time = time(x), value = x)"
        )
    frame = frames[chosen_sheet(path, list(frames), sheet)]
    columns: dict[str, Any] = {}
    attributes = dict(_named(frame.attributes, convert))
    for name, column in zip(convert(attributes["names"]), frame.value, strict=True):
        with suppress(Exception):  # a column of fitted models, say, which no table has a use for
            columns |= _flattened(name, convert(column))
    row_names = {"row.names": convert(attributes["row.names"])}
    return rdata.conversion.dataframe_constructor(columns, row_names)


def _named(pairs: RObject | None, convert: Any) -> Iterator[tuple[str, RObject]]:
    """The items of a pair list, which is how R keeps attributes and a workspace."""
    while pairs and pairs.info.type == RObjectType.LIST:
        yield str(convert(pairs.tag)), pairs.value[0]
        pairs = pairs.value[1]


def _sequence(state: RObject) -> Any:
    """Expand a compact integer sequence. rdata drops the end of a falling one, as 2024:1995."""
    size, start, step = state.value
    values = (start + step * np.arange(size)).astype(np.int32)
    return DEFAULT_ALTREP_MAP[b"compact_intseq"](state)[0], values


def _long_integers(values: Any, _: Attributes) -> Any:
    """Decode bit64's integers, which it keeps in the bits of doubles."""
    integers = np.ascontiguousarray(np.ma.getdata(values), np.float64).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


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


def _flattened(name: str, column: Any) -> dict[str, Any]:
    """A matrix in a column becomes the columns ci.1, ci.2 and so on. A list becomes none."""
    dimensions = getattr(column, "ndim", 0)
    if dimensions != 2:
        return {name: column} if dimensions == 1 else {}
    parts = np.asanyarray(column).T
    return {f"{name}.{at}" if len(parts) > 1 else name: part for at, part in enumerate(parts, 1)}
