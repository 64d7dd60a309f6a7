"""The part of a cluster run that happens inside a Dask worker.

Each task goes to a supervised child process, as it would locally. So a crash cannot take the
Dask worker with it, and a timeout can stop compiled code.
"""

import multiprocessing
import os
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import distributed

from simstudy.engine import libraries, processes
from simstudy.engine.lane import Lane
from simstudy.engine.messages import Job, Outcome, Task
from simstudy.errors import RunError

_IDLE_SECONDS = 5.0


@dataclass(frozen=True)
class Shipment:
    """A job with all that it needs on a machine that cannot see the study's folder."""

    id: str
    job: Job
    data_files: dict[str, bytes]
    imports: set[str]
    versions: dict[str, str]


class _Mirror:
    """A copy of the study's files, and a worker process that runs in it."""

    def __init__(self, shipment: Shipment) -> None:
        here = libraries.versions(shipment.imports)
        if differences := [
            f"{name} is {here.get(name, 'missing')} there and {version} here"
            for name, version in shipment.versions.items()
            if here.get(name) != version
        ]:
            raise RunError(f"a Dask worker's libraries differ: {'; '.join(differences)}")
        self._temporary = tempfile.TemporaryDirectory(prefix="simstudy-")
        self.root, job = Path(self._temporary.name).resolve(), shipment.job
        folder = self._copy_of(job.folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in (shipment.data_files | job.files).items():
            path = self._copy_of(job.folder / name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        multiprocessing.current_process().daemon = False  # a daemon may not have children
        processes.start_server(shipment.imports)
        self.lane = Lane(replace(job, folder=folder))
        self.timer: threading.Timer | None = None

    def _copy_of(self, path: Path) -> Path:
        """Under its whole path, so that ../data still leads to the right place."""
        return self.root.joinpath(*Path(os.path.normpath(path)).parts[1:])

    def close(self) -> None:
        self.lane.close()
        self._temporary.cleanup()


_idle: dict[_Mirror, str] = {}
_lock = threading.Lock()


def hold(shipment: Shipment) -> Shipment:
    """As a task's result, and unlike scattered data, a shipment survives the loss of a worker."""
    return shipment


def run_task(shipment: Shipment, task: Task) -> Outcome:
    with _lock:
        mirror = next((one for one, key in _idle.items() if key == shipment.id), None)
        mirror = mirror or _Mirror(shipment)
        _idle.pop(mirror, None)
        if mirror.timer:
            mirror.timer.cancel()
    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    mirror.lane.abandoned = lambda: state.state == "cancelled"
    try:
        outcome = mirror.lane.run(task)
    finally:
        with _lock:
            _idle[mirror] = shipment.id
            mirror.timer = threading.Timer(_IDLE_SECONDS, _retire, [mirror])
            mirror.timer.daemon = True
            mirror.timer.start()
    outcome.inputs = {
        name.removeprefix(str(mirror.root)): digest for name, digest in outcome.inputs.items()
    }
    return outcome


def _retire(mirror: _Mirror) -> None:
    """No message says that a run is over, since its client may have been killed."""
    with _lock:
        if _idle.pop(mirror, None):
            mirror.close()
