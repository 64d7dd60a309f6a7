"""Compare a stored `summary.csv` with the estimates that follow from the rows."""

import csv
import io
import math

from simstudy.design import SUMMARY_LEAD, SUMMARY_TAIL

_Summary = dict[tuple[tuple[str, str], ...], dict[str, str]]  # each row by the columns that name it
_VALUES = SUMMARY_TAIL[1:]
_ROUNDING = 1e-9


def summary_differences(stored: bytes, recomputed: bytes) -> list[str]:
    """Describe each estimate in which two summary files differ by more than rounding.

    A column of values that only one of the two has is ignored.
    """
    old, new = _parsed(stored), _parsed(recomputed)
    differences = []
    for key in {**old, **new}:
        name = ", ".join(f"{column} = {text}" for column, text in key if column != SUMMARY_LEAD[1])
        if key not in old or key not in new:
            differences.append(
                f"summary.csv {'has no' if key in new else 'should have no'} row for {name}"
            )
            continue
        for column in (one for one in _VALUES if one in old[key] and one in new[key]):
            if not _is_same(was := old[key][column], should := new[key][column]):
                differences.append(
                    f"summary.csv has the {column} {was} for {name}, and the rows give {should}"
                )
                break
    return differences


def _parsed(content: bytes) -> _Summary:
    rows: _Summary = {}
    for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig", "replace")), restval=""):
        key = tuple(
            (str(column), str(text))
            for column, text in row.items()
            if column not in _VALUES and text
        )
        while key in rows:
            key = (*key, ("repeated", "true"))
        rows[key] = row
    return rows


def _is_same(first: str, second: str) -> bool:
    try:
        return first == second or math.isclose(
            float(first), float(second), rel_tol=_ROUNDING, abs_tol=1e-14
        )
    except ValueError:
        return False
