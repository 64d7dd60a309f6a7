"""Read the numbers in a table of results: estimates, standard errors, true values and so on."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.core.design import ESTIMAND
from simstudy.core.errors import InputError, counted, option
from simstudy.readers.numbers import as_number, matches
from simstudy.readers.table import InputTable
from simstudy.stats.estimate import Floats

_SHARED = ("truth", "df", "converged")  # one can serve all the methods of a wide table
_MAY_BE_FIXED = ("truth", "df")  # by the design, so they may be given as numbers


class Outputs(NamedTuple):
    """Holds the numeric columns of a table of results.

    In a wide table, each method's values follow those of the one before.
    """

    methods: list[str]  # named after their columns
    values: dict[str, Floats]
    keys: dict[str, float | str]  # of a `performance` entry: a name in `values`, or a number
    outcomes: list[int]  # the columns that were read, less those that a design may have fixed


def read_outputs(table: InputTable, given: Mapping[str, Sequence[float | str]]) -> Outputs:
    """Read and check the columns of estimates, standard errors and the like.

    `given` has, for each key of the entry, one column or one for each method.
    """
    count = _count_methods(given)
    found = Outputs(methods=[], values={}, keys={}, outcomes=[])
    names: dict[str, list[str]] = {}
    for key, texts in given.items():
        constants = [_constant(key, str(text)) for text in texts]
        if len(texts) == 1 and constants[0] is not None:
            found.keys[key] = constants[0]
            continue
        parts, names[key] = [], []
        for text, constant in zip(texts, constants, strict=True):
            if constant is not None:
                parts.append(np.full(len(table), constant))
                continue
            column = table.find(str(text), key)
            if key not in _MAY_BE_FIXED:
                found.outcomes.append(column)
            parts.append(_read_column(table, column, key))
            names[key].append(table.titles[column])
        name = key if count > 1 else names[key][0]
        if name in ("seconds", ESTIMAND):  # a report has its own use for these names
            name += " "
        found.keys[key] = name
        found.values[name] = np.concatenate(parts * (count // len(parts)))
    if "lower" in given:
        lower, upper = (found.values[str(found.keys[key])] for key in ("lower", "upper"))
        if (swapped := lower > upper).any():
            method, row = divmod(int(swapped.argmax()), len(table))
            column = table.find(names["lower"][method], "lower")
            raise table.refuse(column, row, f"is above {option('upper')}")
    # The methods are named after the columns of the first key that has another for each.
    distinct = [titles for titles in names.values() if len(set(titles)) == count]
    if not distinct:
        raise InputError(f"{option(next(iter(given)))} names the same column twice")
    return found._replace(methods=distinct[0])


def _count_methods(given: Mapping[str, Sequence[float | str]]) -> int:
    if "estimate" not in given and ("p" not in given or given.keys() - {"p", *_SHARED}):
        raise InputError(f"to summarise a table, give {option('estimate')}, or {option('p')} alone")
    if ("lower" in given) != ("upper" in given):
        raise InputError(f"give both {option('lower')} and {option('upper')}, or neither")
    lead = "estimate" if "estimate" in given else "p"
    count = len(given[lead])
    for key, texts in given.items():
        if len(texts) != count and not (key in _SHARED and len(texts) == 1):
            raise InputError(
                f"{option(key)} is given {counted(len(texts), 'time')} and {option(lead)} "
                f"{counted(count, 'time')}. In a wide table, give one of each for each method"
            )
    return count


def _constant(key: str, text: str) -> float | None:
    if key not in _MAY_BE_FIXED or (number := as_number(text)) is None:
        return None
    if not math.isfinite(number) or (key == "df" and number <= 0):
        raise InputError(f"{option(key)} cannot be {text}")
    return number


def _read_column(table: InputTable, column: int, key: str) -> Floats:
    if key == "converged":
        cells = table.text(column)
        yes = matches(cells, r"1([.,]0+)?|t|true|y|yes")
        no = matches(cells, r"0([.,]0+)?|f|false|n|no")
        if (other := ~(yes | no | table.missing(column))).any():
            raise table.refuse(column, other.argmax(), "is not 1 or 0, true or false, or yes or no")
        return np.where(yes | no, yes, np.nan)
    values = table.measurements(column)
    impossible = {"se": values < 0, "df": values <= 0, "p": (values < 0) | (values > 1)}
    if key in impossible and impossible[key].any():
        raise table.refuse(column, impossible[key].argmax(), f"is out of range for {option(key)}")
    return values
