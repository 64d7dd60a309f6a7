"""Make each set-up value once, and share it between workers as a read-only mapped file."""

import mmap
import pickle
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from simstudy.core.errors import BadReturn
from simstudy.core.messages import SETUP_SUFFIX, Outcome, Phase, SetupTask, SetupValue, Stop
from simstudy.core.rows import GIVEN, Vector
from simstudy.languages.foreign import plain
from simstudy.store.files import FLOATS_SUFFIX, replacing
from simstudy.worker import values
from simstudy.worker.caller import Caller
from simstudy.worker.outputs import as_output

_ALIGNMENT = 64
_MOST_LISTED = 100  # elements of a vector that no entry names


def set_up(task: SetupTask, call: Caller) -> Outcome:
    """Call the set-up function, and write its value to a file that all workers can map."""
    from simstudy.languages.python.objects import Digester, dumps  # most studies do without them
    from simstudy.worker.floats import write_floats

    try:
        value = call(task.call, Phase.data, 0)
    except BaseException as error:
        return Outcome(stop=Stop(f"the setup function failed:\n{values.error_report(error)}"))
    buffers: list[pickle.PickleBuffer] = []
    try:
        head, digest = dumps(value, buffers.append), Digester().digest(value)
    except Exception as error:
        return Outcome(stop=Stop(f"the setup function's value cannot be shared: {error}"))
    path = Path(task.folder, digest + SETUP_SUFFIX)
    try:
        _write(path, head, buffers)
        if task.floats_folder:
            write_floats(value, Path(task.floats_folder, digest + FLOATS_SUFFIX))
    except OSError as error:
        return Outcome(
            stop=Stop(f"cannot write the set-up value to {task.folder}: {error.strerror}")
        )
    return Outcome(value=SetupValue(str(path), digest, _numbers(value, task.needed)))


def value_in(path: str) -> Any:
    """Load a set-up value from its file.

    Each load puts new containers around the same read-only arrays, so that no step can change
    another's.
    """
    head, buffers = _mapped(path)
    return pickle.loads(head, buffers=buffers)


def _write(path: Path, head: bytes, buffers: list[pickle.PickleBuffer]) -> None:
    """Write the arrays, then the rest of the pickle with their offsets, then where that starts."""
    with replacing(path) as file:
        places = []
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            places.append((file.tell(), file.write(buffer.raw())))
        start = file.tell()
        file.write(pickle.dumps((head, places)) + start.to_bytes(8, "little"))


@lru_cache(maxsize=4)
def _mapped(path: str) -> tuple[bytes, list[memoryview]]:
    with Path(path).open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    head, places = pickle.loads(whole[int.from_bytes(whole[-8:], "little") : -8])
    return head, [whole[start : start + size] for start, size in places]


def _numbers(value: Any, needed: frozenset[str]) -> dict[str, float | dict[str, float]]:
    """Pick out a set-up value's named numbers and vectors. Long ones count only if `needed`."""
    found: dict[str, float | dict[str, float]] = {}
    with suppress(BadReturn):
        value = plain(value)
    for name, item in value.items() if isinstance(value, Mapping) else ():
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
