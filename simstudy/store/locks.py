"""Keep a second run out of a results folder, on a file system with or without locks.

Rows need no lock, since each run appends to a folder of its own. The lock guards what runs share:
the published results, the scratch folder, and the files that `prune` deletes.
"""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from simstudy.core.errors import InputError, Notify, duration, option
from simstudy.store import files
from simstudy.store.log import CACHE

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_LEASE_SECONDS = 30


@contextmanager
def held(results: Path, notify: Notify) -> Iterator[Callable[[], bool]]:
    """Hold a results folder, and yield a function that says whether it is still ours."""
    with ExitStack() as holding:
        with files.explained(results):
            (results / CACHE).mkdir(parents=True, exist_ok=True)
            try:
                lease = None if _lock(results, holding) else _lease(results, holding, notify)
            except Timeout:
                raise InputError(
                    f"another simstudy run is using {results}. "
                    f"Wait for it to end, or choose another folder with {option('out')}"
                ) from None
        yield lambda: lease is None or lease.compromise is None


def _lock(results: Path, holding: ExitStack) -> bool:
    """Take the system's own lock, which ends with the process. Return False if it has none."""
    # The library's fallback is a marker that would outlive a run killed on another machine.
    lock = FileLock(results / CACHE / "lock", blocking=False, fallback_to_soft=False)
    try:
        holding.enter_context(lock)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return False
    return True


def _lease(results: Path, holding: ExitStack, notify: Notify) -> SoftFileLease:
    """Take a marker file that a live run keeps renewing, so that a killed run's marker lapses."""
    lease = SoftFileLease(results / CACHE / "lease", lease_duration=_LEASE_SECONDS)
    with suppress(Timeout):
        lease.acquire(blocking=False)
    if not lease.is_locked:
        patience = 1.5 * _LEASE_SECONDS
        notify(f"Waiting up to {duration(patience)} to see whether the run in {results} is alive.")
        lease.acquire(timeout=patience, poll_interval=_LEASE_SECONDS / 30)
    holding.callback(lease.release)
    return lease
