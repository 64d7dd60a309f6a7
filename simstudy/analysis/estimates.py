"""What each report entry asks for, computed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from simstudy.analysis.estimands import Mismatch
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.view import view_of
from simstudy.errors import InputError
from simstudy.store.simulation import Simulation

EntryT = TypeVar("EntryT", bound=Estimator, covariant=True)
_Given = TypeVar("_Given", bound=Estimator)


@dataclass(frozen=True)
class Estimates(Generic[EntryT]):
    entry: EntryT
    simulation: Simulation  # the entry's view of the rows
    methods: list[str]
    values: dict[str, list[Measured]]  # by measure

    def __iter__(self) -> Iterator[Measured]:
        return (measured for values in self.values.values() for measured in values)


def estimates_of(entry: _Given, simulation: Simulation) -> Estimates[_Given]:
    try:
        simulation = view_of(entry, simulation)
    except Mismatch as mismatch:
        raise InputError(f'the entry "{entry.name}": {mismatch}') from None
    methods = entry.methods_in(simulation)
    values: dict[str, list[Measured]] = {measure: [] for measure in entry.offered}
    with np.errstate(all="ignore"):
        for measured in entry.measure(simulation, methods):
            values[measured.measure].append(measured)
    return Estimates(entry, simulation, methods, values)
