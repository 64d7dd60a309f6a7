"""Hold the rows of one cell, that is one method under one condition, as columns."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.design import element

# The cached column that summarises each row's data. No user's output can have this name.
SKETCH = ""
HIDDEN = "\1"  # starts the name of a column that only a later run reads, such as a digest
VALUE = f"{HIDDEN}value"  # the one such column that holds bytes: a step's stored value
GIVEN = "\0"  # an extra estimand of an output that is a text or a set, to mark that a row gave it
REMARK = "Message: "  # starts a message that is not a warning, as from R's `message`

# The timeout of each step behind a method's rows. A step is known by the words that start the
# messages of its failures, which for the method itself are "".
Limits = dict[str, float]


def weight_of(n_rows: int, n_outputs: int) -> int:
    """Roughly how many numbers some rows hold. All limits on memory are in this unit."""
    return n_rows * (n_outputs + 8)  # a row's replicate, status, message and time count as 8


def is_output(column: str) -> bool:
    return column != SKETCH and not column.startswith(HIDDEN)


def is_remark(message: str) -> bool:
    return message.startswith(REMARK)


class Status(IntEnum):
    """Says how the computation of a row ended."""

    ok = 0
    error = 1
    timeout = 2
    crash = 3


class Vector(NamedTuple):
    """Holds one row's output that has several estimands."""

    names: tuple[str, ...]
    values: NDArray[np.float64]


Outputs = dict[str, float | Vector]


@dataclass(frozen=True)
class Rows:
    """Holds some rows of one cell, with an array for each column.

    `message` holds a failed row's error or a good row's first warning or remark.

    A vector output has a column for each element. `vectors` has its estimands in order, or () if
    the rows do not all have the same.
    """

    replicate: NDArray[np.int64]
    status: NDArray[np.int8]
    message: NDArray[np.object_]
    seconds: NDArray[np.float64]
    outputs: dict[str, NDArray[np.float64]]
    vectors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.replicate)

    @property
    def weight(self) -> int:
        """Their `weight_of`, with 8 bytes of a stored value counted as one number."""
        n_bytes = sum(len(value) for value in self.outputs.get(VALUE, ()) if type(value) is bytes)
        return weight_of(len(self), len(self.outputs)) + n_bytes // 8

    def __getitem__(self, which: slice | NDArray[Any]) -> "Rows":
        return Rows(
            self.replicate[which],
            self.status[which],
            self.message[which],
            self.seconds[which],
            {name: values[which] for name, values in self.outputs.items()},
            self.vectors,
        )

    @property
    def ok(self) -> NDArray[np.bool_]:
        return self.status == int(Status.ok)  # NumPy is slow to convert an enum

    def without_hidden(self) -> "Rows":
        shown = [name for name in self.outputs if not name.startswith(HIDDEN)]
        return replace(self, outputs={name: self.outputs[name] for name in shown})

    def only_outputs(self) -> "Rows":
        """Drop the sketch and the hidden columns, which leaves the user's outputs."""
        outputs = {name: values for name, values in self.outputs.items() if is_output(name)}
        return replace(self, outputs=outputs)

    def unfit_for(self, limits: Limits) -> NDArray[np.bool_]:
        """Mark the rows that would have ended otherwise under these timeouts.

        Such a row either took longer than is now allowed, or timed out under a lower limit. The
        `seconds` of a row that timed out are its limit.
        """
        unfit = (self.status <= Status.error) & (self.seconds > limits[""])
        for row in np.flatnonzero(self.status == Status.timeout):
            step = max((start for start in limits if self.message[row].startswith(start)), key=len)
            unfit[row] = self.seconds[row] < limits[step]
        return unfit

    def column(self, name: str) -> NDArray[np.float64]:
        """An output, or `seconds`, with NaN in the rows that lack it or failed."""
        if name == "seconds":
            return np.where(self.ok, self.seconds, np.nan)
        return self.outputs[name] if name in self.outputs else np.full(len(self), np.nan)


Row = tuple[int, Status, str | None, float, Outputs]


def from_tuples(rows: Sequence[Row]) -> Rows:
    """Turn single rows into columns, with NaN where a row lacks an output."""
    replicates, statuses, messages, seconds, outputs = zip(*rows, strict=True) if rows else [()] * 5
    columns, vectors = dict[str, NDArray[np.float64]](), {}
    for name in dict.fromkeys(itertools.chain.from_iterable(outputs)):
        values = [row.get(name, np.nan) for row in outputs]
        if Vector in set(map(type, values)):
            vectors[name], elements = _elements(values)
            columns |= {element(name, estimand): column for estimand, column in elements.items()}
            if GIVEN in elements:
                # Numbers among texts keep a column, so that the run can see them and refuse them.
                numbers = np.array([value if type(value) is float else np.nan for value in values])
                if not np.isnan(numbers).all():
                    columns[name] = numbers
        else:
            columns[name] = np.array(values)
    return Rows(
        np.array(replicates, np.int64),
        np.array(statuses, np.int8),
        np.array(messages, object),
        np.array(seconds, np.float64),
        columns,
        vectors,
    )


def _elements(values: list[Any]) -> tuple[tuple[str, ...], dict[str, NDArray[np.float64]]]:
    """Split a vector output into a column for each estimand, matching them by name.

    A lone number among vectors, such as NaN for a failure, counts as missing.
    """
    rows_with: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, value in enumerate(values):
        if isinstance(value, Vector):
            rows_with[value.names].append(index)
    position = dict(zip(dict.fromkeys(itertools.chain(*rows_with)), itertools.count()))
    matrix = np.full((len(position), len(values)), np.nan)
    for names, rows in rows_with.items():
        block = np.array([values[index].values for index in rows])
        matrix[np.ix_([position[name] for name in names], rows)] = block.T
    common_estimands = next(iter(rows_with)) if len(rows_with) == 1 else ()
    return common_estimands, dict(zip(position, matrix, strict=True))


def merged_vectors(parts: Iterable[Mapping[str, Sequence[str]]]) -> dict[str, tuple[str, ...]]:
    """Combine the parts' estimands for each vector, giving () where they disagree."""
    merged: dict[str, tuple[str, ...]] = {}
    for part in parts:
        for name, estimands in part.items():
            if merged.setdefault(name, tuple(estimands)) != tuple(estimands):
                merged[name] = ()
    return merged


def concatenate(parts: Sequence[Rows]) -> Rows:
    if len(parts) < 2:
        return parts[0] if parts else from_tuples([])
    names = dict.fromkeys(name for part in parts for name in part.outputs)
    return Rows(
        np.concatenate([part.replicate for part in parts]),
        np.concatenate([part.status for part in parts]),
        np.concatenate([part.message for part in parts]),
        np.concatenate([part.seconds for part in parts]),
        {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        merged_vectors(part.vectors for part in parts),
    )
