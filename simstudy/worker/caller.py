"""Call the user's functions: each on its own stream, and with nothing left over for the next."""

import contextvars
import os
import warnings
from collections.abc import Callable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from time import perf_counter, sleep
from typing import Any, NoReturn

from simstudy.core import streams
from simstudy.core.messages import (
    CALL,
    IS_BLOCK,
    LONGEST_POLL,
    REPLICATE,
    STARTED,
    SUSPENDED,
    SUSPENDED_CALL,
    Target,
)
from simstudy.core.rows import is_remark
from simstudy.core.tasks import RESULT_INPUT, Call, Spot, Timing, add_timings
from simstudy.languages.foreign import Foreign, Shared, native
from simstudy.languages.python.loader import Importer
from simstudy.languages.python.settings import Filters, use_filters
from simstudy.worker import exceptions
from simstudy.worker.copies import copied, own_copy
from simstudy.worker.effects import Effects
from simstudy.worker.shared_values import value_in


@dataclass(slots=True)
class _Prepared:
    """Holds what the caller knows of one call of a task, which it makes for many replicates."""

    function: Any
    position: float  # in the task, from 1
    is_foreign: bool
    version: int = -1  # of the settings, which follow
    filters: Filters = field(default_factory=list)
    context: contextvars.Context = field(default_factory=contextvars.Context)
    calls: int = 0
    seconds: float = 0.0


class Caller:
    """Calls the user's functions with their seeds and arguments, and times each call.

    After a call, `seconds` and `warning` are its own. During one, `current` is the call. `slot` is
    memory that tells the supervisor which call is under way.
    """

    def __init__(
        self,
        functions: Mapping[Target, Callable[..., Any]],
        importer: Importer,
        slot: MutableSequence[float],
    ) -> None:
        self.functions, self.importer, self._slot = functions, importer, slot
        self._generators, self._settings = importer.generators, importer.settings
        self.current: Call | None = None
        self.seconds, self.effects = 0.0, Effects()
        self.warning: str | None = None
        self.last_block: dict[str, Any] = {}  # the batched data that were drawn last, under a key
        self._prepared: dict[Call, _Prepared] = {}
        self._last_filters: Filters = []
        self._settings_of = lru_cache(1000)(self._find_settings)

    def start(self, calls: Sequence[Call]) -> None:
        """Get ready for the calls of a task, or the one call of an errand."""
        self._prepared = {
            call: _Prepared(self.functions[call.target], float(position), self.is_foreign(call))
            for position, call in enumerate(calls, 1)
        }

    def taken_timings(self) -> dict[str, Timing]:
        """Return the timings since this was last asked."""
        timings: dict[str, Timing] = {}
        for call, prepared in self._prepared.items():
            if prepared.calls:
                add_timings(timings, {call.name: Timing(prepared.calls, prepared.seconds)})
                prepared.calls, prepared.seconds = 0, 0.0
        return timings

    def collect_warnings(self) -> None:
        """Keep the first warning in `warning`, or else the first remark, and print none."""

        def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
            said = exceptions.one_line(f"{category.__name__}: {message}")
            if not self.warning or (is_remark(self.warning) and not is_remark(said)):
                self.warning = said

        self._last_filters = [("always", None, Warning, None, 0)]  # so that users' own filters win
        warnings.showwarning = keep

    def __call__(
        self,
        call: Call,
        replicate: int,
        given: Mapping[str, Any],
        is_block: bool = False,
        through: Callable[..., Any] | None = None,
    ) -> Any:
        """Call a step on its replicate's random stream, directly or `through` a debugger.

        `given` holds the inputs and, for a batch, its `replicate` numbers. Each is passed only if
        the function takes it.
        """
        prepared, bits = self._prepared[call], streams.entropy(call.stream, replicate)
        function, self.warning, self.seconds = prepared.function, None, 0.0
        if prepared.is_foreign:
            arguments = self._for_foreign(call, bits, replicate, given)
            function.seconds = None
        else:
            arguments = self._for_python(call, bits, replicate, given)
            streams.seed_globals(bits)
            self._generators.seed(bits, function)
        if prepared.version != self._settings.version:
            found = self._settings_of(call.relies_on or (call.target,), self._settings.version)
            prepared.version, prepared.filters, prepared.context = found
        filters = prepared.filters
        if warnings.filters != filters:
            use_filters(filters)
        slot, self.current = self._slot, call
        slot[REPLICATE], slot[IS_BLOCK] = replicate, is_block
        slot[STARTED] = started = perf_counter()
        slot[CALL] = prepared.position
        try:
            if through:
                return prepared.context.copy().run(through, function, **arguments)
            return prepared.context.copy().run(function, **arguments)
        finally:
            slot[CALL], self.current = 0, None
            seconds = perf_counter() - started
            if prepared.is_foreign and function.seconds is not None:
                seconds = function.seconds  # since it may have started before it was called
            if seconds > call.timeout:
                sleep(1.5 * LONGEST_POLL)  # in which the supervisor can tell of a suspension
                if slot[SUSPENDED_CALL] == started:
                    seconds = max(seconds - slot[SUSPENDED], 0)
            self.seconds = seconds
            prepared.seconds += seconds
            prepared.calls += len(given["replicate"]) if is_block else 1
            if warnings.filters != filters:
                use_filters(filters)

    def is_foreign(self, call: Call) -> bool:
        return isinstance(self.functions[call.target], Foreign)

    def send_ahead(self, call: Call, given: Mapping[int, dict[str, Any]]) -> None:
        """Tell a step in another language of its next calls. `given` is by replicate."""
        if len(given) > 1 and isinstance(function := self.functions[call.target], Foreign):
            calls = [
                self._for_foreign(call, streams.entropy(call.stream, replicate), replicate, inputs)
                for replicate, inputs in given.items()
            ]
            function.send_ahead(calls)

    def _for_python(
        self, call: Call, bits: bytes, replicate: int, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        arguments = call.arguments.copy() if call.has_only_scalars else copied(call.arguments)
        for name in call.supplied:
            if name in given:
                is_shared = name in call.inputs and name != RESULT_INPUT
                value = given[name]
                arguments[name] = (
                    own_copy(value) if is_shared or name == "replicate" else native(value)
                )
            elif name == "rng" and call.batch and call.inputs:
                seeds = (
                    streams.entropy(call.stream, member) for member in given["replicate"].tolist()
                )
                arguments[name] = list(map(streams.generator, seeds))
            elif name == "rng":
                arguments[name] = streams.generator(bits)
            elif name in call.setups:
                arguments[name] = native(self._setup_value(call.setups[name]))
            else:  # "replicate", or the size of a batch as "replicates"
                arguments[name] = replicate if name == "replicate" else call.batch
        return arguments

    def _for_foreign(
        self, call: Call, bits: bytes, replicate: int, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        known = {"replicate": replicate, "replicates": call.batch, **given}
        taken = {name: known[name] for name in call.supplied if name not in call.setups}
        setups = {
            name: Shared(path, partial(self._setup_value, path))
            for name, path in call.setups.items()
        }
        return {"bits": bits, "arguments": call.arguments, "given": taken, "setups": setups}

    def _setup_value(self, path: str) -> Any:
        return value_in(path, self.importer.job.mirror)

    def _find_settings(
        self, targets: tuple[Target, ...], version: int
    ) -> tuple[int, Filters, contextvars.Context]:
        files_of = self.importer.job.files_of
        filters, context = self._settings.of(
            {file for target in targets for file in files_of[target]}
        )
        return version, filters + self._last_filters, context

    def leave(self, spot: Spot) -> NoReturn:
        """End the process as a crash would, so that the call is tried alone in a new one."""
        self._slot[REPLICATE], self._slot[IS_BLOCK] = spot.replicate, spot.is_block
        self._slot[CALL] = self._prepared[spot.call].position
        os._exit(1)
