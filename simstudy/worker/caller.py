"""Call the user's functions: each on its own stream, and with nothing left over for the next."""

import contextvars
import math
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableSequence
from functools import partial
from time import perf_counter, sleep
from typing import Any, NoReturn

from simstudy.core import streams
from simstudy.core.errors import InputError, option
from simstudy.core.messages import (
    LONGEST_POLL,
    METHOD,
    PHASE,
    REPLICATE,
    STARTED,
    SUSPENDED,
    SUSPENDED_CALL,
    Call,
    Phase,
    Target,
)
from simstudy.core.rows import is_remark
from simstudy.languages.foreign import Foreign, native
from simstudy.languages.python.generators import state_of
from simstudy.languages.python.loader import Importer
from simstudy.languages.python.settings import Filters, use_filters
from simstudy.worker import values
from simstudy.worker.copies import copied, own_copy

_IDLE = float(Phase.idle)


class Caller:
    """Calls the user's functions with their seeds and arguments, and times each call.

    After a call, `seconds` is the time that it took. During one, `current` is the call. `slot` is
    memory that tells the supervisor which call is under way.
    """

    def __init__(
        self,
        functions: Mapping[Target, Callable[..., Any]],
        importer: Importer,
        slot: MutableSequence[float],
    ) -> None:
        self._functions, self.importer, self._slot = functions, importer, slot
        self._generators, self._settings = importer.generators, importer.settings
        self.setup: Callable[[], Any] = lambda: None  # gives the task's set-up value
        self.current: Call | None = None
        self.seconds, self._limit = 0.0, importer.job.timeout or math.inf
        self.seconds_by_phase: dict[Phase, float] = defaultdict(float)
        self.warning: str | None = None
        self.last_block: tuple[Any, Any] = None, None  # a key, and its block of batched data
        self._routes: dict[str, Callable[..., Any]] = {}
        self._last_filters: Filters = []
        self._settings_of: dict[tuple[str, int], tuple[Filters, contextvars.Context]] = {}

    def collect_warnings(self) -> None:
        """Keep the first warning in `warning`, or else the first remark, and print none."""

        def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
            said = values.one_line(f"{category.__name__}: {message}")
            if not self.warning or (is_remark(self.warning) and not is_remark(said)):
                self.warning = said

        self._last_filters = [("always", None, Warning, None, 0)]  # so that users' own filters win
        warnings.showwarning = keep

    def __call__(
        self, call: Call, phase: Phase, replicate: int, method: int = 0, /, **given: Any
    ) -> Any:
        """Call a step for one replicate, on that replicate's random stream.

        `given` holds `data`, `result` and a batch's `rng` and `replicate`. Each is passed only if
        the function takes it.
        """
        bits, function = streams.entropy(call.stream, replicate), self._functions[call.target]
        arguments: dict[str, Any]
        if isinstance(function, Foreign):
            arguments = self._for_foreign(call, bits, replicate, given)
            function.seconds = None
        else:
            arguments = call.arguments.copy() if call.has_only_scalars else copied(call.arguments)
            for name in call.supplied:
                if name == "data":
                    arguments[name] = own_copy(given[name])
                elif name in given:
                    arguments[name] = native(given[name])
                elif name == "rng":
                    arguments[name] = streams.generator(bits)
                elif name == "replicate":
                    arguments[name] = replicate
                elif name == "replicates":
                    arguments[name] = call.batch
                else:
                    arguments[name] = native(self.setup())
            streams.seed_globals(bits)
            self._generators.seed(bits, function)

        function = self._routes.get(call.name, function) if self._routes else function
        filters, context = self._settings_for(call)
        if warnings.filters != filters:
            use_filters(filters)
        slot, self.current = self._slot, call
        slot[REPLICATE], slot[METHOD] = replicate, method
        slot[STARTED] = started = perf_counter()
        slot[PHASE] = phase
        try:
            return context.copy().run(function, **arguments)
        finally:
            slot[PHASE], self.current = _IDLE, None
            seconds = perf_counter() - started
            if isinstance(function, Foreign) and function.seconds is not None:
                seconds = function.seconds  # since it may have started before it was called
            if seconds > self._limit and phase != Phase.data:
                sleep(1.5 * LONGEST_POLL)  # in which the supervisor can tell of a suspension
                if slot[SUSPENDED_CALL] == started:
                    seconds = max(seconds - slot[SUSPENDED], 0)
            self.seconds = seconds
            self.seconds_by_phase[phase] += seconds
            if warnings.filters != filters:
                use_filters(filters)

    def is_foreign(self, call: Call | None) -> bool:
        return call is not None and isinstance(self._functions[call.target], Foreign)

    def send_ahead(self, call: Call, given: Mapping[int, dict[str, Any]]) -> None:
        """Tell a step in another language of its next calls. `given` is by replicate."""
        if len(given) > 1 and isinstance(function := self._functions[call.target], Foreign):
            function.send_ahead(
                [
                    self._for_foreign(call, streams.entropy(call.stream, replicate), replicate, own)
                    for replicate, own in given.items()
                ]
            )

    def _for_foreign(
        self, call: Call, bits: bytes, replicate: int, given: dict[str, Any]
    ) -> dict[str, Any]:
        taken = {name: given[name] for name in call.supplied if name in given}
        if "replicate" in call.supplied:
            taken.setdefault("replicate", replicate)
        if call.batch:
            taken["replicates"] = call.batch
        setup = self.setup if "setup" in call.supplied else None
        return {"bits": bits, "arguments": call.arguments, "given": taken, "setup": setup}

    def _settings_for(self, call: Call) -> tuple[Filters, contextvars.Context]:
        if (key := (call.name, self._settings.version)) not in self._settings_of:
            files_of = self.importer.job.files_of
            files = {file for target in (call.target, *call.relies_on) for file in files_of[target]}
            filters, context = self._settings.of(files)
            self._settings_of[key] = filters + self._last_filters, context
        return self._settings_of[key]

    def draws(self, call: Call) -> bool:
        """Whether the function draws from a stream that it is given, without seeding it anew."""
        moved = []
        for replicate in (1, 2):
            bits = streams.entropy(call.stream, replicate)
            rng = streams.generator(bits)
            streams.seed_globals(bits)
            self._generators.seed(bits, self._functions[call.target])
            before = [state_of(rng.bit_generator), *self._generators.states()]
            self(call, Phase.data, replicate, rng=rng)
            after = [state_of(rng.bit_generator), *self._generators.states()]
            moved.append([end for start, end in zip(before, after, strict=False) if start != end])
            if isinstance(function := self._functions[call.target], Foreign):
                moved[-1] = [function.drawn]
        return moved[0] != moved[1]

    def route(self, call: Call, through: Callable[..., Any]) -> None:
        """Have `through` make that call, given the function and its arguments."""
        if isinstance(function := self._functions[call.target], Foreign):
            cure = f"Write its data to a file with {option('save')}, and debug it there"
            raise InputError(f"Python's debugger cannot enter {call.target}. {cure}")

        self._routes[call.name] = partial(through, function)

    def leave(self, phase: Phase, replicate: int, method: int) -> NoReturn:
        """End the process as a crash would, so that the call is tried alone in a new one."""
        self._slot[REPLICATE], self._slot[METHOD], self._slot[PHASE] = replicate, method, phase
        os._exit(1)
