"""Find and start R, and carry bytes to and from it through pipes that no other user can open.

R opens each pipe by a path, as it would a file: an inherited descriptor, or on Windows a name.
"""

import atexit
import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from simstudy.core.errors import InputError

_SETTING = "SIMSTUDY_RSCRIPT"
_DEFAULTS = {
    "R_NSIZE": "3M",  # with the usual small heap, collections take much of a package's loading
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # R's scattered cells are quicker in huge pages
}


class RProcess:
    """Runs `server.R`, which reads requests and permits, and writes replies."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        rscript, server = _rscript(), Path(__file__).with_name("server.R")

        def start(paths: list[str], **options: Any) -> subprocess.Popen[bytes]:
            self._process = subprocess.Popen(
                [rscript, server, server.parent, *paths],
                stdin=subprocess.DEVNULL,
                stdout=2,  # the run's stdout is for its tables
                env={**_DEFAULTS, **os.environ, **variables},
                **options,
            )
            atexit.register(self._process.kill)
            return self._process

        requests, replies, self._permits = _pipes_to(start)
        self._requests, self.replies = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")

    def write(self, requests: bytes) -> None:
        with suppress(OSError):  # R has ended, which the next read then finds
            self._requests.write(requests)
            self._requests.flush()

    def permit(self) -> None:
        """Let R go on to overwrite or remove the file that it has announced."""
        with suppress(OSError):
            os.write(self._permits, b".")

    def end_likewise(self) -> NoReturn:
        """End this worker as R ended, so that the supervisor treats it like any other crash."""
        if (status := self._process.wait()) < 0:
            os.kill(os.getpid(), -status)
        os._exit(ctypes.c_int(abs(status)).value)  # Windows' statuses are unsigned


def _rscript() -> str:
    wanted = os.environ.get(_SETTING)
    if not (path := shutil.which(wanted) if wanted else shutil.which("Rscript") or _registered()):
        raise InputError(
            f'this step needs R, and "{wanted or "Rscript"}" was not found. Install R from '
            f"r-project.org (Debian: apt install r-base-core), or set {_SETTING} to the path of "
            "Rscript"
        )
    return path


if sys.platform == "win32":
    import _winapi
    import msvcrt
    import secrets
    import threading
    import winreg

    _OWNER_ONLY = "D:P(A;;GA;;;OW)"  # by default, every user may read a named pipe
    _LOCAL_BYTES = 0x8  # a stream of bytes, with PIPE_REJECT_REMOTE_CLIENTS
    _BUFFER_BYTES = 2**16

    class _Security(ctypes.Structure):
        """Is Windows' SECURITY_ATTRIBUTES."""

        _fields_ = (
            ("size", ctypes.c_uint32),
            ("descriptor", ctypes.c_void_p),
            ("is_inherited", ctypes.c_int),
        )

    def _pipes_to(start: Callable[..., subprocess.Popen[bytes]]) -> list[int]:
        """Start R, and return this process's ends of the requests, the replies and the permits."""
        paths = [rf"\\.\pipe\simstudy-{secrets.token_hex(16)}" for _ in range(3)]
        handles = [_named_pipe(path) for path in paths]
        threading.Thread(target=_hang_up_after, args=(start(paths), paths), daemon=True).start()
        for handle in handles:
            with suppress(OSError):  # R was there first, or has gone again
                _winapi.ConnectNamedPipe(handle, False)
        return [msvcrt.open_osfhandle(handle, os.O_NOINHERIT) for handle in handles]

    def _named_pipe(path: str) -> int:
        """Make a pipe that one process of this user can open, once."""
        descriptor = ctypes.c_void_p()
        parse = ctypes.windll.advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW
        if not parse(_OWNER_ONLY, 1, ctypes.byref(descriptor), None):
            raise ctypes.WinError()
        security = _Security(ctypes.sizeof(_Security), descriptor, False)
        access = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        return _winapi.CreateNamedPipe(
            path,
            access,
            _LOCAL_BYTES,
            1,
            _BUFFER_BYTES,
            _BUFFER_BYTES,
            0,
            ctypes.addressof(security),
        )

    def _hang_up_after(process: subprocess.Popen[bytes], paths: list[str]) -> None:
        """Open and close the pipes that R ended without opening, or the wait would never end."""
        process.wait()
        for path in paths:
            with suppress(OSError):
                _winapi.CloseHandle(
                    _winapi.CreateFile(
                        path, _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0
                    )
                )

    def _registered() -> str | None:
        """Find Rscript where R's installer recorded it, since that leaves the PATH alone."""
        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(root, r"Software\R-core\R") as key:
                folder, _ = winreg.QueryValueEx(key, "InstallPath")
                if path := shutil.which(rf"{folder}\bin\Rscript.exe"):
                    return path
        return None

else:

    def _pipes_to(start: Callable[..., subprocess.Popen[bytes]]) -> list[int]:
        """Start R, and return this process's ends of the requests, the replies and the permits."""
        (requests_in_r, requests), (replies, replies_in_r) = os.pipe(), os.pipe()
        permits_in_r, permits = os.pipe()
        ends_in_r = requests_in_r, replies_in_r, permits_in_r
        start([f"/dev/fd/{end}" for end in ends_in_r], pass_fds=ends_in_r)
        for end in ends_in_r:
            os.close(end)
        return [requests, replies, permits]

    def _registered() -> str | None:
        return None
