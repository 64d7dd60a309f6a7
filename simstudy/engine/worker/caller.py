"""Call the user's functions: each on its own stream, and with nothing left over for the next."""

import contextvars
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableSequence
from time import perf_counter
from typing import Any

from simstudy.engine import streams
from simstudy.engine.tasks import METHOD, PHASE, REPLICATE, STARTED, Call, Phase, Target
from simstudy.engine.worker import values


class Caller:
    """After each call, `seconds` is the time that it took."""

    def __init__(
        self, functions: Mapping[Target, Callable[..., Any]], slot: MutableSequence[float]
    ) -> None:
        self._functions, self._slot = functions, slot
        self.seconds = 0.0
        self.seconds_by_phase: dict[Phase, float] = defaultdict(float)
        self.warning: str | None = None
        self._filters: list[Any] = list(warnings.filters)

    def collect_warnings(self) -> None:
        """Keep the first warning in `warning`, instead of printing each."""

        def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
            self.warning = self.warning or values.one_line(f"{category.__name__}: {message}")

        warnings.simplefilter("always", append=True)  # last, so that users' own filters win
        warnings.showwarning = keep
        self._filters = list(warnings.filters)

    def __call__(
        self, call: Call, phase: Phase, replicate: int, method: int = 0, **given: Any
    ) -> Any:
        """`given` holds `data`, `result` and a batch's `rng`, which it passes on if taken."""
        bits = streams.entropy(call.stream, replicate)
        arguments = values.copied(call.arguments)
        for name in call.supplied:
            arguments[name] = given[name] if name in given else streams.generator(bits)
        streams.seed_globals(bits)
        slot = self._slot
        slot[REPLICATE], slot[METHOD] = replicate, method
        slot[STARTED] = started = perf_counter()
        slot[PHASE] = phase
        try:
            # NumPy keeps `seterr` in the context.
            return contextvars.copy_context().run(self._functions[call.target], **arguments)
        finally:
            slot[PHASE] = Phase.idle
            self.seconds = perf_counter() - started
            self.seconds_by_phase[phase] += self.seconds
            if warnings.filters != self._filters:
                warnings.resetwarnings()
                warnings.filters.extend(self._filters)  # type: ignore[attr-defined]
