"""The inside of a worker process."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, MutableSequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import platformdirs
from threadpoolctl import threadpool_limits

from simstudy.config.binding import Signature
from simstudy.config.document import Place
from simstudy.engine import values
from simstudy.engine.caller import Caller
from simstudy.engine.loader import Importer, signature_of
from simstudy.engine.messages import Job
from simstudy.engine.replicates import TaskRun
from simstudy.engine.watch import Watcher
from simstudy.errors import InputError
from simstudy.store.files import digest


@dataclass
class Loaded:
    """What came of importing a job's functions."""

    signatures: dict[Place, Signature] = field(default_factory=dict)
    problems: dict[Place, str] = field(default_factory=dict)


def load(job: Job) -> tuple[dict[Place, Callable[..., Any]], Loaded]:
    os.chdir(job.folder)  # so that the study's relative paths mean the same from anywhere
    _isolate_numba_cache(job)
    importer, functions, loaded = Importer(job), {}, Loaded()
    failed = set()
    for place, target in job.targets.items():
        if (target.root, target.module) in failed:
            continue
        try:
            functions[place] = importer.function(target)
            use = f"{target.module}:{target.function}"
            loaded.signatures[place] = signature_of(functions[place], use)
        except InputError as problem:
            loaded.problems[place] = str(problem)
        except BaseException as error:
            failed.add((target.root, target.module))
            loaded.problems[place] = f"cannot import {target.module}: {values.error_line(error)}"
    return functions, loaded


def _isolate_numba_cache(job: Job) -> None:
    """numba's `cache=True` misses an edit to a callee's file, so each version gets a folder."""
    if any(b"numba" in source for source in job.files.values()):
        import numba

        version = digest(repr(sorted(job.files.items())).encode())
        root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("simstudy")
        numba.config.CACHE_DIR = str(Path(root, "studies", version))


def serve(connection: Connection, slot: MutableSequence[float]) -> None:
    _tie_to_parent()
    with contextlib.suppress(EOFError, ConnectionError):
        job = connection.recv()
        watcher = Watcher(job.folder, connection.send)
        for name in job.inputs:
            watcher.include(name)
        functions, loaded = load(job)
        threadpool_limits(1)
        caller = Caller(functions, slot)
        caller.collect_warnings()
        connection.send(loaded)
        while True:
            outcome = TaskRun(connection.recv(), caller, job.timeout).outcome()
            outcome.changed = watcher.changed()
            connection.send(outcome)


def _tie_to_parent() -> None:
    """Leave Ctrl-C and stdout to the parent, and die with it, even inside compiled code."""
    os.environ.pop("PYTHONSAFEPATH", None)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    parent = multiprocessing.parent_process()
    assert parent
    if sys.platform != "win32":
        os.setsid()  # a group of its own, so that a kill also takes the processes it starts
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    else:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        import fcntl

        # The kernel kills the group when the parent's end of this pipe closes. A thread could
        # not, while compiled code holds the interpreter's lock.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def leave_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
