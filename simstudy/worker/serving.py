"""Run a worker process: load the study's functions, then carry out tasks as they arrive."""

import contextlib
import mmap
import os
import sys
from collections.abc import Iterable, MutableSequence
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from simstudy.core.errors import InputError
from simstudy.core.messages import PYTHON, REPLICATE, SLOT_SIZE, Channel, Job, Loaded
from simstudy.core.tasks import Errand, Outcome, Task
from simstudy.languages.foreign import Foreign
from simstudy.languages.libraries import differing
from simstudy.languages.python import library_settings
from simstudy.languages.python.loader import Importer, signature_of
from simstudy.languages.table import LANGUAGES
from simstudy.worker import exceptions, slips
from simstudy.worker.caller import Caller
from simstudy.worker.evaluation import Evaluation
from simstudy.worker.replaying import Replay, replayed
from simstudy.worker.reusing import Reusing
from simstudy.worker.scratch import ScratchFiles
from simstudy.worker.watch import Watcher


def load(job: Job, slot: MutableSequence[float]) -> tuple[Caller, Loaded]:
    """Load the job's functions, and return their caller with their signatures and any problems."""
    os.chdir(job.folder)  # so that the study's relative paths mean the same from anywhere
    _isolate_numba_cache(job)
    loader_for = cache(lambda language: LANGUAGES[language].part("loader")(job))
    importer: Importer = loader_for(PYTHON)
    library_settings.apply(job.library_settings)
    functions, loaded, failed = {}, Loaded(), set()
    for target in job.files_of:
        if (target.root, target.module) in failed or (job.only and target not in job.only):
            continue
        try:
            functions[target] = loader_for(target.language).function(target)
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
            loaded.problems[target] = f"cannot import {name}: {exceptions.error_line(error)}"
    loaded.packages = importer.own_packages()
    return Caller(functions, importer, slot), loaded


def shared_slot(path: str) -> Any:
    """Map a file of numbers into memory that the worker and its supervisor both see."""
    if sys.platform == "win32":  # which cannot delete a mapped file, but can name plain memory
        return memoryview(mmap.mmap(-1, 8 * SLOT_SIZE, Path(path).name)).cast("d")
    with Path(path).open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")


def _isolate_numba_cache(job: Job) -> None:
    """Keep numba's cache for one run only, as it misses a change in a global or a callee."""
    if any(b"numba" in source for source in job.files.values()):
        import numba

        numba.config.CACHE_DIR = job.scratch


def serve(connection: Channel) -> None:
    """Receive a job, then answer each task with its outcome until the connection closes."""
    sys.stdout = sys.stderr  # the run's stdout is for its tables
    slips.refuse_breakpoints()
    with contextlib.suppress(EOFError, ConnectionError):
        slot = shared_slot(connection.recv())
        connection.send(None)
        job = connection.recv()
        scratch = ScratchFiles(connection)
        watcher = Watcher(job, connection.send, scratch)
        caller, loaded = load(job, slot)
        watcher.step = lambda: caller.current.name if caller.current else ""
        watcher.effects = caller.effects
        scratch.replicate = lambda: int(slot[REPLICATE]) if caller.current else None
        with watcher.looking_away():  # it looks up the path of every loaded library
            threadpool_limits(1)
        caller.collect_warnings()
        connection.send(loaded)
        while True:
            for outcome in _outcomes(connection.recv(), caller, connection):
                watcher.end_task()
                if outcome.is_last:
                    scratch.end_task()
                connection.send(outcome)


def _outcomes(work: Task | Errand, caller: Caller, connection: Channel) -> Iterable[Outcome]:
    if isinstance(work, Errand):
        caller.start(work.calls)
        return [work.work(work.call, caller)]
    if isinstance(work, Replay):
        return [replayed(work, caller, connection)]
    if work.memory:
        return Reusing(work, caller, work.memory).outcomes()
    return Evaluation(work, caller).outcomes()
