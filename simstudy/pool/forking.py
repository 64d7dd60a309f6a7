"""Fork workers from a server that has done the slow imports once."""

import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterable
from multiprocessing.connection import Connection

from simstudy.pool.preloading import usual_among
from simstudy.pool.process import Process, start_python

assert sys.platform == "linux"


class ForkLauncher:
    """Forks workers in milliseconds, which matters when a method crashes a thousand times."""

    def __init__(self) -> None:
        self._lock, self._imports = threading.Lock(), list[str]()
        self._start_server()

    def preload(self, imports: Iterable[str]) -> None:
        """Have the server import the libraries that are safe to fork, without waiting for it."""
        safe = usual_among(imports)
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
                socket.send_fds(self._socket, [b"F"], [theirs.fileno(), watched])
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
        with theirs:
            self._server = start_python("simstudy.pool.fork_server", theirs.fileno())

    def _ask(self, request: str, pid: int) -> int | None:
        with self._lock:
            try:
                self._requests.send((request, pid))
                return self._requests.recv()
            except (EOFError, OSError):  # the server is gone, and the worker may not be
                return None if request == "poll" else -signal.SIGKILL
