"""Make a worker end when its run does, and take the processes that it started with it."""

import contextlib
import ctypes
import os
import signal
import sys
import threading

_KILL_ON_JOB_CLOSE, _EXTENDED_LIMITS = 0x2000, 9
_NO_CRASH_DIALOG = 0x3


def take_stdin() -> int:
    """Keep standard input as a lifeline, a pipe that closes when the run ends.

    Users' code gets an empty standard input instead.
    """
    lifeline = os.dup(0)
    with open(os.devnull) as empty:  # noqa: PTH123
        os.dup2(empty.fileno(), 0)
    return lifeline


def die_with_run(lifeline: int) -> None:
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

    kill_group_on_close(lifeline)
    _kill_children_on_exit()
    threading.Thread(target=leave, daemon=True).start()


def kill_group_on_close(lifeline: int) -> None:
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
        kernel.SetErrorMode(_NO_CRASH_DIALOG)  # which would wait for a click
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # a JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        limits[4] = _KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
