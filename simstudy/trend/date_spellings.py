"""Parse dates in their usual spellings, both day first and month first."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.trend.times import DAY

Dates = NDArray[np.datetime64]

_ISO = r"\d{4}-\d\d-\d\d([T ].*)?"
# A date's words, and then any hours, minutes, seconds and am or pm.
_CLOCK = r"^(.*?)(?:[ t,]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? *([ap]m)?)?$"
# Each rule rewrites a spelling as words that one of the formats can read.
_REWRITES = (
    (r"^(\d{4})(\d\d)(\d\d)?$", r"\1 \2 \3"),
    (r"^(\d{4}) ?m(\d\d?)$", r"\1 \2"),
    (r"^q(\d)[- ](\d{4})$", r"\2q\1"),
    (r"^(\d{4})[- ]?q([1-4])$", lambda found: f"{found[1]} {3 * int(found[2]) - 2}"),
    (r"(?<=\d)(st|nd|rd|th)\b", ""),
    (r"^(\d+)([a-z]{3})(\d+)$", r"\1 \2 \3"),
    (r"\bsept\b", "sep"),
    (r"[-/., ]+", " "),
)
_PLAIN = ("%Y %m %d", "%Y %m", "%m %Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d %b %y", "%b %y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


def _with_clock(found: re.Match[str]) -> str:
    return f"{found[1]} {found[2]}:{found[3] or '00'}:{found[4] or '00'}"


def readings_of(cells: Any) -> dict[str, Dates]:
    """Parse the cells both day first and month first, with NaT where that fails."""
    cells = cells.astype(object).str.replace(r" ?(UTC|GMT)$", "", regex=True)
    cells = cells.str.replace(r"^(\d{8})(\d\d)(\d\d)?(\d\d)?$", _with_clock, regex=True)
    is_iso = cells.str.fullmatch(_ISO).to_numpy(bool)
    iso = _parse(cells.where(is_iso), "ISO8601")
    parts = cells[~is_iso].str.lower().str.extract(_CLOCK)
    words, half = parts[0], parts[4]
    for pattern, replacement in _REWRITES:
        words = words.str.replace(pattern, replacement, regex=True).str.strip()
    hours, minutes, seconds = (parts[index].astype(float).fillna(0) for index in (1, 2, 3))
    # A day may end at 24:00, and a minute with a leap second.
    is_time = (minutes < 60) & (seconds < 61) & (3600 * hours + 60 * minutes + seconds <= DAY)
    is_time &= (hours <= 12) | (half != "am")
    words = words.where(is_time)
    hours = hours.where(half.isna(), hours % 12 + np.where(half == "pm", 12, 0))
    clock = ((3600 * hours + 60 * minutes + seconds) * 1e6).to_numpy().round().astype("m8[us]")
    long_names = [spelling.replace("%b", "%B") for spelling in _NAMED]
    readings = {}
    for name, spellings in _ORDERS.items():
        dates = np.full(len(words), "NaT", "M8[us]")
        for spelling in (*spellings, *_PLAIN, *_NAMED, *long_names):
            if (left := np.isnat(dates)).any():
                dates[left] = _parse(words[left], spelling)
        readings[name] = iso.copy()
        readings[name][~is_iso] = dates + clock
    return readings


def _parse(cells: Any, spelling: str) -> Dates:
    dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True).dt.tz_localize(None)
    if "%y" in spelling:  # a series is of the past, whichever century Python prefers
        future = dates.dt.year > pd.Timestamp.now().year + 1
        dates = dates.where(~future, dates - pd.DateOffset(years=100))
    return dates.to_numpy("M8[us]")
