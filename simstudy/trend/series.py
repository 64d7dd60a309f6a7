"""Pick a time series out of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, listing, option
from simstudy.readers.groups import codes_of, combined
from simstudy.readers.numbers import Mask
from simstudy.readers.table import InputTable
from simstudy.trend import dates

_TIME, _VALUE = option("time"), option("value")
_TIME_NAMES = ("time", "times", "t", "date", "year", "quarter", "month", "week", "day", "period")
_VALUE_NAMES = {"value", "values", "y"}
_LEAST_DAY_NUMBER = 3000  # which no year reaches
_MOST_UNTIMED = 0.1  # of the values


@dataclass(frozen=True)
class TimeSeries:
    """Holds a series' usable points in order of time, which is numbers or `datetime64`."""

    time_name: str
    value_name: str
    time: NDArray[Any]
    value: NDArray[np.float64]
    gaps: int


def series_of(
    table: InputTable,
    time: Sequence[str],
    value: str | None,
    order: str | None,
    ignore: Sequence[str] = (),
) -> TimeSeries:
    """Read a series from a table, finding any column that is not named.

    `time` is one column, the parts of a date, or nothing for it to be found.
    """
    ignored = [table.find(name, "ignore") for name in ignore]
    time_columns, value_column = _choose(table, time, value, ignored)
    values, times = table.measurements(value_column), _times(table, time_columns, order)
    _refuse_losses(table, time_columns, value_column, np.isfinite(times), np.isfinite(values))
    usable = np.flatnonzero(np.isfinite(times) & np.isfinite(values))
    used = [*time_columns, value_column]
    _refuse_several_series(table.take(usable), times[usable], used, ignored, bool(time))
    usable = usable[np.lexsort([values[usable], times[usable]])]
    named = " and ".join(filter(None, (table.names[column] for column in time_columns)))
    time_name = named or ("time" if time_columns else "row number")
    value_name = table.names[value_column] or "value"
    return TimeSeries(
        time_name, value_name, times[usable], values[usable], len(table) - usable.size
    )


def _times(table: InputTable, columns: list[int], order: str | None) -> NDArray[Any]:
    if not columns:
        return np.arange(1.0, len(table) + 1)
    if len(columns) > 1:
        return dates.joined_dates(table, columns, order)
    (column,) = columns
    dates.refuse_mixed(table, column)
    if (years := dates.fiscal_years(table, column)) is not None:
        table.notes.append("Read the times as fiscal years, each by the year in which it starts.")
        return years
    if table.numeric_share(column) <= 0.5 or dates.is_compact(table, column):
        return dates.read_dates(table, column, order)
    times = table.numbers(column)
    dates.refuse_coded(table, column, times)
    if "date" in table.names[column].casefold() and np.nanmin(times) > _LEAST_DAY_NUMBER:
        table.notes.append(
            f'Read "{table.names[column]}" as plain numbers, which have no calendar. If they count '
            "days, as a spreadsheet's do, save them as dates such as 2020-01-31."
        )
    return times


def _refuse_losses(
    table: InputTable, times: list[int], value: int, has_time: Mask, has_value: Mask
) -> None:
    """Refuse a table with no values, or in which more than a few values lack a time."""
    if not has_value.any():
        cure = "If it has formulas, save the workbook from a spreadsheet, which stores their values"
        raise InputError(f'{table.path}: the column "{table.titles[value]}" has no values. {cure}')
    lost = np.flatnonzero(has_value & ~has_time)
    if lost.size > max(1, _MOST_UNTIMED * has_value.sum()):
        column = max(times, key=lambda at: table.missing(at)[lost[0]])
        problem = f"is no time, and {lost.size:,} values lack one. Give each row its own"
        raise table.refuse(column, lost[0], problem)


def _refuse_several_series(
    table: InputTable, times: NDArray[Any], used: list[int], ignored: list[int], is_given: bool
) -> None:
    """Refuse repeated times if another column tells several series apart.

    A series' label lasts over many times, unlike a measurement or a row number.
    """
    distinct, moments = np.unique(times, return_inverse=True)
    if distinct.size == len(table):
        return
    ties = combined([moments, *(codes_of(table, at) for at in ignored)])
    splitting = []
    for column in sorted(set(range(len(table.names))) - set(used)):
        levels = codes_of(table, column)
        if table.numeric_share(column) > 0.5:
            least = max(2, distinct.size / 2)  # times for each level, on average
        else:
            least = 2 if is_given else 1
        lasts = combined([moments, levels]).max() + 1 >= least * (levels.max() + 1)
        if lasts and combined([ties, levels]).max() > ties.max():
            splitting.append(f'"{table.titles[column]}"')
    if splitting:
        raise InputError(
            f"{table.path}: times repeat, and {listing(splitting)} may be part of the time, or "
            f"tell several series apart. Choose one with {option('where')}, add a {_TIME}, or "
            f"pool them with {option('ignore')}"
        )


def _choose(
    table: InputTable, time: Sequence[str], value: str | None, ignored: list[int]
) -> tuple[list[int], int]:
    """Choose the time columns and the value column, where the user has not named them.

    A column of dates is the time. What is still unknown is taken from the numeric columns, if there
    are just as many as are needed. If there is one too few, the row number serves as the time.
    """
    times = [table.find(name, "time") for name in time]
    values = [] if value is None else [table.find(value, "value")]
    if len({*times, *values}) < len(times + values):
        raise InputError(f"{table.path}: {_TIME} and {_VALUE} name the same column twice")
    if times and values:
        return times, values[0]
    first_row = [str(column[0]) for column in table.columns if len(column)]
    if not times + values and any(map(dates.run_across, (table.names, first_row))):
        raise InputError(
            f"{table.path}: the times seem to run across the columns. Transpose the table, so "
            f"that each has a row, or else choose {_TIME} and {_VALUE}"
        )

    # Sort the columns that were not named into numbers, dates and other text.
    free = [index for index in range(len(table.names)) if index not in times + values + ignored]
    numeric = [index for index in free if table.numeric_share(index) > 0.5]
    dated = [index for index in free if index not in numeric and dates.has_dates(table, index)]
    texts = [at for at in free if at not in numeric + dated and not table.missing(at).all()]
    names = listing([f'"{name}"' for name in table.titles], most=25)
    may_be_values = [index for index in numeric if index > 0 or table.names[index]]  # no row names
    if not values and not may_be_values:
        raise InputError(f"{table.path}: there is no numeric column to fit among {names}")
    if not times:
        times = _dates_among(table, numeric, dated, texts)
    if times and values:
        return times, values[0]

    usable = [index for index in numeric if index not in times]
    unknown = [flag for flag, columns in ((_TIME, times), (_VALUE, values)) if not columns]
    needed = len(unknown)
    has_row_names = _has_row_names(table, usable) and bool(len(usable) > needed or times or texts)
    if has_row_names:
        usable = usable[1:]
    if not times and not dated and len(usable) == needed - 1:  # none is left for the time
        if texts:
            row = np.argmin(table.missing(texts[0]))
            raise table.refuse(texts[0], row, "is neither a number nor a date like 2020-01-31")
        if not values and table.names[usable[0]].casefold() in _TIME_NAMES and len(free) > 1:
            raise InputError(f"{table.path}: there are times but no values among {names}")
        return [], (values + usable)[0]
    unclear = InputError(f"{table.path}: choose {' and '.join(unknown)} among the columns {names}")
    if len(usable) != needed or (dated and not times):
        raise unclear
    if times:
        return times, usable[0]
    time_column, value_column = (usable[0], values[0]) if values else _time_first(table, usable)
    is_named = table.names[time_column].casefold() in _TIME_NAMES
    if has_row_names and not is_named and not _is_ordered(table, time_column):
        raise unclear
    return [time_column], value_column


def _dates_among(
    table: InputTable, numeric: list[int], dated: list[int], texts: list[int]
) -> list[int]:
    """The only column of dates, or else years with the names of months or quarters beside them."""
    if dated:
        return dated if len(dated) == 1 else []
    for part in texts:
        years = [at for at in (part - 1, part + 1) if at in numeric and dates.is_year(table, at)]
        if years and dates.names_part_of_year(table, part):
            return [years[0], part]
    return []


def _has_row_names(table: InputTable, usable: list[int]) -> bool:
    """Whether the first column is the unnamed row numbers of R or pandas, and not years."""
    return 0 in usable and not table.names[0] and bool(np.nanmin(table.numbers(0)) <= len(table))


def _time_first(table: InputTable, columns: list[int]) -> tuple[int, int]:
    """Order two columns as (time, value).

    The left one is the time, unless the names say otherwise and the order of the values agrees.
    """
    left, right = columns
    left_name, right_name = (table.names[column].casefold() for column in columns)
    if left_name in ("", *_TIME_NAMES):
        return left, right
    named_right = right_name in _TIME_NAMES or left_name in _VALUE_NAMES
    time, value = (right, left) if named_right else (left, right)
    if _is_ordered(table, value) and not _is_ordered(table, time):
        either = f'"{table.names[left]}" or "{table.names[right]}"'
        raise InputError(f"{table.path}: either {either} may be the time. Choose with {_TIME}")
    return time, value


def _is_ordered(table: InputTable, column: int) -> bool:
    values = table.numbers(column)
    steps = np.diff(values[np.isfinite(values)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
