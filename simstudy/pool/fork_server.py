"""Serve a `ForkLauncher`: import libraries, fork workers and report their exit codes."""

import contextlib
import fcntl
import gc
import os
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection

from simstudy.pool.preloading import preload

assert sys.platform == "linux"


def main(descriptor: int) -> None:
    lifeline = _take_stdin()
    _kill_group_on_close(lifeline)
    gc.disable()  # imports leave little garbage, and looking for it slows them by a tenth
    from simstudy.worker.serving import serve

    is_first = True
    channel, requests = socket.socket(fileno=os.dup(descriptor)), Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request, argument = requests.recv()
            if request == "import":
                preload(argument, is_first)
                is_first = False
            elif request == "fork":
                connection, own_lifeline = socket.recv_fds(channel, 1, 2)[1]
                gc.freeze()
                if not (pid := os.fork()):
                    try:
                        gc.enable()
                        for end in (channel, requests):
                            end.close()
                        os.close(lifeline)
                        os.setpgid(0, 0)  # so that a kill also takes the processes that it starts
                        _kill_group_on_close(own_lifeline)
                        serve(Connection(connection))
                    except BaseException:
                        traceback.print_exc()
                    finally:
                        os._exit(1)
                with contextlib.suppress(OSError):
                    os.setpgid(pid, pid)
                os.close(connection)
                os.close(own_lifeline)
                requests.send(pid)
            else:
                requests.send(_exit_code(argument, wait=request == "wait"))


def _exit_code(pid: int, wait: bool) -> int | None:
    try:
        ended, status = os.waitpid(pid, 0 if wait else os.WNOHANG)
    except ChildProcessError:  # an earlier server's
        return -signal.SIGKILL
    return os.waitstatus_to_exitcode(status) if ended else None


def _take_stdin() -> int:
    """Keep standard input as a lifeline, a pipe that closes when the run ends.

    Users' code gets an empty standard input instead.
    """
    lifeline = os.dup(0)
    with open(os.devnull) as empty:  # noqa: PTH123
        os.dup2(empty.fileno(), 0)
    return lifeline


def _kill_group_on_close(lifeline: int) -> None:
    """Have the kernel kill this process group when the lifeline closes.

    A thread could not do so while compiled code holds the interpreter's lock.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
