"""The rows of one cell, that is one method under one condition, held as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Among a cache's outputs, and a name that no user's has: a number that sums up the row's data.
SKETCH = ""


class Status(IntEnum):
    ok = 0
    error = 1
    timeout = 2
    crash = 3


@dataclass(frozen=True)
class Rows:
    """`message` holds a failed row's error or a good row's first warning, else None."""

    replicate: NDArray[np.int64]
    status: NDArray[np.int8]
    message: NDArray[np.object_]
    seconds: NDArray[np.float64]
    outputs: dict[str, NDArray[np.float64]]

    def __len__(self) -> int:
        return len(self.replicate)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Rows":
        return Rows(
            self.replicate[which],
            self.status[which],
            self.message[which],
            self.seconds[which],
            {name: values[which] for name, values in self.outputs.items()},
        )

    @property
    def ok(self) -> NDArray[np.bool_]:
        return self.status == Status.ok

    def without_sketch(self) -> "Rows":
        return replace(self, outputs={k: v for k, v in self.outputs.items() if k != SKETCH})

    def timed_out_below(self, limit: float | None) -> NDArray[np.bool_]:
        """Timeouts that a higher limit may cure. A timed-out row's `seconds` is its limit."""
        return (self.status == Status.timeout) & (self.seconds < (limit or np.inf))

    def column(self, name: str) -> NDArray[np.float64]:
        """An output, or `seconds`, with NaN in the rows that lack it or failed."""
        if name == "seconds":
            return np.where(self.ok, self.seconds, np.nan)
        return self.outputs[name] if name in self.outputs else np.full(len(self), np.nan)


Row = tuple[int, Status, str | None, float, dict[str, float]]


def from_tuples(rows: Sequence[Row]) -> Rows:
    replicates, statuses, messages, seconds, outputs = zip(*rows, strict=True) if rows else [()] * 5
    names = dict.fromkeys(name for row in outputs for name in row)
    return Rows(
        np.array(replicates, np.int64),
        np.array(statuses, np.int8),
        np.array(messages, object),
        np.array(seconds, np.float64),
        {name: np.array([row.get(name, np.nan) for row in outputs]) for name in names},
    )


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
    )
