"""Start worker processes.

They are our own children and not multiprocessing's, so they never import the caller's script, and
their environment is set without touching the caller's.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import sendfds
from pathlib import Path
from typing import Any, Protocol

from simstudy.core.environment import ENVIRONMENT

_SAFE_TO_FORK = {
    "numba",
    "numpy",
    "pandas",
    "random",
    "scipy",
    "simstudy",
    "sklearn",
    "statsmodels",
}
_START = (
    "import json, sys; sys.path[:], arguments = json.loads(sys.argv.pop()); "
    "from simstudy.pool import server; server.{}(*arguments)"
)


@dataclass(frozen=True)
class Process:
    """This is the handle on a worker process, which ends when this process does."""

    connection: Connection
    exit_code: Callable[[], int | None]  # None while it runs
    kill: Callable[[], None]  # with the processes that it started
    release: Callable[[], None]  # waits for its end


class Launcher(Protocol):
    """A launcher starts worker processes, and may import their libraries in advance."""

    def preload(self, imports: Iterable[str]) -> None: ...
    def start(self) -> Process: ...
    def close(self) -> None: ...


def new_launcher() -> Launcher:
    return SpawnLauncher() if sys.platform == "win32" else ForkLauncher()


def safe_to_fork(imports: Iterable[str]) -> list[str]:
    """Pick out the modules whose import starts no thread and opens no device."""
    return sorted(name for name in imports if name.partition(".")[0] in _SAFE_TO_FORK)


def _python(function: str, *arguments: object, **options: Any) -> "subprocess.Popen[bytes]":
    path = [str(Path(entry).absolute()) for entry in sys.path]
    command = [sys.executable, "-P", "-c", _START.format(function), json.dumps([path, arguments])]
    return subprocess.Popen(command, env=os.environ | ENVIRONMENT, **options)


class ForkLauncher:
    """This launcher forks workers from a server that has done the slow imports once.

    A fork takes milliseconds, which matters when a method crashes a thousand times.
    """

    def __init__(self) -> None:
        self._lock, self._imports = threading.Lock(), list[str]()
        self._start_server()

    def preload(self, imports: Iterable[str]) -> None:
        """Have the server import the libraries that are safe to fork, without waiting for it."""
        safe = safe_to_fork(imports)
        self._imports += safe
        with self._lock, contextlib.suppress(OSError):
            self._requests.send(("import", safe))

    def start(self) -> Process:
        """Fork a worker, first restarting the server if it has died."""
        (ours, theirs), (watched, lifeline) = socket.socketpair(), os.pipe()
        try:
            with self._lock:
                if self._server.poll() is not None:
                    self.close()
                    self._start_server()
                    self._requests.send(("import", self._imports))
                self._requests.send(("fork", None))
                sendfds(self._socket, [theirs.fileno(), watched])
                pid = self._requests.recv()
        except BaseException:
            ours.close()
            os.close(lifeline)
            raise
        finally:
            theirs.close()
            os.close(watched)
        ended: list[int] = []

        def exit_code(request: str = "poll") -> int | None:
            if not ended and (code := self._ask(request, pid)) is not None:
                ended.append(code)
            return ended[0] if ended else None

        def kill() -> None:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)

        def release() -> None:
            os.close(lifeline)
            exit_code("wait")

        return Process(Connection(ours.detach()), exit_code, kill, release)

    def close(self) -> None:
        self._server.kill()
        self._server.wait()
        self._requests.close()
        self._socket.close()
        if self._server.stdin:
            self._server.stdin.close()

    def _start_server(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._requests = Connection(os.dup(self._socket.fileno()))
        with theirs:  # a session of its own keeps Ctrl-C from it
            options = {"stdin": subprocess.PIPE, "stdout": 2, "start_new_session": True}
            self._server = _python(
                "fork_on_request", theirs.fileno(), pass_fds=[theirs.fileno()], **options
            )

    def _ask(self, request: str, pid: int) -> int | None:
        with self._lock:
            try:
                self._requests.send((request, pid))
                return self._requests.recv()
            except (EOFError, OSError):  # the server is gone, and the worker may not be
                return None if request == "poll" else -signal.SIGKILL


class SpawnLauncher:
    """This launcher starts each worker as a new interpreter, on systems that cannot fork."""

    def preload(self, imports: Iterable[str]) -> None:
        pass

    def start(self) -> Process:
        child = _python("work_alone", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert child.stdin
        assert child.stdout
        lifeline = child.stdin
        with child.stdout:
            if not (greeting := child.stdout.readline()):
                raise OSError(f"Python ended with status {child.wait()}")
        # In a virtual environment, `child` may only launch the worker, whose pid then differs.
        pid, port, key = json.loads(greeting)

        def kill() -> None:
            if child.poll() is None:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGTERM)

        def release() -> None:
            lifeline.close()
            child.wait()

        connection = Client(("127.0.0.1", port), authkey=bytes.fromhex(key))
        return Process(connection, child.poll, kill, release)

    def close(self) -> None:
        pass
