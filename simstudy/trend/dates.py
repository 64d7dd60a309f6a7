"""Read a table's columns as dates, and refuse those whose meaning is unclear."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError, option
from simstudy.readers.numbers import matches
from simstudy.readers.table import InputTable
from simstudy.trend.date_spellings import Dates, readings_of

_DATES = option("dates")

# 202001, 20200131, or that with hours, minutes and seconds.
_COMPACT = r"(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d){0,2})?)?"
_YEAR = r"(1[0-9]|2[01])\d\d(\.0)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PERIODS = {
    "years": r"\d{4}",
    "quarters": r"\d{4}[- ]?q\d|q\d[- ]\d{4}",
    "months": rf"\d{{4}}([- ]?(m\d+|{_MONTH})|-\d\d)|{_MONTH}[- ]\d{{4}}",
}
_TIME_OF_DAY = r"\d\d?:\d\d(:\d\d(\.\d+)?)? *([ap]m)?"
# For each unit, the names that its column may have, and its largest value.
_CLOCK_PARTS = {"h": (r"hh?|hrs?|hours?|hora|heure|stunde", 24), "min": (r"min(ute)?s?", 59)}
_OFFSET = r":\d\d(?:\.\d+)? ?([-+])(\d\d):?(\d\d)?$"  # from UTC, as in 12:00+01:00
_NEGLIGIBLE = 0.01  # of a series' span, for a change of its clock
_CURE = "Write dates as 2020-01-31"
_CLEARLY = 5  # times more even, for one order to be chosen over the other


def is_compact(table: InputTable, column: int) -> bool:
    """Whether a column holds dates without separators, such as 202001 or 20200131."""
    cells = table.text(column).to_pandas()[~table.missing(column)]
    return bool(cells.str.fullmatch(_COMPACT).all() and cells.str.len().nunique() == 1)


def has_dates(table: InputTable, column: int) -> bool:
    cells = table.text(column).to_pandas()[~table.missing(column)][:50]
    is_read = any(
        2 * (~np.isnat(dates)).sum() > len(cells) for dates in readings_of(cells).values()
    )
    return is_read or fiscal_years(table, column) is not None


def fiscal_years(table: InputTable, column: int) -> NDArray[np.float64] | None:
    """Return the year in which each starts, if all cells are like 2001-02 or 2001/2002."""
    if not _all_match(table, column, r"\d{4}[-–/](\d\d){1,2}"):
        return None
    cells = table.text(column).to_pandas().mask(table.missing(column))
    first, second = (part.astype(float) for part in (cells.str[:4], cells.str[-2:]))
    is_fiscal = first.nunique() > 1 and ((first + 1 - second).dropna() % 100 == 0).all()
    return first.to_numpy() if is_fiscal else None


def run_across(cells: list[str]) -> bool:
    """Whether a row is mostly years, quarters or months."""
    count = sum(
        bool(re.fullmatch("|".join(_PERIODS.values()), cell, re.IGNORECASE)) for cell in cells
    )
    return count > max(2, len(cells) / 2)


def refuse_mixed(table: InputTable, column: int) -> None:
    """Refuse a column that mixes years, quarters and months, as statistical offices' do."""
    found = {unit: matches(table.text(column), pattern) for unit, pattern in _PERIODS.items()}
    units = [unit for unit in found if found[unit].any()]
    if len(units) > 1:
        mixed = f"{', '.join(units[:-1])} and {units[-1]}"
        row = sorted(found[unit].argmax() for unit in units)[1]
        raise table.refuse(column, row, f"shows that {mixed} are mixed. Keep the rows of one kind")


def is_year(table: InputTable, column: int) -> bool:
    return _all_match(table, column, _YEAR)


def names_part_of_year(table: InputTable, column: int) -> bool:
    return _all_match(table, column, rf"{_MONTH}|q[1-4]|m\d\d")


def _all_match(table: InputTable, column: int, pattern: str) -> bool:
    present = ~table.missing(column)
    return bool(present.any() and matches(table.text(column), pattern)[present].all())


def joined_dates(table: InputTable, columns: list[int], order: str | None) -> Dates:
    """Combine columns into dates: a date or its parts, and any time of day, hour or minute."""
    times = {column: _since_midnight(table, column) for column in columns}
    clock = {column: since for column, since in times.items() if since is not None}
    calendar = [column for column in columns if column not in clock]
    if not 1 <= len(calendar) <= 3:
        raise InputError(
            f"{table.path}: {option('time')} takes a date or a year, a month and a day, and then a "
            'time of day or columns called "hour" and "minute"'
        )
    days = read_dates(table, calendar[0], order) if len(calendar) == 1 else _days(table, calendar)
    return days + sum(clock.values(), np.timedelta64(0, "us"))


def _since_midnight(table: InputTable, column: int) -> NDArray[np.timedelta64] | None:
    if _all_match(table, column, _TIME_OF_DAY):
        clock = readings_of("1 jan 1970 " + table.text(column).to_pandas())["day-first"]
        if (unread := np.isnat(clock) & ~table.missing(column)).any():
            raise table.refuse(column, unread.argmax(), "is no time of day")
        return np.where(
            table.missing(column), np.timedelta64("NaT", "us"), clock - np.datetime64(0, "us")
        )
    for unit, (names, most) in _CLOCK_PARTS.items():
        if re.fullmatch(names, table.names[column], re.IGNORECASE):
            values = table.numbers(column)
            if (beyond := (values < 0) | (values > most)).any():
                raise table.refuse(column, beyond.argmax(), f"is not from 0 to {most}")
            return pd.to_timedelta(values, unit).to_numpy("timedelta64[us]")
    return None


def _days(table: InputTable, columns: list[int]) -> Dates:
    """Build dates from a year, then a month or a quarter, and perhaps a day."""
    year, part, *day = sorted(columns, key=lambda column: not is_year(table, column))
    if not is_year(table, year):
        row = np.argmin(matches(table.text(year), _YEAR) | table.missing(year))
        raise table.refuse(year, row, f"is not a year, which a repeated {option('time')} needs")
    no_year = table.missing(year)
    missing = np.any([np.minimum.accumulate(no_year), *map(table.missing, (part, *day))], axis=0)
    if missing.all():
        raise InputError(f"{table.path}: no row has every part of the {option('time')}")
    cells = [table.text(column).to_pandas().astype(object) for column in (year, part, *day)]
    cells = [column.str.replace(r"\.0$", "", regex=True) for column in cells]
    cells[0] = cells[0].mask(no_year).ffill().fillna("")  # a year is often written only once
    if table.numeric_share(part) and not day:
        name = table.names[part].casefold()
        if name.startswith("q") or "quart" in name:
            cells[1] = "q" + cells[1]
        elif not _holds_months(table, part):
            cure = f'If it is a "month" or a "quarter", call the column so. If not: {_CURE.lower()}'
            raise table.refuse(part, 0, f"has no clear unit. {cure}")
    dates = readings_of(cells[0].str.cat(cells[1:], sep=" "))["day-first"]
    if (unread := np.isnat(dates) & ~missing).any():
        problem = "makes no date. The order is year, month or quarter, day"
        raise table.refuse(part, unread.argmax(), problem)
    if not _is_sorted(dates[~missing]):  # then a row's year need not be the one above it
        missing |= no_year
    return np.where(missing, np.datetime64("NaT", "us"), dates)


def _holds_months(table: InputTable, column: int) -> bool:
    """Whether numbers are months: their column is called so, or they reach 12 and no further."""
    name = table.names[column].casefold()
    if re.search(r"^(m|mm|mes|mês|mois|mnth|mth)$|mon", name):
        return True
    return np.nanmax(table.numbers(column)) == 12 and not re.search("week|wk|day", name)


def _is_sorted(dates: Dates) -> bool:
    steps = np.diff(dates).astype(float)
    return bool((steps >= 0).all() or (steps <= 0).all())


def refuse_coded(table: InputTable, column: int, times: NDArray[np.float64]) -> None:
    """Refuse times like 2020.01 for a month or 202053 for a week, which jump at each new year."""
    known = times[np.isfinite(times)]
    for scale, most in ((100, 12), (1, 53)):  # months, and then weeks
        year, part = np.divmod(np.round(known * scale, 6), 100)
        fits = (year >= 1600) & (year < 2200) & (part >= 1) & (part <= most) & (part % 1 == 0)
        if fits.all() and np.unique(year).size > 1 and np.unique(part).size > 2:
            problem = f"looks like a year with a month or a week. {_CURE}"
            raise table.refuse(column, np.argmax(np.isfinite(times)), problem)


def read_dates(table: InputTable, column: int, order: str | None) -> Dates:
    """Read a column of dates, with NaT for a gap, and refuse ambiguous ones."""
    dates = _likeliest(table, column, order)
    present = np.flatnonzero(~np.isnat(dates))
    known, cells = dates[present], table.text(column).take(present)
    years, months = np.divmod(known.astype("M8[M]").astype(int), 12)
    # Where years have two digits, days that are taken for years jump about over three decades.
    if not _is_sorted(known) and np.ptp(years) > 25 and not matches(cells, r".*\d{4}.*").any():
        raise table.refuse(column, present[0], f"does not show which part is the year. {_CURE}")
    only_to_april = set(months) == {0, 1, 2, 3} and np.ptp(years) > 0
    if only_to_april and matches(cells, r"\d{4}.\d|\d.\d{4}").all():
        raise table.refuse(
            column, present[0], "may be a month or a quarter. Write 2020-01 or 2020Q1"
        )
    dates[present] = _on_local_clock(table, known, cells.to_pandas())
    return dates


def _on_local_clock(table: InputTable, utc: Dates, cells: Any) -> Dates:
    """Convert UTC to the local clock, which seasons follow.

    A short series stays in UTC if its clock changes, since going back would fold it.
    """
    sign, hours, minutes = (part for _, part in cells.str.extract(_OFFSET).items())
    size = 60 * hours.astype(float).fillna(0) + minutes.astype(float).fillna(0)
    offsets = size.mask(sign == "-", -size).to_numpy(int).astype("m8[m]")
    if np.ptp(offsets.astype("m8[us]").astype(float)) <= _NEGLIGIBLE * np.ptp(utc.astype(float)):
        return utc + offsets
    table.notes.append("Put the times in UTC, since their clock changes within a short series.")
    return utc


def _likeliest(table: InputTable, column: int, order: str | None) -> Dates:
    """Read dates day first or month first: in the `order` given, or else as they fit best."""
    missing, cells = table.missing(column), table.text(column).to_pandas()
    readings = {name: dates for name, dates in readings_of(cells).items() if order in (None, name)}
    unread = {name: np.isnat(dates) & ~missing for name, dates in readings.items()}
    best = min(unread, key=lambda name: unread[name].sum())
    if unread[best].any():
        problem = f"is not a date that fits the rest. {_CURE}"
        raise table.refuse(column, int(unread[best].argmax()), problem)
    whole = {name: dates for name, dates in readings.items() if not unread[name].any()}
    if len(whole) == 1:
        return whole[best]
    differ = np.flatnonzero((whole["day-first"] != whole["month-first"]) & ~missing)
    if not differ.size:
        return whole[best]
    unevenness = {name: _unevenness(dates[~missing]) for name, dates in whole.items()}
    best, other = sorted(whole, key=unevenness.__getitem__)
    if cells[~missing].str.match(r"\d+\.\d+\.").all():
        best, why = "day-first", "since they have dots"
    elif _CLEARLY * unevenness[best] < unevenness[other]:
        why = "which spaces them evenly"
    else:
        problem = f"may be day first or month first. Say which: {_DATES} day-first or month-first"
        raise table.refuse(column, differ[0], problem)
    table.notes.append(f"Read the dates {best.replace('-', ' ')}, {why}. {_DATES} overrides that.")
    return whole[best]


def _unevenness(dates: Dates) -> float:
    steps = np.diff(np.unique(dates)).astype(float)
    return float(steps.max() / np.median(steps)) if steps.size else 1.0
