"""Start each worker as a new interpreter, where a fork is impossible or unsafe."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterable
from queue import Empty, SimpleQueue
from typing import NoReturn

from simstudy.core.messages import Channel
from simstudy.pool import lifeline
from simstudy.pool.process import Process, start_python


class SpawnLauncher:
    """This launcher starts its first worker at once, so that the run's imports overlap with it."""

    def __init__(self) -> None:
        self._ready = SimpleQueue[Process]()
        self._ready.put(_spawned())

    def preload(self, imports: Iterable[str]) -> None:
        pass

    def start(self) -> Process:
        try:
            return self._ready.get_nowait()
        except Empty:
            return _spawned()

    def close(self) -> None:
        while not self._ready.empty():
            (unused := self._ready.get()).kill()
            unused.release()
            unused.connection.close()


def _spawned() -> Process:
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        child = start_python(__name__, theirs.fileno())

    def kill() -> None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                child.kill()
            else:
                os.killpg(child.pid, signal.SIGKILL)

    def release() -> None:
        child.communicate()

    return Process(ours, child.poll, kill, release)


def main(channel: int) -> NoReturn:
    """Become a worker, and serve the tasks that come through the channel."""
    if sys.platform == "win32":
        os.set_handle_inheritable(channel, False)
    else:
        os.set_inheritable(channel, False)
    lifeline.die_with_run(lifeline.take_stdin())
    from simstudy.worker.serving import serve

    serve(Channel(channel))
    os._exit(0)
