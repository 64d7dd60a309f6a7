"""Results that another tool made, in the form that the report takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.config.entries import Performance
from simstudy.config.study import SUMMARY_LEAD, SUMMARY_TAIL, describe, level_text
from simstudy.errors import InputError, listing, suggest
from simstudy.store.results import Results
from simstudy.store.rows import Rows
from simstudy.tables.labels import read_labels
from simstudy.tables.table import Table

MAX_CELLS = 20_000
_USUAL = {"--method": ("method",), "--replicate": ("replicate", "rep")}


def results_of(
    table: Table,
    method: str | None = None,
    replicate: str | None = None,
    by: Sequence[str] = (),
    **settings: Any,
) -> tuple[Results, Performance]:
    """The arguments are the flags of `simstudy report`."""
    if not len(table):
        raise InputError(f"{table.path}: the table has no rows")
    if ("lower" in settings) != ("upper" in settings):
        raise InputError("give both --lower and --upper, or neither")
    outputs = _read_outputs(table, settings)
    factors = list(dict.fromkeys(table.find(name, "--by") for name in by))
    method_column = _key_column(table, method, "--method", factors)
    replicate_column = _key_column(table, replicate, "--replicate", factors)

    method_codes, methods = np.zeros(len(table), np.intp), [settings["estimate"]]
    if method_column is not None:
        method_codes, labels = read_labels(table, method_column, as_text=True)
        methods = list(map(level_text, labels))
    if "baseline" in settings:
        settings["baseline"] = _baseline(table, settings["baseline"], methods, replicate_column)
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
            f"{table.path}: --by and --method make {starts.size + 1:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Is one of those columns not a factor?"
        )

    reserved = (*SUMMARY_LEAD, *SUMMARY_TAIL)
    names = [table.names[i] + " (factor)" * (table.names[i] in reserved) for i in factors]
    results, numbers = Results(names, [], methods, {}), dict[tuple[int, ...], int]()
    for members in np.split(order, starts):
        *codes, method_code, _ = keys[:, members[0]].tolist()
        if (number := numbers.setdefault(tuple(codes), len(numbers))) == len(results.conditions):
            levels = [labels[code] for (_, labels), code in zip(coded, codes, strict=True)]
            results.conditions.append(dict(zip(names, levels, strict=True)))
        results.cells[number, methods[method_code]] = _rows(members, replicates, outputs)
    return results, Performance(**settings)


def _read_outputs(table: Table, settings: dict[str, Any]) -> dict[str, NDArray[np.float64]]:
    """Also rewrite `settings` with each column's own name, or the number that was given."""
    outputs = {}
    for key in filter(settings.__contains__, Performance.output_keys):
        if key in ("truth", "df") and (number := _as_number(settings[key])) is not None:
            if not math.isfinite(number) or (key == "df" and number <= 0):
                raise InputError(f"--{key} cannot be {settings[key]}")
            settings[key] = number
            continue
        column = table.find(settings[key], f"--{key}")
        values = table.numbers(column)
        impossible = {"se": values < 0, "df": values <= 0, "p": (values < 0) | (values > 1)}
        if key in impossible and impossible[key].any():
            raise table.refuse(column, impossible[key].argmax(), f"is out of range for --{key}")
        # `seconds` means the run time to the rest of the report.
        settings[key] = table.names[column] + " " * (table.names[column] == "seconds")
        outputs[settings[key]] = values
    if (
        "lower" in settings
        and (swapped := outputs[settings["lower"]] > outputs[settings["upper"]]).any()
    ):
        raise table.refuse(table.find(settings["lower"], ""), swapped.argmax(), "is above --upper")
    return outputs


def _as_number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _key_column(table: Table, name: str | None, flag: str, factors: list[int]) -> int | None:
    if name is not None:
        return table.find(name, flag)
    found = [i for usual in _USUAL[flag] for i in table.search(usual) if i not in factors]
    if found:
        table.notes.append(f'Took the column "{table.names[found[0]]}" for {flag}.')
    return found[0] if found else None


def _baseline(table: Table, name: str, methods: list[str], replicate: int | None) -> str:
    loose = [label for label in methods if label.casefold() == name.casefold()]
    if name not in methods and len(loose) != 1:
        raise InputError(
            f'{table.path}: no method "{name}" for --baseline.{suggest(name, methods)}'
        )
    if replicate is None:
        raise InputError("--baseline pairs the methods by replicate, so it needs --replicate")
    return name if name in methods else loose[0]


def _duplicates(
    table: Table, first: Any, second: Any, keys: list[int | None], outputs: list[str]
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
        f"Is a --by or --method missing, for {listing(candidates)}?" if candidates else "Remove one"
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
