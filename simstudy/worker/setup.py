"""Call a set-up, write its value for the workers, and pick out its numbers for the report."""

import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from simstudy.core.errors import BadReturn
from simstudy.core.messages import SETUP_SUFFIX, SetupValue
from simstudy.core.rows import GIVEN, Rows, Vector, from_tuples
from simstudy.core.tasks import Call, Outcome, Stop
from simstudy.languages.foreign import plain
from simstudy.store.files import FLOATS_SUFFIX
from simstudy.worker import exceptions
from simstudy.worker.attempts import Done
from simstudy.worker.caller import Caller
from simstudy.worker.outputs import as_output
from simstudy.worker.processor import processor
from simstudy.worker.shared_values import write_value
from simstudy.worker.stored_values import WRITES_A_FILE, StoredValues

_MOST_LISTED = 100  # elements of a vector that no entry names


def make_value(
    call: Call,
    caller: Caller,
    name: str,
    folder: str,
    needed: set[str],
    floats_folder: str,
    stored: Rows | None,
) -> Outcome:
    """Call the set-up function, and write its value to a file that all workers can map.

    Its floats also go in any `floats_folder`, for comparison with another node's. A set-up with
    `store` has its `stored` rows, and the outcome has the new one if it had to be called.
    """
    from simstudy.languages.python.objects import Digester, dumps  # most studies do without them
    from simstudy.worker.floats import write_floats

    outcome, log = Outcome(processor=processor()), StoredValues(stored or from_tuples([]))
    if done := log.loaded(1):
        value, _, seconds = done
    else:
        try:
            value, seconds = caller(call, 0, {}), caller.seconds
        except BaseException as error:
            return Outcome(stop=Stop(f"{call.name} failed:\n{exceptions.error_report(error)}"))
        caller.effects.settle()
        if stored is not None and caller.effects.wrote([call]):
            outcome.unstored[call.name] = WRITES_A_FILE
        elif stored is not None:
            log.add(1, Done(value, None, seconds))
            outcome.values[0] = log.taken()
    buffers: list[pickle.PickleBuffer] = []
    try:
        head, digest = dumps(value, buffers.append), Digester().digest(value)
    except Exception as error:
        return Outcome(stop=Stop(f"the value of {call.name} cannot be shared: {error}"))
    path = Path(folder, digest + SETUP_SUFFIX)
    try:
        write_value(path, head, buffers)
        if floats_folder:
            write_floats(value, Path(floats_folder, digest + FLOATS_SUFFIX))
    except OSError as error:
        return Outcome(stop=Stop(f"cannot write the set-up value to {folder}: {error.strerror}"))
    outcome.value = SetupValue(str(path), digest, _numbers(value, name, needed), seconds)
    return outcome


def _numbers(value: Any, called: str, needed: set[str]) -> dict[str, float | dict[str, float]]:
    """Pick out a set-up value's named numbers and vectors. Long ones count only if `needed`.

    A value that is no mapping goes by what its set-up is `called`.
    """
    found: dict[str, float | dict[str, float]] = {}
    with suppress(BadReturn):
        value = plain(value)
    if not isinstance(value, Mapping):
        value = {called: value} if called else {}
    for name, item in value.items():
        size = getattr(item, "size", None) or (len(item) if isinstance(item, list | dict) else 1)
        if name in needed or (isinstance(size, int) and size <= _MOST_LISTED):
            with suppress(BadReturn):
                output = as_output(name, item)
                if isinstance(output, Vector) and GIVEN in output.names:
                    continue
                if isinstance(output, Vector):
                    found[str(name)] = dict(zip(output.names, output.values.tolist(), strict=True))
                elif output is not None:
                    found[str(name)] = output
    return found
