"""Run tasks on a Dask cluster, whose workers need not see the study's folder."""

import contextlib
import os
import uuid
import warnings
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from pathlib import Path
from time import monotonic

import distributed

from simstudy.engine.modules import relative_name
from simstudy.engine.pool import mirror
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.staleness import inputs, libraries
from simstudy.engine.steps import StudyCode
from simstudy.engine.tasks import CallInProgress, Outcome, Task
from simstudy.errors import InputError, Notify, RunError
from simstudy.logs import silenced

_CONNECT_SECONDS = 8
_ASK_SECONDS = 3  # between two looks at what the workers are doing
_MOST_BYTES = 1_000_000_000


class DaskPool:
    """The first task is tried here, to learn which data files must travel.

    So is any task for which a worker turned out to lack a file, or to see another version.
    """

    def __init__(
        self,
        local: Supervisor,
        cluster: str | distributed.Client,
        code: StudyCode,
        notify: Notify,
    ) -> None:
        self._local, self._imports, self._folder = local, code.imports, Path(local.job.folder)
        self._data_files: dict[str, bytes | None] = {}
        self._too_large: set[str] = set()
        self._digests: dict[str, str | None] = {}
        self._shipment: distributed.Future[mirror.Shipment] | None = None
        self._shipment_id = ""
        self._held: dict[str, object] = {}  # set-up values, as futures
        self._pack([name for step in code.steps.values() for name in step.declared | step.spelled])
        self._calls: tuple[float, list[CallInProgress]] = monotonic(), []
        with contextlib.ExitStack() as opened:
            opened.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="distributed")
            if isinstance(cluster, str):
                opened.enter_context(silenced("distributed"))
                cluster = _connect(cluster)
                opened.callback(cluster.close, timeout=3)
            self._client, self._address = cluster, getattr(cluster.scheduler, "address", "")
            try:
                self._executor = cluster.get_executor(pure=False)
                self._threads, self._submitted = sum(cluster.nthreads().values()), 0
            except Exception as error:
                raise self._lost(error) from None
            opened.callback(self._executor.shutdown, wait=False)  # cancels our tasks alone
            self._opened = opened.pop_all()
        if not self._threads:
            notify(
                f"The scheduler at {self._address} has no workers yet. Waiting for some to join."
            )

    @property
    def capacity(self) -> int:
        return 2 * self._threads + 2 if self._shipment else 1

    def submit(self, task: Task) -> Future[Outcome]:
        if not self._shipment:
            future: Future[Outcome] = Future()
            here = self._run_here(task)  # whose rows would be the only ones made on this machine
            future.set_result(Outcome(unfinished=[task], reads=here.reads))
            return future
        self._submitted += 1
        try:
            if self._submitted % self.capacity == 0:  # workers come and go
                self._threads = sum(self._client.nthreads().values())
            return self._executor.submit(mirror.run_task, self._shipment, self._setup(task), task)
        except Exception as error:
            raise self._lost(error) from None

    def outcome(self, future: Future[Outcome], task: Task) -> Outcome:
        try:
            outcome = future.result()
        except distributed.KilledWorker:
            return Outcome(unfinished=[task])
        except RunError:
            raise
        except (Exception, CancelledError) as error:
            raise self._lost(error) from None
        if self._saw_other_files(outcome):
            return self._run_here(task)  # and a new shipment restarts the workers that saw them
        # Compiled code may have missed a file out of the watcher's sight.
        return self._local.run(task) if outcome.met_os_error else outcome

    def unlike_home(self) -> list[str]:
        names = [name for name in self._local.job.spelled_names if name.isidentifier()]
        here, differing = mirror.variables(names), set()
        with contextlib.suppress(Exception):
            for there in self._client.run(mirror.variables, names).values():
                differing |= {name for name in names if there[name] != here[name]}
        variables = [f"the environment variable {name}" for name in sorted(differing)]
        return variables + [f"{name}, which is past the limit of 1 GB" for name in self._too_large]

    def calls_in_progress(self) -> list[CallInProgress]:
        if monotonic() - self._calls[0] > _ASK_SECONDS:
            with contextlib.suppress(Exception):
                found = self._client.run(mirror.calls_in_progress, self._shipment_id)
                self._calls = monotonic(), [call for calls in found.values() for call in calls]
        return self._calls[1]

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._opened.close()

    def _setup(self, task: Task) -> dict[str, object]:
        if task.setup and task.setup not in self._held:
            value = Path(task.setup).read_bytes()
            self._held[task.setup] = self._client.submit(mirror.hold, value, pure=False)
        return {task.setup: self._held[task.setup]} if task.setup else {}

    def _saw_other_files(self, outcome: Outcome) -> bool:
        """Also gives its reads the names that they have here, and packs what was missed."""
        outcome.reads = [read._replace(name=self._name_here(read.name)) for read in outcome.reads]
        missed = [read.name for read in outcome.reads if self._digest(read.name) != read.digest]
        self._pack(missed)
        return bool(missed)

    def _lost(self, error: BaseException) -> RunError:
        return RunError(
            f"the Dask cluster at {self._address} failed ({type(error).__name__}: {error}). "
            "Check that it is up, and that its scheduler and workers have this simstudy"
        )

    def _name_here(self, name: str) -> str:
        prefix, path, kind = inputs.split(name)
        here = inputs.input_name(os.path.normpath(self._folder / path), self._folder)
        return inputs.joined(prefix, here, kind)

    def _digest(self, name: str) -> str | None:
        if name not in self._digests:
            self._digests[name] = inputs.input_digest(self._folder, name)
        return self._digests[name]

    def _run_here(self, task: Task) -> Outcome:
        outcome = self._local.run(task)
        self._ship([read.name for read in outcome.reads])
        return outcome

    def _ship(self, names: list[str]) -> None:
        self._pack(names)
        self._shipment_id, files = uuid.uuid4().hex, dict(self._data_files)
        versions = libraries.versions(self._imports)
        job = replace(self._local.job, versions=self._local.load().versions)
        shipment = mirror.Shipment(self._shipment_id, job, files, self._imports, versions)
        self._shipment = self._client.submit(mirror.hold, shipment, pure=False)

    def _pack(self, names: list[str]) -> None:
        room = _MOST_BYTES - sum(len(content or b"") for content in self._data_files.values())
        for path in (path for name in names for path in inputs.input_paths(self._folder, name)):
            name = relative_name(path, self._folder)
            if name in self._data_files or path.anchor != self._folder.anchor:
                continue
            if path.is_dir():
                self._data_files[name] = None
            elif path.is_file() and path.stat().st_size > room:
                self._too_large.add(name)
            elif path.is_file():
                self._data_files[name] = content = path.read_bytes()
                room -= len(content)


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach the Dask scheduler at {address}: {error}. "
            "Check the address, and that `dask scheduler` is running there"
        ) from None
