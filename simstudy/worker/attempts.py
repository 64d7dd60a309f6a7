"""Turn whatever a call does into a value, into a failure that becomes a row, or into a stop."""

from collections.abc import Callable
from typing import Any, NamedTuple

from simstudy.core.rows import Outputs, Status, is_remark
from simstudy.core.tasks import Call, Failure, Outcome, Spot, Stop, Task
from simstudy.languages.foreign import WholeModel
from simstudy.worker import exceptions, slips
from simstudy.worker.caller import Caller
from simstudy.worker.copies import copied
from simstudy.worker.outputs import TooMany, outputs
from simstudy.worker.processor import processor


class Done(NamedTuple):
    """Holds what became of a call in one replicate."""

    value: Any  # or a `Failure`
    warning: str | None = None  # the first on the way to it
    seconds: float = 0.0  # of the method, once that has been called

    @property
    def has_failed(self) -> bool:
        return type(self.value) is Failure


class Stopped(Exception):
    """Carries the `Stop` for a failure that must end the run instead of becoming a row."""

    def __init__(self, message: str, replicate: int | None = None) -> None:
        self.stop = Stop(message, replicate)


def first_warning(earlier: str | None, later: str | None) -> str | None:
    """Choose a row's message: its first warning, or else its first remark."""
    if not earlier or (later and is_remark(earlier) and not is_remark(later)):
        return later
    return earlier


class Attempts:
    """Makes a task's calls, and judges those that fail."""

    def __init__(self, task: Task, caller: Caller) -> None:
        self._task, self.caller = task, caller
        self._met_os_error = False
        self.call: Callable[..., Any] = caller.__call__  # which a replay wraps
        caller.start(task.calls)

    def lost(self, call: Call, replicate: int, is_block: bool = False) -> Failure | None:
        """Return the failure of a call that is known to crash or hang, and so is not made."""
        return self._task.lost.get(Spot(call, replicate, is_block))

    def single(
        self, call: Call, replicate: int, given: dict[str, Any], warning: str | None, seconds: float
    ) -> Done:
        """Make a call for one replicate. `warning` and `seconds` are those of its inputs."""
        caller, kind, failure = self.caller, call.kind, None
        try:
            value = self.call(call, replicate, given)
            if kind == "data" or kind == "stage":
                value = copied(value)  # which detaches a buffer that the function reuses
        except BaseException as error:
            failure = error
        seconds = caller.seconds if kind == "method" else seconds
        if failure is not None:
            value = self.failed(Spot(call, replicate, is_block=False), failure, seconds)
        if caller.seconds > call.timeout:
            spot = Spot(call, replicate, is_block=False)
            if caller.seconds > self._task.timeout_at(spot):  # a replay allows more
                value = self.timed_out(call, replicate)
        warning = first_warning(warning, caller.warning) if warning else caller.warning
        return Done(value, warning, seconds)

    def as_outputs(
        self, call: Call, replicate: int, value: Any, seconds: float
    ) -> Outputs | Failure:
        try:
            return outputs(value)
        except BaseException as error:
            return self.failed(Spot(call, replicate, is_block=False), error, seconds)

    def timed_out(self, call: Call, replicate: int) -> Failure:
        failure = Failure.by_timeout(call)
        if call.kind == "data":
            raise Stopped(f"{call.name} {failure.message}", replicate)
        return failure

    def failed(self, spot: Spot, error: BaseException, seconds: float) -> Failure:
        """Describe an error, or raise `Stopped` if it says nothing of how the method performs."""
        call, replicate, _ = spot
        if isinstance(error, Stopped):
            raise error
        if isinstance(error, TooMany):
            method = next(step for step in call.chain if step.kind == "method")
            raise Stopped(f"{method.name} {error}")
        if isinstance(error, WholeModel):
            raise Stopped(f"{call.name}, {call.target}, {error}")
        if isinstance(error, slips.Breakpoint):
            raise Stopped(f"in {call.name}, {exceptions.error_line(error)}", replicate)
        line = exceptions.error_line(error)
        if slip := slips.missing_return(call, self.caller.functions):
            # None may be meant, as for "no weights", so only an error about it stops the run.
            if "NoneType" in line:
                raise Stopped(f"{slip} in {call.name}. End it with a `return` of its value")
            line += f"; {slip}"
        if any(isinstance(cause, OSError) for cause in exceptions.causes_of(error)):
            self._met_os_error = True
        if exceptions.is_the_machines(error):
            raise Stopped(f"the machine failed, and not the study: {line}", replicate)
        if exceptions.may_be_the_processes(error) and not self._task.is_alone_at(spot):
            self.caller.leave(spot)
        if call.kind == "data":
            raise Stopped(f"{call.name} failed:\n{exceptions.error_report(error)}", replicate)
        return Failure(Status.error, call.blame + line, seconds)

    def outcome(self, **fields: Any) -> Outcome:
        timings = self.caller.taken_timings()
        return Outcome(
            timings=timings, processor=processor(), met_os_error=self._met_os_error, **fields
        )
