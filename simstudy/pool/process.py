"""Define a worker process and what starts one, whichever system they are on.

Workers are our own children and not multiprocessing's, so they never import the caller's script,
and their environment is set without touching the caller's.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from simstudy.core.environment import ENVIRONMENT
from simstudy.core.messages import Channel

_START = (
    "import json, sys; sys.path[:], arguments = json.loads(sys.argv.pop()); "
    "from {} import main; main(*arguments)"
)


@dataclass(frozen=True)
class Process:
    """This is the handle on a worker process, which ends when this process does."""

    connection: Channel
    exit_code: Callable[[], int | None]  # None while it runs
    kill: Callable[[], None]  # with the processes that it started
    release: Callable[[], None]  # waits for its end


class Launcher(Protocol):
    """A launcher starts worker processes, and may import their libraries in advance."""

    def preload(self, imports: Iterable[str]) -> None: ...
    def start(self) -> Process: ...
    def close(self) -> None: ...


def start_python(module: str, channel: int) -> "subprocess.Popen[bytes]":
    """Call a module's `main` in a new interpreter, with a channel's descriptor or handle.

    Its standard input closes when this process ends, and it does not hear Ctrl-C.
    """
    python, variables = sys.executable, os.environ | ENVIRONMENT
    options: dict[str, Any]
    if sys.platform == "win32":
        # A virtual environment's python.exe only starts the real one, which a kill must reach.
        python, variables["__PYVENV_LAUNCHER__"] = sys._base_executable, sys.executable  # type: ignore[attr-defined]
        os.set_handle_inheritable(channel, True)
        start_up = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [channel]})
        options = {"startupinfo": start_up, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        options = {"pass_fds": [channel], "start_new_session": True}
    path = [str(Path(entry).absolute()) for entry in sys.path]
    command = [python, "-P", "-c", _START.format(module), json.dumps([path, [channel]])]
    return subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=2, **options)
