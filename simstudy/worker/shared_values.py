"""Share a set-up's value between workers, as a read-only mapped file."""

import mmap
import pickle
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from simstudy.store.files import replacing

_ALIGNMENT = 64


def value_in(path: str, mirror: str) -> Any:
    """Load a set-up value from its file, or from the copy in a Dask worker's `mirror`.

    Each load puts new containers around the same read-only arrays, so that no step can change
    another's.
    """
    head, buffers = _mapped(str(Path(mirror, PureWindowsPath(path).name)) if mirror else path)
    return pickle.loads(head, buffers=buffers)


def write_value(path: Path, head: bytes, buffers: list[pickle.PickleBuffer]) -> None:
    """Write the arrays, then the rest of the pickle with their offsets, then where that starts."""
    with replacing(path) as file:
        places = []
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            places.append((file.tell(), file.write(buffer.raw())))
        start = file.tell()
        file.write(pickle.dumps((head, places)) + start.to_bytes(8, "little"))


@lru_cache(maxsize=16)
def _mapped(path: str) -> tuple[bytes, list[memoryview]]:
    with Path(path).open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    head, places = pickle.loads(whole[int.from_bytes(whole[-8:], "little") : -8])
    return head, [whole[start : start + size] for start, size in places]
