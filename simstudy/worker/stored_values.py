"""Turn the values of a step with `store: true` into rows of the log, and back."""

import pickle
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.rows import VALUE, Row, Rows, Status, from_tuples
from simstudy.core.tasks import Failure
from simstudy.worker.attempts import Done
from simstudy.worker.sketch import sketch

WRITES_A_FILE = "it or a step before it writes a file, or starts a program that may write one"
_SUMMARY = "its value"  # the output by which the audit compares values


class StoredValues:
    """Holds one call's values: those that the log has, and those that it is yet to be sent."""

    def __init__(self, logged: Rows) -> None:
        self._logged: dict[int, tuple[Rows, int]] = {}
        self._new: list[tuple[Row, bytes | None]] = []
        self.trouble = ""  # why a value could not be stored
        for place, replicate in enumerate(logged.replicate.tolist()):
            self.admit(replicate, logged, place)

    def __contains__(self, replicate: int) -> bool:
        return replicate in self._logged

    def admit(self, replicate: int, rows: Rows, place: int) -> None:
        self._logged[replicate] = rows, place

    def loaded(self, replicate: int) -> Done | None:
        """Return a value or its failure, or None if the log has none that can be read."""
        if replicate not in self._logged:
            return None
        rows, place = self._logged[replicate]
        status, message = Status(rows.status[place]), rows.message[place]
        seconds = float(rows.seconds[place])
        if status != Status.ok:
            return Done(Failure(status, message, seconds), None, seconds)
        try:
            return Done(pickle.loads(rows.outputs[VALUE][place]), message, seconds)
        except Exception:  # as when its class has moved to another file
            return None

    def add(self, replicate: int, done: Done) -> None:
        """Pickle a new value at once, before a later step can change it."""
        value, warning, seconds = done
        if type(value) is Failure:
            self._new.append(((replicate, value.status, value.message, value.seconds, {}), None))
        elif content := self._pickled(value):
            row: Row = replicate, Status.ok, warning, seconds, {_SUMMARY: sketch(value)}
            self._new.append((row, content))

    def _pickled(self, value: Any) -> bytes | None:
        if type(value) is np.ndarray and not value.dtype.hasobject:  # the usual case, made quick
            return pickle.dumps(value, protocol=5)
        from simstudy.languages.python.objects import dumps  # most studies do without it

        try:
            return dumps(value, lambda _: True)
        except Exception as error:
            self.trouble = f"its value cannot be pickled ({error})"
            return None

    def taken(self) -> Rows:
        """Return the new values as rows, and forget them."""
        new, self._new = self._new, []
        rows = from_tuples([row for row, _ in new])
        contents = np.array([content for _, content in new], object)
        return replace(rows, outputs=rows.outputs | {VALUE: contents})
