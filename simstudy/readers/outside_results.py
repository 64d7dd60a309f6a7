"""Convert results that another tool made to the form that the report takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.design import ESTIMAND, SUMMARY_LEAD, SUMMARY_TAIL, Design, level_text
from simstudy.core.errors import InputError, option, suggest
from simstudy.core.rows import Rows
from simstudy.readers.groups import combined
from simstudy.readers.labels import Label, read_labels
from simstudy.readers.number_columns import read_outputs
from simstudy.readers.numbers import as_number
from simstudy.readers.repeats import refuse_repeated_draws, replicate_numbers
from simstudy.readers.scenarios import refuse_hidden
from simstudy.readers.selection import Stacked
from simstudy.readers.table import InputTable, tidy
from simstudy.stats.estimate import Floats
from simstudy.store.simulation import Simulation

MAX_CELLS = 20_000
_USUAL = {"method": ("method",), "replicate": ("replicate", "rep")}
_TRUTH = "the true value"

_Coded = tuple[NDArray[np.intp], list[Label]]  # each row's index among the labels, and the labels


class Columns(NamedTuple):
    """Holds what the user said each column means.

    `outputs` is indexed by the keys of a `performance` entry.
    """

    outputs: Mapping[str, Sequence[float | str]]
    truths: Mapping[str, float | str]  # by estimand
    method: list[str]
    by: list[str]
    estimand: str | None
    replicate: str | None
    ignore: list[str]
    baseline: str | None
    common: bool
    null_at: Mapping[str, Any]


def simulation_of(table: InputTable, given: Columns) -> tuple[Simulation, dict[str, Any]]:
    """Convert a table to a `Simulation`, and the keys of a `performance` entry for it.

    The keys name columns and levels as the table spells them.
    """
    if not len(table):
        raise InputError(f"{table.path}: the table has no rows")
    # `wide` names each column of estimates, of which a wide table has one for each method. Those
    # are stacked into one long column, so the other columns are tiled to match.
    wide, outputs, named, used = read_outputs(table, given.outputs)
    factors = _factors(table, given)
    method_columns = [table.find(name, "method") for name in given.method]
    if not method_columns:
        method_columns = _key_column(table, None, "method", list(factors))
    replicate_column = _key_column(table, given.replicate, "replicate", list(factors))
    coded = [read_labels(table, column) for column in factors]
    method_codes, methods = _methods(table, method_columns, wide)
    levels = [codes for codes, _ in coded]
    cell_of = combined([*levels, method_codes[: len(table)]])
    used += [*factors, *method_columns, *replicate_column]
    label_columns = [*factors, *method_columns]
    replicates = replicate_numbers(table, cell_of, replicate_column, used, label_columns)
    if (n_cells := len(wide) * (int(cell_of.max()) + 1)) > MAX_CELLS:
        raise InputError(
            f"{table.path}: the factors and methods make {n_cells:,} cells, and the limit "
            f"is {MAX_CELLS:,}. Is one of those columns not a factor?"
        )
    ignored = [table.find(name, "ignore") for name in given.ignore]
    if isinstance(table, Stacked):  # the column of the files' names, if it was added
        used += [at for at, name in enumerate(table.names) if not table.parts[0].search(name)]
    results = [outputs[str(named[key])] for key in ("estimate", "p") if key in named]
    refuse_hidden(table, cell_of, used, ignored, np.reshape(results, (-1, len(table))))

    entry: dict[str, Any] = dict(named)
    if given.truths:
        entry["truth"] = _TRUTH
        outputs[_TRUTH] = np.tile(_truths(table, given, coded), len(wide))
    if given.null_at:
        entry["null_at"] = _null_at(table, given.null_at, factors, coded)
    if given.baseline is not None:
        entry["baseline"] = _baseline(table, given.baseline, methods, bool(replicate_column))
    if given.common:
        if not replicate_column:
            raise InputError(
                f"{option('common')} pairs the methods, so it needs {option('replicate')}"
            )
        entry["common"] = True

    replicates = np.tile(replicates, len(wide))
    keys = np.array([*(np.tile(codes, len(wide)) for codes in levels), method_codes])
    names, draws = list(factors.values()), outputs[entry.get("estimate") or entry["p"]]
    design, cells = Design(names, [], methods), {}
    numbers: dict[tuple[int, ...], int] = {}  # of the conditions, by their levels' codes
    for members in _rows_by_cell(keys, replicates):
        *codes, method_code = keys[:, members[0]].tolist()
        number = numbers.setdefault(tuple(codes), len(numbers))
        if number == len(design.conditions):
            condition = [labels[code] for (_, labels), code in zip(coded, codes, strict=True)]
            design.conditions.append(dict(zip(names, condition, strict=True)))
        refuse_repeated_draws(table, members % len(table), draws[members])
        cells[number, methods[method_code]] = _rows(members, replicates, outputs)
    return Simulation.of(design, cells), entry


def _rows_by_cell(keys: NDArray[np.intp], replicates: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """List each cell's rows, in order of replicate. `keys` codes each factor, then the method."""
    order = np.lexsort([replicates, *keys[::-1]])
    starts = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    return np.split(order, starts)


def _factors(table: InputTable, given: Columns) -> dict[int, str]:
    """Map each factor's column to its name, with the estimand last."""
    last = {table.find(given.estimand, "estimand"): ESTIMAND} if given.estimand else {}
    reserved = (*SUMMARY_LEAD, *SUMMARY_TAIL, *last.values())
    names = {}
    for column in (table.find(name, "by") for name in given.by):
        if column not in last:
            title = table.titles[column]
            names[column] = f"{title} (factor)" if table.names[column] in reserved else title
    return names | last


def _methods(
    table: InputTable, columns: list[int], wide: list[str]
) -> tuple[NDArray[np.intp], list[str]]:
    """Return each row's method as an index, and the methods' names.

    There is a method for each combination of labels that occurs and each column of a wide table.
    """
    parts: list[_Coded] = []
    for column in dict.fromkeys(columns):
        parts.append(read_labels(table, column, as_text=True, within=[codes for codes, _ in parts]))
    parts = [(np.tile(codes, len(wide)), labels) for codes, labels in parts]
    if len(wide) > 1 or not parts:
        parts.append((np.repeat(np.arange(len(wide)), len(table)), list(wide)))
    methods = combined([codes for codes, _ in parts])
    names = [
        ", ".join(filter(None, (str(labels[codes[row]]) for codes, labels in parts)))
        for row in np.unique(methods, return_index=True)[1]
    ]
    if len(set(names)) < len(names):
        raise InputError(
            f"{table.path}: the columns of {option('method')} give two methods one name"
        )
    return methods, names


def _truths(table: InputTable, given: Columns, coded: list[_Coded]) -> Floats:
    if not given.estimand:
        raise InputError(f"true values by name need {option('estimand')}, the column of the names")
    codes, labels = coded[-1]
    estimands = list(map(level_text, labels))
    truths = {tidy(str(name)): as_number(str(value)) for name, value in given.truths.items()}
    for name, value in truths.items():
        if name not in estimands:
            raise InputError(
                f'{table.path}: there is no estimand "{name}".{suggest(name, estimands)}'
            )
        if value is None or not np.isfinite(value):
            raise InputError(f'the {option("truth")} of "{name}" must be a number')
    if lacking := [name for name in estimands if name not in truths]:
        cure = f"Give one, or choose estimands with {option('where')}"
        raise InputError(f'{table.path}: "{lacking[0]}" has no {option("truth")}. {cure}')
    return np.array([truths[name] for name in estimands])[codes]


def _null_at(
    table: InputTable, given: Mapping[str, Any], factors: dict[int, str], coded: list[_Coded]
) -> dict[str, Label]:
    """Find the levels at which the null hypothesis holds, as the table spells them."""
    levels = {column: labels for column, (_, labels) in zip(factors, coded, strict=True)}
    found = {}
    for name, level in given.items():
        if (column := table.find(name, "null_at")) not in factors:
            raise InputError(
                f'{option("null_at")} names "{name}", so {option("by")} must name it too'
            )
        text, number = tidy(level_text(level)).casefold(), as_number(level_text(level))
        same = [
            label
            for label in levels[column]
            if label == number or level_text(label).casefold() == text
        ]
        if len(same) != 1:
            raise InputError(
                f'{table.path}: "{name}" has no level '
                f'"{level}".{suggest(level, map(level_text, levels[column]))}'
            )
        found[factors[column]] = same[0]
    return found


def _key_column(table: InputTable, name: str | None, keyword: str, factors: list[int]) -> list[int]:
    """List the column that was named, or else the first with the usual name, if there is one."""
    if name is not None:
        return [table.find(name, keyword)]
    found = [i for usual in _USUAL[keyword] for i in table.search(usual) if i not in factors]
    if found:
        table.notes.append(f'Took the column "{table.names[found[0]]}" for {option(keyword)}.')
    return found[:1]


def _baseline(table: InputTable, name: str, methods: list[str], is_paired: bool) -> str:
    name = tidy(name)
    loose = [label for label in methods if label.casefold() == name.casefold()]
    if name not in methods and len(loose) != 1:
        raise InputError(
            f'{table.path}: there is no method "{name}" to be the baseline.{suggest(name, methods)}'
        )
    if not is_paired:
        raise InputError(f"a baseline is paired by replicate, so it needs {option('replicate')}")
    return name if name in methods else loose[0]


def _rows(members: Any, replicates: Any, outputs: dict[str, Floats]) -> Rows:
    size = len(members)
    columns = {name: values[members] for name, values in outputs.items()}
    status = np.zeros(size, np.int8)  # a table records no failure, message or time
    messages, seconds = np.full(size, None, object), np.full(size, np.nan)
    return Rows(replicates[members] + 1, status, messages, seconds, columns)
