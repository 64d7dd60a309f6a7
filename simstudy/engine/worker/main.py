"""The inside of a worker process."""

import contextlib
import mmap
import os
import sys
from collections.abc import MutableSequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import platformdirs
from threadpoolctl import threadpool_limits

from simstudy.engine.languages.foreign import Foreign
from simstudy.engine.staleness.libraries import differing
from simstudy.engine.staleness.watch import Watcher
from simstudy.engine.tasks import FrameTask, Job, Loaded, SetupTask
from simstudy.engine.worker import values
from simstudy.engine.worker.caller import Caller
from simstudy.engine.worker.frames import apply
from simstudy.engine.worker.loader import Importer, signature_of
from simstudy.engine.worker.replicates import TaskRunner
from simstudy.engine.worker.setup import set_up
from simstudy.errors import InputError
from simstudy.store.files import digest


def load(job: Job, slot: MutableSequence[float]) -> tuple[Caller, Loaded]:
    os.chdir(job.folder)  # so that the study's relative paths mean the same from anywhere
    _isolate_numba_cache(job)
    importer, functions, loaded = Importer(job), {}, Loaded()
    failed = set()
    for target in job.targets:
        if (target.root, target.module) in failed:
            continue
        try:
            functions[target] = importer.function(target)
            loaded.signatures[target] = signature_of(functions[target], str(target))
            if isinstance(function := functions[target], Foreign):
                loaded.versions[target] = function.versions
                if differences := differing(job.versions.get(target, {}), function.versions):
                    raise InputError(differences)
        except InputError as problem:
            loaded.problems[target] = str(problem)
        except BaseException as error:
            failed.add((target.root, target.module))
            name = target.module or target.function
            loaded.problems[target] = f"cannot import {name}: {values.error_line(error)}"
    return Caller(functions, importer.generators, slot), loaded


def shared_slot(path: str) -> Any:
    """The numbers in a file, as memory that the worker and its supervisor both see."""
    with Path(path).open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")


def _isolate_numba_cache(job: Job) -> None:
    """numba's `cache=True` misses an edit to a callee's file, so each version gets a folder."""
    if any(b"numba" in source for source in job.files.values()):
        import numba

        version = digest(repr(sorted(job.files.items())).encode())
        root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("simstudy")
        numba.config.CACHE_DIR = str(Path(root, "studies", version))


def serve(connection: Connection) -> None:
    sys.stdout = sys.stderr  # the run's stdout is for its tables
    with contextlib.suppress(EOFError, ConnectionError):
        slot = shared_slot(connection.recv())
        connection.send(None)
        job = connection.recv()
        watcher = Watcher(Path(job.folder), connection.send)
        if job.is_mirrored:
            watcher.report_what_is_sought()
        for name in job.inputs:
            watcher.include(name)
        caller, loaded = load(job, slot)
        watcher.step = lambda: caller.current.name if caller.current else ""
        threadpool_limits(1)
        caller.collect_warnings()
        connection.send(loaded)
        while True:
            task = connection.recv()
            if isinstance(task, SetupTask):
                outcome = set_up(task, caller)
            elif isinstance(task, FrameTask):
                outcome = apply(task, caller)
            else:
                outcome = TaskRunner(task, caller, job.timeout).outcome()
            outcome.changed = watcher.changed()
            connection.send(outcome)
