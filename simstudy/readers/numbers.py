"""Parse numbers as people write them: with a decimal point or comma, and grouped thousands."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

EXACT_BELOW = 2**53  # from here on, a float cannot hold every whole number
# How a gap is spelled: nothing, dots, Stata's .a, stars, dashes, NA and its like, or Excel's #NUM!
MISSING = (
    r"|\.{1,3}|\.[a-z]|…|\*+|[-–—?:]+|#?n[/.]?[ad]\.?|<na>|[-+]?nan|nat|null|none|missing"
    r"|#(div/0|num|value)!"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(
    r"[-+−]?(\d{1,3}([.,'\s]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?|[-+]?inf"  # 1,234.5
    r"|\d{1,4}[-/.]\d{1,4}([-/.]\d{1,4})?([t ]\d+:[-+\d:.a-z ]+)?"  # 2020-01-31 12:00
    r"|\d+:[\d:.]+"  # 12:00
    r"|\d{4}[- ]?[qm]\d+|q\d[- ]\d{4}"  # 2020Q1
    rf"|(\d+[-/. ]+)?{_MONTH}[-/. ]+\d[-\d,: ]*|\d{{4}}[- ]{_MONTH}",  # 31 Jan 2020
    re.IGNORECASE,
)
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal mark, and the thousands'
_SPACES = "' \u00a0\u202f"

Mask = NDArray[np.bool_]


def as_number(text: str) -> float | None:
    """Parse a single number, such as an argument, or return None.

    A comma is a decimal mark, unless it could as well group thousands, as in "1,000".
    """
    if re.fullmatch(r"\s*[-−+]?[1-9]\d{0,2},\d{3}\s*", text):
        return None
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def is_value(text: str) -> bool:
    """Whether it looks like a number or a date."""
    return len(text) < 60 and bool(_VALUE.fullmatch(text.strip().rstrip("*")))


def is_gap(text: str) -> bool:
    return bool(re.fullmatch(MISSING, text.strip(), re.IGNORECASE))


def matches(cells: pa.ChunkedArray, pattern: str) -> Mask:
    """Mark the cells that match the whole pattern, in any letter case."""
    return pc.match_substring_regex(cells, f"^({pattern})$", ignore_case=True).to_numpy()


def is_number(cells: pa.ChunkedArray, decimal: str) -> Mask:
    mark, group = _MARKS[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)"
    return matches(cells, rf"[-+−]?(({whole}({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf(inity)?)")


def parse(cells: pa.ChunkedArray, valid: Mask, decimal: str) -> NDArray[np.float64]:
    """Convert cells to floats, with NaN where a cell is not `valid`."""
    digits = pc.if_else(valid, cells, "nan")
    digits = pc.replace_substring_regex(digits, f"[{_MARKS[decimal][1]}{_SPACES}]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "−", "-")
    return digits.cast(pa.float64()).to_numpy()


def numeric_share(cells: pa.ChunkedArray) -> float:
    """Return the proportion of the non-missing cells that are numbers."""
    valid = is_number(cells, "point") | is_number(cells, "comma")
    return int(valid.sum()) / max(int((~matches(cells, MISSING)).sum()), 1)
