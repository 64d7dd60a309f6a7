"""Make a spawned worker end when its run does, with all the processes that it has started.

It cannot see to that itself, since compiled code may hold its interpreter's lock for hours.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys

# These are the values of Windows' own constants for job objects.
_KILL_ON_JOB_CLOSE, _DIE_ON_A_FAULT, _EXTENDED_LIMITS = 0x2000, 0x400, 9


if sys.platform == "win32":

    class Lifeline:
        """Windows ends the processes of a job object when its last handle closes, which is ours."""

        def __init__(self, worker: "subprocess.Popen[bytes]") -> None:
            self._kernel = kernel = ctypes.WinDLL("kernel32")
            kernel.CreateJobObjectW.restype = ctypes.c_void_p
            self._job = job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
            limits = (ctypes.c_uint32 * 36)()  # a JOBOBJECT_EXTENDED_LIMIT_INFORMATION
            limits[4] = _KILL_ON_JOB_CLOSE | _DIE_ON_A_FAULT  # LimitFlags. A crash shows no dialog.
            kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
            kernel.AssignProcessToJobObject(job, ctypes.c_void_p(worker._handle))  # type: ignore[attr-defined]
            self._worker = worker

        def kill(self) -> None:
            self._kernel.TerminateJobObject(self._job, 1)
            self._worker.kill()

        def close(self) -> None:
            job, self._job = self._job, ctypes.c_void_p()
            self._kernel.CloseHandle(job)

else:

    class Lifeline:
        """A shell waits on a pipe from this process, and kills the worker's group if it closes."""

        def __init__(self, worker: "subprocess.Popen[bytes]") -> None:
            self._group = worker.pid
            command = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{worker.pid} 2>/dev/null"]
            self._shell = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

        def kill(self) -> None:
            with contextlib.suppress(OSError):
                os.killpg(self._group, signal.SIGKILL)

        def close(self) -> None:
            self._shell.kill()
            self._shell.communicate()
