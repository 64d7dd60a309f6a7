"""Where worker processes come from: a server that has done the slow imports once.

Forking from it takes milliseconds, which matters when a method crashes a thousand times.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterable
from typing import Any

# One thread each, because a threaded sum depends on the number of threads.
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # fixes the order of sets of strings
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}
_SAFE_TO_FORK = {"numba", "numpy", "pandas", "scipy", "simstudy", "sklearn", "statsmodels"}

context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")


def start_server(imports: Iterable[str]) -> None:
    """Return at once, and let the imports go on beside this process's own."""
    # Without the second, a study called random.py would shadow Python's in the server.
    os.environ.update(ENVIRONMENT, PYTHONSAFEPATH="1")
    if sys.platform == "win32":
        return
    from multiprocessing import forkserver, resource_tracker

    # `from a import b` is listed as a.b, which may be a module or not. The server skips failures.
    safe = sorted(name for name in imports if name.partition(".")[0] in _SAFE_TO_FORK)
    context.set_forkserver_preload(["simstudy.engine.server", "simstudy.engine.worker", *safe])
    resource_tracker.ensure_running()  # first, since it resets the signal mask
    # The server inherits this mask, so that Ctrl-C during its imports prints no traceback.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def usable_cores() -> int:
    """The cores that this process may run on, and that its container's quota pays for."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:  # noqa: PTH123
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return cores
    return max(1, min(cores, -(-quota // period)))
