"""Turn numbers, dates, periods and zoned times into numbers."""

from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from simstudy.networks.checks import Floats

DAY, YEAR = 86400.0, 365.2425 * 86400


class Times(NamedTuple):
    """Holds times as numbers and, if they are dates, as a local clock shows them.

    For dates, `numbers` are seconds.
    """

    numbers: Floats
    dates: NDArray[np.datetime64] | None = None
    zone: tzinfo | None = None

    def part(self, rows: NDArray[Any]) -> "Times":
        dates = None if self.dates is None else self.dates[rows]
        return Times(self.numbers[rows], dates, self.zone)


class EvenMonths(NamedTuple):
    """Moves times so that months are equally long, or steady growth would dip every February."""

    marks: Floats = np.zeros(1)
    shifts: Floats = np.zeros(1)

    @classmethod
    def of(cls, times: Times) -> "EvenMonths":
        """Find the shifts for these times.

        Only dates that keep to one place in the month move, such as its last working day.
        """
        if times.dates is None:
            return cls()
        marks, rows = np.unique(times.numbers, return_index=True)
        dates = times.dates[rows]
        months = dates.astype("M8[M]")
        if np.any(months[1:] <= months[:-1]) or np.ptp(seconds(dates) - seconds(months)) > 7 * DAY:
            return cls()
        return cls(marks, months.astype(np.float64) * YEAR / 12 - marks)

    def __call__(self, numbers: Floats) -> Floats:
        return numbers + np.interp(numbers, self.marks, self.shifts)


def seconds(dates: NDArray[Any]) -> Floats:
    return (dates.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def read_times(time: ArrayLike, zone: tzinfo | None = None) -> Times:
    """Convert numbers, dates or periods to `Times`.

    A period counts as its start. Given a `zone`, times are put in it.
    """
    given: Any = time if isinstance(time, pd.Series | pd.Index) else np.asarray(time)
    shape = given.shape
    if given.dtype.kind == "O" or isinstance(given.dtype, pd.DatetimeTZDtype):
        given = pd.Index(given.ravel() if isinstance(given, np.ndarray) else given).infer_objects()
        if isinstance(given, pd.PeriodIndex):
            given = given.to_timestamp()
        elif given.inferred_type in ("date", "datetime"):  # the latter have mixed offsets
            given = pd.to_datetime(given, utc=given.inferred_type == "datetime")
        if getattr(given, "tz", None) is not None:
            zone = zone or given.tz
            local = given.tz_convert(zone).tz_localize(None).to_numpy().reshape(shape)
            return Times(seconds(given.tz_convert(None).to_numpy()).reshape(shape), local, zone)
    plain = np.asarray(given).reshape(shape)
    if plain.dtype.kind == "M" and zone is not None:
        return read_times(_in_zone(plain, zone))
    if plain.dtype.kind == "M":
        return Times(seconds(plain), plain)
    if plain.dtype.kind == "m":
        return Times(plain / np.timedelta64(1, "s"))
    try:
        return Times(plain.astype(np.float64))
    except (TypeError, ValueError):
        raise ValueError("time must be numbers or dates: parse text with pd.to_datetime") from None


def _in_zone(dates: NDArray[Any], zone: tzinfo) -> NDArray[Any]:
    summer = np.ones(dates.size, bool)  # for the hour that a clock shows twice
    zoned = pd.DatetimeIndex(dates.ravel()).tz_localize(zone, summer, "shift_forward")
    return zoned.to_numpy().reshape(dates.shape)
