"""Turn a process that a launcher started into a worker, which dies when its run does."""

import contextlib
import ctypes
import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
import traceback
from multiprocessing.connection import Connection, Listener
from multiprocessing.reduction import recvfds
from typing import NoReturn

_KILL_ON_JOB_CLOSE, _EXTENDED_LIMITS = 0x2000, 9


def fork_on_request(descriptor: int) -> None:
    """Serve a `ForkLauncher`: import libraries, fork workers and report their exit codes."""
    lifeline = _take_stdin()
    _kill_group_on_close(lifeline)
    gc.disable()  # imports leave little garbage, and looking for it slows them by a tenth
    from simstudy.core import global_random
    from simstudy.worker.serving import serve

    is_first = True
    channel, requests = socket.socket(fileno=os.dup(descriptor)), Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request, argument = requests.recv()
            if request == "import":
                # A study that imports `random` will draw from it, and is quicker left alone.
                if is_first and "random" not in {name.partition(".")[0] for name in argument}:
                    global_random.intercept()
                is_first = False
                for name in argument:
                    _try_import(name)
            elif request == "fork":
                connection, own_lifeline = recvfds(channel, 2)
                gc.freeze()
                if not (pid := os.fork()):
                    try:
                        gc.enable()
                        for end in (channel, requests):
                            end.close()
                        os.close(lifeline)
                        os.setpgid(0, 0)  # so that a kill also takes the processes that it starts
                        _die_with_run(own_lifeline)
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


def work_alone() -> NoReturn:
    """Become a `SpawnLauncher`'s worker: print where to connect, and then serve its tasks."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the run's to handle
    lifeline, key = _take_stdin(), os.urandom(32)
    _kill_children_on_exit()
    with Listener(("127.0.0.1", 0), authkey=key) as listener:
        print(json.dumps([os.getpid(), listener.address[1], key.hex()]), flush=True)
        os.dup2(2, 1)
        from simstudy.worker.serving import serve

        _die_with_run(lifeline)
        connection = listener.accept()
    serve(connection)
    os._exit(0)


def _try_import(name: str) -> None:
    """Import a module if possible. `from a import b` is listed as a.b, which may not be one."""
    with contextlib.suppress(Exception):  # the worker will meet the error again, and report it
        importlib.import_module(name)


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


def _die_with_run(lifeline: int) -> None:
    """Arrange for this process to end when the run closes the lifeline."""

    def leave() -> None:
        if sys.platform == "win32":  # a blocking read there would hang each import of a DLL
            import _winapi
            import msvcrt
            import time

            with contextlib.suppress(OSError):
                while _winapi.PeekNamedPipe(msvcrt.get_osfhandle(lifeline)):
                    time.sleep(0.2)
        else:
            os.read(lifeline, 1)
            if os.getpgrp() == os.getpid():
                os.killpg(0, signal.SIGKILL)
        os._exit(1)

    _kill_group_on_close(lifeline)
    threading.Thread(target=leave, daemon=True).start()


def _kill_group_on_close(lifeline: int) -> None:
    """On Linux, have the kernel kill this process group when the lifeline closes.

    A thread cannot do so while compiled code holds the interpreter's lock.
    """
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _kill_children_on_exit() -> None:
    """On Windows, make this process's children end when it does.

    Windows has no groups to kill, but ends a job's processes when its last handle closes.
    """
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # a JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        limits[4] = _KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
