"""Results that another tool made, in the form that the report takes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.design import SUMMARY_LEAD, SUMMARY_TAIL, Design, describe, level_text
from simstudy.errors import InputError, listing, option, suggest
from simstudy.readers.labels import read_labels
from simstudy.readers.table import InputTable
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation

MAX_CELLS = 20_000
_USUAL = {"method": ("method",), "replicate": ("replicate", "rep")}


class Columns(NamedTuple):
    """What the user said of the table. `outputs` is by the keys of a `performance` entry."""

    outputs: Mapping[str, float | str]
    method: str | None
    by: list[str]
    replicate: str | None
    baseline: str | None


def simulation_of(table: InputTable, given: Columns) -> tuple[Simulation, dict[str, float | str]]:
    """The rows, and the entry's keys as the table spells them."""
    if not len(table):
        raise InputError(f"{table.path}: the table has no rows")
    if ("lower" in given.outputs) != ("upper" in given.outputs):
        raise InputError(f"give both {option('lower')} and {option('upper')}, or neither")
    outputs, named = _read_outputs(table, given.outputs)
    factors = list(dict.fromkeys(table.find(name, "by") for name in given.by))
    method_column = _key_column(table, given.method, "method", factors)
    replicate_column = _key_column(table, given.replicate, "replicate", factors)

    method_codes, methods = np.zeros(len(table), np.intp), [str(named["estimate"])]
    if method_column is not None:
        method_codes, labels = read_labels(table, method_column, as_text=True)
        methods = list(map(level_text, labels))
    if given.baseline is not None:
        named["baseline"] = _baseline(table, given.baseline, methods, replicate_column)
    # With no replicate column no two rows share a number, so none are paired by position.
    replicates = (
        np.arange(len(table))
        if replicate_column is None
        else read_labels(table, replicate_column)[0]
    )
    coded = [read_labels(table, column) for column in factors]
    keys = np.array([*(codes for codes, _ in coded), method_codes, replicates])
    order = np.lexsort(keys[::-1])
    changes = np.diff(keys[:, order]) != 0
    if (repeats := np.flatnonzero(~changes.any(axis=0))).size:
        used = [*factors, method_column, replicate_column]
        raise _duplicates(table, order[repeats], order[repeats + 1], used, list(outputs))
    starts = np.flatnonzero(changes[:-1].any(axis=0)) + 1
    if starts.size >= MAX_CELLS:
        raise InputError(
            f"{table.path}: the factors and methods make {starts.size + 1:,} cells, and the limit "
            f"is {MAX_CELLS:,}. Is one of those columns not a factor?"
        )

    reserved = (*SUMMARY_LEAD, *SUMMARY_TAIL)
    names = [table.names[i] + " (factor)" * (table.names[i] in reserved) for i in factors]
    design, cells, numbers = Design(names, [], methods), {}, dict[tuple[int, ...], int]()
    for members in np.split(order, starts):
        *codes, method_code, _ = keys[:, members[0]].tolist()
        if (number := numbers.setdefault(tuple(codes), len(numbers))) == len(design.conditions):
            levels = [labels[code] for (_, labels), code in zip(coded, codes, strict=True)]
            design.conditions.append(dict(zip(names, levels, strict=True)))
        cells[number, methods[method_code]] = _rows(members, replicates, outputs)
    return Simulation.of(design, cells), named


def _read_outputs(
    table: InputTable, given: Mapping[str, float | str]
) -> tuple[dict[str, NDArray[np.float64]], dict[str, float | str]]:
    """The columns' numbers, and for each key its column's own name or the number that was given."""
    outputs, named = {}, dict[str, float | str]()
    for key, text in given.items():
        if key in ("truth", "df") and (number := _as_number(str(text))) is not None:
            if not math.isfinite(number) or (key == "df" and number <= 0):
                raise InputError(f"{option(key)} cannot be {text}")
            named[key] = number
            continue
        column = table.find(str(text), key)
        values = table.numbers(column)
        impossible = {"se": values < 0, "df": values <= 0, "p": (values < 0) | (values > 1)}
        if key in impossible and impossible[key].any():
            raise table.refuse(
                column, impossible[key].argmax(), f"is out of range for {option(key)}"
            )
        # `seconds` means the run time to the rest of the report.
        named[key] = name = table.names[column] + " " * (table.names[column] == "seconds")
        outputs[name] = values
    if "lower" in named:
        lower, upper = str(named["lower"]), str(named["upper"])
        if (swapped := outputs[lower] > outputs[upper]).any():
            problem = f"is above {option('upper')}"
            raise table.refuse(table.find(lower, "lower"), swapped.argmax(), problem)
    return outputs, named


def _as_number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _key_column(
    table: InputTable, name: str | None, keyword: str, factors: list[int]
) -> int | None:
    if name is not None:
        return table.find(name, keyword)
    found = [i for usual in _USUAL[keyword] for i in table.search(usual) if i not in factors]
    if found:
        table.notes.append(f'Took the column "{table.names[found[0]]}" for {option(keyword)}.')
    return found[0] if found else None


def _baseline(table: InputTable, name: str, methods: list[str], replicate: int | None) -> str:
    loose = [label for label in methods if label.casefold() == name.casefold()]
    if name not in methods and len(loose) != 1:
        raise InputError(
            f'{table.path}: there is no method "{name}" to be the baseline.{suggest(name, methods)}'
        )
    if replicate is None:
        raise InputError(f"a baseline is paired by replicate, so it needs {option('replicate')}")
    return name if name in methods else loose[0]


def _duplicates(
    table: InputTable, first: Any, second: Any, keys: list[int | None], outputs: list[str]
) -> InputError:
    def cells(column: int, rows: Any) -> list[Any]:
        return table.columns[column].take(rows[:1000]).to_pylist()

    shared = {table.names[i]: cells(i, first)[0] for i in keys if i is not None}
    # A forgotten factor tells duplicates apart, and has far fewer levels than there are rows.
    candidates = [
        f'"{name}"'
        for column, name in enumerate(table.names)
        if name and name not in outputs and cells(column, first) != cells(column, second)
        if 2 * len(table.text(column).unique()) <= len(table)
    ]
    cure = (
        f"Is a {option('by')} or {option('method')} missing, for {listing(candidates)}?"
        if candidates
        else "Remove one"
    )
    return InputError(
        f"{table.path}: duplicate rows: {table.where(first[0])} and {table.where(second[0])} "
        f"both have {describe(shared)}. {cure}"
    )


def _rows(members: Any, replicates: Any, outputs: dict[str, NDArray[np.float64]]) -> Rows:
    size = len(members)
    own = {name: values[members] for name, values in outputs.items()}
    unknown = np.full(size, None, object), np.full(size, np.nan)
    return Rows(replicates[members] + 1, np.zeros(size, np.int8), *unknown, own)
