"""Run a study's tasks inside a Dask worker, in a temporary copy of the study's files.

Each task goes to a supervised child process, as it would locally. So a crash cannot take the Dask
worker with it, and a timeout can stop compiled code.
"""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeVar

import distributed

from simstudy.core.errors import RunError
from simstudy.core.messages import CallInProgress, Job
from simstudy.core.tasks import Outcome, Task
from simstudy.languages import libraries, releases
from simstudy.pool.launcher import new_launcher
from simstudy.pool.saved import Change, Changes
from simstudy.pool.supervisor import Supervisor

_IDLE_SECONDS = 5.0
_Held = TypeVar("_Held")


@dataclass(frozen=True)
class Shipment:
    """A shipment carries all that a job needs on a machine that cannot see the study's folder."""

    id: str
    job: Job
    data_files: dict[str, bytes | None]  # by their path from the study's folder; None for a folder
    imports: set[str]
    versions: dict[str, str]


class Reply(NamedTuple):
    """A reply holds a task's outcome, and what the task did to the mirror's files."""

    outcome: Outcome
    changes: list[Change]
    written: set[str]  # as in `Supervisor`


class _Mirror:
    """A mirror is a temporary copy of the study's files, with a worker process that runs in it."""

    def __init__(self, shipment: Shipment) -> None:
        if problem := libraries.differing(shipment.versions, releases.versions(shipment.imports)):
            raise RunError(problem)
        self._temporary = tempfile.TemporaryDirectory(prefix="simstudy-")
        self.root, job = Path(self._temporary.name).resolve(), shipment.job
        # Under its whole path, so that ../data still leads to the right place.
        self.folder = self.root.joinpath(*PureWindowsPath(job.folder).parts[1:])
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, content in (shipment.data_files | job.files).items():
            path = Path(os.path.normpath(self.folder / name))
            (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
            if content is not None:
                path.write_bytes(content)
        launcher = _shared_launcher()
        launcher.preload(shipment.imports)
        scratch = str(self.root / ".scratch")
        job = replace(job, folder=str(self.folder), mirror=str(self.root), scratch=scratch)
        self.supervisor = Supervisor(job, launcher)
        self.timer: threading.Timer | None = None
        self.changes: Changes | None = None

    def run(self, task: Task, overwritten: frozenset[str]) -> Reply:
        if not self.changes:
            self.supervisor.load()  # what the imports save, they have also saved at home
            self.changes = Changes(self.root, self.folder, self.supervisor.job.scratch)
        outcome = self.supervisor.run(task)
        written, self.supervisor.written = self.supervisor.written, set()
        return Reply(outcome, self.changes.take(overwritten), written)

    def add_setups(self, values: Mapping[str, bytes]) -> None:
        for name, value in values.items():
            if not (path := self.root / PureWindowsPath(name).name).exists():
                path.write_bytes(value)

    def close(self) -> None:
        self.supervisor.close()
        self._temporary.cleanup()


_shared_launcher = cache(new_launcher)
_idle: dict[_Mirror, str] = {}  # each with the id of its shipment
_busy: dict[_Mirror, str] = {}
_lock = threading.Lock()


def hold(value: _Held) -> _Held:
    """Return the value unchanged, so that Dask holds it as the result of a task.

    It then travels once to each worker, and survives the loss of one.
    """
    return value


def run_task(
    shipment: Shipment, setups: Mapping[str, bytes], task: Task, overwritten: frozenset[str]
) -> Reply:
    """Run a task in a mirror of the shipment. `setups` has the set-up values by their paths."""
    with _mirror_of(shipment) as mirror:
        mirror.add_setups(setups)
        return mirror.run(task, overwritten)


def variables(names: Iterable[str]) -> dict[str, str | None]:
    return {name: os.environ.get(name) for name in names}


def calls_in_progress(shipment_id: str) -> list[CallInProgress]:
    with _lock:
        mirrors = [mirror for mirror, key in _busy.items() if key == shipment_id]
    return [call for mirror in mirrors for call in mirror.supervisor.call_in_progress()]


@contextmanager
def _mirror_of(shipment: Shipment) -> Iterator[_Mirror]:
    """Borrow an idle mirror of the shipment, or make a new one."""
    with _lock:
        mirror = next((idle for idle, key in _idle.items() if key == shipment.id), None)
        mirror = mirror or _Mirror(shipment)
        _idle.pop(mirror, None)
        _busy[mirror] = shipment.id
        if mirror.timer:
            mirror.timer.cancel()
    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    mirror.supervisor.abandoned = lambda: state.state == "cancelled"
    try:
        yield mirror
    finally:
        with _lock:
            del _busy[mirror]
            if mirror.changes and mirror.changes.is_crowded:
                mirror.close()
            else:
                _idle[mirror] = shipment.id
                mirror.timer = threading.Timer(_IDLE_SECONDS, _retire, [mirror])
                mirror.timer.daemon = True
                mirror.timer.start()


def _retire(mirror: _Mirror) -> None:
    """Close a mirror that has stayed idle.

    No message says that a run is over, since its client may have been killed.
    """
    with _lock:
        if _idle.pop(mirror, None):
            mirror.close()
