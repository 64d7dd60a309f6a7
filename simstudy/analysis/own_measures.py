"""This module handles users' own measures, which `run` stores so that reports run no user code."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.view import View
from simstudy.config.arithmetic import arithmetic_in
from simstudy.config.entries import OwnMeasure
from simstudy.core.design import describe
from simstudy.core.errors import InputError
from simstudy.stats.estimate import estimate
from simstudy.stats.joint import Bootstrapped, JointError
from simstudy.store.files import digest

StoredMeasures = Mapping[str, Mapping[str, Any]]  # by `measure_key` and `cell_name`


def measure_key(entry: Estimator, measure: OwnMeasure, view: View) -> str:
    """Make the key of a stored measure, from all that decides which rows and columns it gets."""
    keys = {key: getattr(entry, key) for key in (*entry.read_keys, "drop_warned")}
    together = sorted(view.outputs) if entry.common else None
    return digest(json.dumps([measure.use, keys, together, bool(entry.average_over)]).encode())


def cell_name(view: View, number: int, label: str) -> str:
    return describe(view.conditions[number] | {"method": label})


def cell_columns(
    entry: Estimator, view: View, methods: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each cell's name, and the columns of the DataFrame that a user's measure gets."""
    for number, label in view.cells:
        if label in methods:
            rows = view.cells.with_all_outputs((number, label))
            fixed = {"method": label, "replicate": rows.replicate, "seconds": rows.seconds}
            # A truth that the entry writes out, or takes from a named level, comes as `truth`.
            # `entry.column` starts the name of a written-out value's column with "\0".
            keys = {entry.column(key): key for key in entry.factor_keys}
            outputs = {}
            for name, values in rows.outputs.items():
                is_from_entry = name in view.factors or name.startswith("\0")
                outputs[keys.get(name, name) if is_from_entry else name] = np.array(values)
            if (truth := entry.outputs.get("truth", "")) in outputs and arithmetic_in(truth):
                outputs.setdefault("truth", outputs[truth])
            yield cell_name(view, number, label), view.conditions[number] | fixed | outputs


def own_values(
    entry: Estimator, view: View, methods: list[str], stored: StoredMeasures
) -> Iterator[Measured]:
    """Read the stored estimates of an entry's own measures, or raise if one is missing."""
    for measure in entry.own_measures:
        cells = stored.get(measure_key(entry, measure, view), {})
        for number, label in (key for key in view.cells if key[1] in methods):
            if (name := cell_name(view, number, label)) not in cells:
                raise _not_computed(measure)
            found = Bootstrapped(*cells[name])
            result = estimate(found.value, found.mcse, found.replicates)
            error = partial(_error, measure, view.series_of(number), found)
            yield Measured(
                measure.name, number, view.conditions[number], label, result, error=error
            )


def _error(measure: OwnMeasure, series: int, found: Bootstrapped) -> JointError:
    if not found.draws:
        raise _not_computed(measure)
    return JointError.of_resamples(series, np.array(found.draws, float), found.mcse)


def _not_computed(measure: OwnMeasure) -> InputError:
    return InputError(
        f'the measure "{measure.name}" has not been computed for these rows and this '
        "entry. `simstudy run` does that, and recomputes no row"
    )
