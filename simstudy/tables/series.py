"""Pick a time series out of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.errors import InputError, listing
from simstudy.tables import dates
from simstudy.tables.table import Table

_TIME_NAMES = {"time", "times", "t", "x", "date", "year", "month", "day", "period", "index"}
_VALUE_NAMES = {"value", "values", "y"}


@dataclass(frozen=True)
class Series:
    """The usable points in order of time, which is numbers or `datetime64`."""

    time_name: str
    value_name: str
    time: NDArray[Any]
    value: NDArray[np.float64]
    gaps: int


def series_of(table: Table, time: str | None, value: str | None, order: str | None) -> Series:
    time_column, value_column = _choose(table, time, value)
    values = table.numbers(value_column)
    times: NDArray[Any]
    if time_column is None:
        times = np.arange(1.0, len(table) + 1)
    elif table.numeric_share(time_column) > 0.5 and not dates.is_compact(table, time_column):
        times = table.numbers(time_column)
    else:
        times = dates.read_dates(table, time_column, order)
    usable = np.flatnonzero(np.isfinite(times) & np.isfinite(values))
    usable = usable[np.lexsort([values[usable], times[usable]])]
    time_name = "row number" if time_column is None else table.names[time_column] or "time"
    value_name = table.names[value_column] or "value"
    return Series(time_name, value_name, times[usable], values[usable], len(table) - usable.size)


def _choose(table: Table, time: str | None, value: str | None) -> tuple[int | None, int]:
    time_column = None if time is None else table.find(time, "--time")
    value_column = None if value is None else table.find(value, "--value")
    if time_column is not None and value_column is not None:
        if time_column == value_column:
            raise InputError(f"{table.path}: --time and --value name the same column")
        return time_column, value_column
    free = [index for index in range(len(table.names)) if index not in (time_column, value_column)]
    numeric = [index for index in free if table.numeric_share(index) > 0.5]
    dated = [index for index in free if index not in numeric and dates.has_dates(table, index)]
    usable, needed = sorted(numeric + dated), (time is None) + (value is None)
    if len(usable) > needed:  # an unnamed first column is R's or pandas' row names
        usable = [index for index in usable if index or table.names[0]]
    names = listing([f'"{name}"' for name in table.names], most=25)
    if value is None and not numeric:
        raise InputError(f"{table.path}: there is no numeric column to fit among {names}")
    if len(usable) == needed - 1 and time is None:
        if unread := [i for i in free if i not in usable and not table.missing(i).all()]:
            row = int(np.argmin(table.missing(unread[0])))
            raise table.refuse(unread[0], row, "is neither a number nor a date like 2020-01-31")
        return None, usable[0] if value_column is None else value_column
    if len(usable) != needed:
        raise InputError(f"{table.path}: choose --time and --value among the columns {names}")
    if time_column is not None:
        return time_column, usable[0]
    if value_column is not None:
        return usable[0], value_column

    def is_timelike(column: int) -> tuple[bool, bool, bool]:
        name = table.names[column].casefold()
        return column in dated, name in _TIME_NAMES, name not in _VALUE_NAMES

    first, second = sorted(usable, key=is_timelike, reverse=True)
    if is_timelike(first) == is_timelike(second) and _rises(table, second) > _rises(table, first):
        raise InputError(
            f'{table.path}: "{table.names[first]}" comes first, but "{table.names[second]}" is in '
            "order, so either may be the time. Choose with --time"
        )
    return first, second


def _rises(table: Table, column: int) -> bool:
    values = table.numbers(column)
    steps = np.diff(values[np.isfinite(values)])
    return bool(steps.size and steps.min() >= 0 and steps.max() > 0)
