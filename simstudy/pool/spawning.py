"""Start each worker as a new interpreter, where a fork is impossible or unsafe."""

import contextlib
import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterable
from typing import NoReturn

from simstudy.core.messages import Channel
from simstudy.pool.lifeline import Lifeline
from simstudy.pool.preloading import preload, usual_among
from simstudy.pool.process import Process, start_python


class SpawnLauncher:
    """This launcher starts its first worker at once, so that the run's imports overlap with it."""

    def __init__(self) -> None:
        self._lock, self._imports = threading.Lock(), list[str]()
        self._ready = [_spawned()]

    def preload(self, imports: Iterable[str]) -> None:
        with self._lock:
            self._imports += usual_among(imports)
            for process in self._ready:
                _send(process, self._imports)

    def start(self) -> Process:
        with self._lock:  # also so that no other child inherits this one's channel
            process = self._ready.pop() if self._ready else _spawned()
        _send(process, self._imports)
        _send(process, None)
        return process

    def close(self) -> None:
        while self._ready:
            unused = self._ready.pop()
            unused.kill()
            unused.release()
            unused.connection.close()


def _send(process: Process, imports: list[str] | None) -> None:
    with contextlib.suppress(OSError):  # it is dead, as its supervisor will find
        process.connection.send(imports)


def _spawned() -> Process:
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        child = start_python(__name__, theirs.fileno())

    assert child.stdin
    child.stdin.close()  # users' code gets an empty one
    lifeline = Lifeline(child)

    def release() -> None:
        child.wait()
        lifeline.close()

    return Process(ours, child.poll, lifeline.kill, release)


def main(channel: int) -> NoReturn:
    """Become a worker, import what is asked for until None comes, and serve the tasks."""
    if sys.platform == "win32":
        os.set_handle_inheritable(channel, False)
    else:
        os.set_inheritable(channel, False)
    gc.disable()  # imports leave little garbage, and looking for it slows them by a tenth
    from simstudy.worker.serving import serve

    connection = Channel(channel)
    with contextlib.suppress(EOFError, ConnectionError):
        for number, imports in enumerate(iter(connection.recv, None)):
            preload(imports, is_first=not number)
        gc.freeze()
        gc.enable()
        serve(connection)
    os._exit(0)
