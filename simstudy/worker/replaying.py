"""Compute one row, and hold on to its data, its result and any exception."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from simstudy.core.errors import BadReturn
from simstudy.core.messages import Outcome, Phase, Task
from simstudy.core.rows import Row
from simstudy.languages.foreign import native
from simstudy.worker import values
from simstudy.worker.caller import Caller
from simstudy.worker.replicates import TaskRunner


class Replaying(TaskRunner):
    """Runs a task for one row, and keeps what the user needs in order to debug it.

    `on_data` sees the replicate's data before the method does, and `on_error` each exception.
    """

    def __init__(
        self,
        task: Task,
        call: Caller,
        on_data: Callable[[Any], None] = lambda data: None,
        on_error: Callable[[BaseException], None] = lambda error: None,
    ) -> None:
        super().__init__(task, call, None)
        self._replicate = task.first + int(task.wanted[0].argmax())
        self._on_data, self._on_error = on_data, on_error
        self._seen_values: dict[str, Any] = {"data": None, "result": None}

    def outcome_to_send(self) -> Outcome:
        """Compute the row, and send back its data, result and any exception as pickles.

        A value that cannot be pickled is replaced by a line that says why.
        """
        from tblib import pickling_support

        from simstudy.languages.python.objects import for_the_caller

        outcome = self.outcome()
        outcome.value = {}
        for name, value in self._seen_values.items():
            try:
                if isinstance(value, BaseException):
                    pickling_support.install(value)  # so that it takes its traceback along
                outcome.value[name] = for_the_caller(native(value), self._call.importer.classes)
            except Exception as error:
                outcome.value[name] = values.error_line(error)
        return outcome

    def _data(self, replicate: int) -> tuple[Any, str | None]:
        data, warning = super()._data(replicate)
        if replicate == self._replicate:
            self._seen_values["data"] = data
            self._on_data(data)
        return data, warning

    def _batch(self, method: int, first: int, data: Any, size: int) -> Any:
        block = super()._batch(method, first, data, size)
        with suppress(Exception):  # the runner says what is wrong with it
            self._seen_values["result"] = values.unstacked(block, self._replicate - first)
        return block

    def _scored(self, method: int, replicate: int, data: Any, result: Any, seconds: float) -> Row:
        self._seen_values["result"] = result
        return super()._scored(method, replicate, data, result, seconds)

    def _see(self, error: BaseException, phase: Phase, replicate: int, method: int) -> None:
        if not isinstance(error, BadReturn):
            self._seen_values["error"] = error.with_traceback(values.from_users_code(error))
        self._on_error(error)
        super()._see(error, phase, replicate, method)
