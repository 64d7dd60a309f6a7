"""Pick a time series out of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.errors import InputError, listing, option
from simstudy.readers import dates
from simstudy.readers.table import InputTable

_TIME, _VALUE = option("time"), option("value")
_TIME_NAMES = ("time", "times", "t", "date", "year", "quarter", "month", "week", "day", "period")
_VALUE_NAMES = {"value", "values", "y"}


@dataclass(frozen=True)
class TimeSeries:
    """The usable points in order of time, which is numbers or `datetime64`."""

    time_name: str
    value_name: str
    time: NDArray[Any]
    value: NDArray[np.float64]
    gaps: int


def series_of(
    table: InputTable, time: str | None, value: str | None, order: str | None
) -> TimeSeries:
    time_column, value_column = _choose(table, time, value)
    values = table.numbers(value_column)
    times: NDArray[Any]
    if time_column is None:
        times = np.arange(1.0, len(table) + 1)
    elif table.numeric_share(time_column) > 0.5 and not dates.is_compact(table, time_column):
        times = table.numbers(time_column)
        dates.refuse_coded(table, time_column, times)
    else:
        times = dates.read_dates(table, time_column, order)
    usable = np.flatnonzero(np.isfinite(times) & np.isfinite(values))
    usable = usable[np.lexsort([values[usable], times[usable]])]
    time_name = "row number" if time_column is None else table.names[time_column] or "time"
    value_name = table.names[value_column] or "value"
    return TimeSeries(
        time_name, value_name, times[usable], values[usable], len(table) - usable.size
    )


def _choose(table: InputTable, time: str | None, value: str | None) -> tuple[int | None, int]:
    """The time and value columns. With no time column, the row number serves."""
    time_column = None if time is None else table.find(time, "time")
    value_column = None if value is None else table.find(value, "value")
    if time_column is not None and value_column is not None:
        if time_column == value_column:
            raise InputError(f"{table.path}: {_TIME} and {_VALUE} name the same column")
        return time_column, value_column
    free = [index for index in range(len(table.names)) if index not in (time_column, value_column)]
    numeric = [index for index in free if table.numeric_share(index) > 0.5]
    dated = [index for index in free if index not in numeric and dates.has_dates(table, index)]
    usable, needed = sorted(numeric + dated), (time is None) + (value is None)
    texts = [index for index in free if index not in usable and not table.missing(index).all()]
    # An unnamed first column is R's or pandas' row names: at most the time, if nothing else is.
    if 0 in usable and not table.names[0] and (len(usable) > needed or time or texts):
        usable.remove(0)
    names = listing([f'"{name}"' for name in table.names if name], most=25)
    if value is None and not any(table.names[index] or index for index in numeric):
        raise InputError(f"{table.path}: there is no numeric column to fit among {names}")
    if len(usable) == needed - 1 and time is None:
        if texts:
            row = np.argmin(table.missing(texts[0]))
            raise table.refuse(texts[0], row, "is neither a number nor a date like 2020-01-31")
        return None, usable[0] if value_column is None else value_column
    if len(usable) != needed:
        raise InputError(f"{table.path}: choose {_TIME} and {_VALUE} among the columns {names}")
    if time_column is not None:
        return time_column, usable[0]
    chosen = (
        (usable[0], value_column) if value_column is not None else _time_first(table, usable, dated)
    )
    varying = [index for index in texts if len(table.text(index).unique()) > 1]
    if varying and len(table.text(chosen[0]).unique()) < len(table):
        repeating, other = table.names[chosen[0]], table.names[varying[0]]
        raise InputError(
            f'{table.path}: times repeat in "{repeating}", so "{other}" may be part of the time, '
            "or tell several series apart. Give one series with one time column, or confirm "
            f"with {_TIME}"
        )
    return chosen


def _time_first(table: InputTable, columns: list[int], dated: list[int]) -> tuple[int, int]:
    """The time comes first, unless its type or its name says otherwise and its order agrees."""
    left, right = columns
    if dated:
        return (left, right) if left in dated else (right, left)
    left_name, right_name = (table.names[column].casefold() for column in columns)
    if left_name in ("", *_TIME_NAMES):
        return left, right
    named_right = right_name in _TIME_NAMES or left_name in _VALUE_NAMES
    in_order = _is_ordered(table, left), _is_ordered(table, right)
    if in_order == (named_right, not named_right):
        either = f'"{table.names[left]}" or "{table.names[right]}"'
        raise InputError(f"{table.path}: either {either} may be the time. Choose with {_TIME}")
    return (right, left) if named_right else (left, right)


def _is_ordered(table: InputTable, column: int) -> bool:
    values = table.numbers(column)
    steps = np.diff(values[np.isfinite(values)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
