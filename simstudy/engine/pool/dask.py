"""Run tasks on a Dask cluster, whose workers need not see the study's folder."""

import contextlib
import os
import threading
import uuid
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from pathlib import Path
from time import monotonic

import distributed

from simstudy.engine.pool import mirror
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.staleness import libraries
from simstudy.engine.staleness.inputs import input_digest, input_name, input_paths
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
        imports: set[str],
        notify: Notify,
    ) -> None:
        self._local, self._imports, self._folder = local, imports, Path(local.job.folder)
        self._data_files: dict[str, bytes] = {}
        self._digests: dict[str, str | None] = {}
        self._shipment: distributed.Future[mirror.Shipment] | None = None
        self._shipment_id, self._shipping = "", threading.Lock()
        self._held: dict[str, object] = {}  # set-up values, as futures
        self._auditor = local.another()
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
            return self._executor.submit(
                mirror.run_task, self._shipment, self._setups([task]), task
            )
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
        if self._saw_other_files([outcome]):
            return self._run_here(task)  # and a new shipment restarts the workers that saw them
        # Compiled code may have missed a file out of the watcher's sight.
        return self._local.run(task) if outcome.met_os_error else outcome

    def recompute(self, tasks: Sequence[Task], budget: float) -> list[list[Outcome]]:
        """On a worker, unless none can be given the files."""
        for _ in range(2):
            if shipment := self._shipment:
                try:
                    found = self._executor.submit(
                        mirror.recompute, shipment, self._setups(tasks), tasks, budget
                    ).result()
                except RunError:
                    raise
                except (Exception, CancelledError) as error:
                    raise self._lost(error) from None
                outcomes = [outcome for own in found for outcome in own]
                if not (
                    self._saw_other_files(outcomes) or any(one.met_os_error for one in outcomes)
                ):
                    return found
            found = self._auditor.recompute(tasks, budget)
            self._ship([read.name for own in found for outcome in own for read in outcome.reads])
        return found

    def calls_in_progress(self) -> list[CallInProgress]:
        if monotonic() - self._calls[0] > _ASK_SECONDS:
            with contextlib.suppress(Exception):
                found = self._client.run(mirror.calls_in_progress, self._shipment_id)
                self._calls = monotonic(), [call for calls in found.values() for call in calls]
        return self._calls[1]

    def close(self) -> None:
        self._auditor.interrupt()
        with contextlib.suppress(Exception):
            self._opened.close()

    def _setups(self, tasks: Sequence[Task]) -> dict[str, object]:
        paths = {task.setup for task in tasks if task.setup}
        with self._shipping:
            for path in paths - self._held.keys():
                self._held[path] = self._client.submit(
                    mirror.hold, Path(path).read_bytes(), pure=False
                )
        return {path: self._held[path] for path in paths}

    def _saw_other_files(self, outcomes: list[Outcome]) -> bool:
        """Also gives their reads the names that they have here, and packs what was missed."""
        missed = []
        for outcome in outcomes:
            reads = [read._replace(name=self._name_here(read.name)) for read in outcome.reads]
            outcome.reads = [read for read in reads if not read.only_sought]
            missed += [
                read.name for read in outcome.reads if self._digest(read.name) != read.digest
            ]
            missed += [read.name for read in reads if read.only_sought and self._is_here(read.name)]
        self._pack(missed)
        return bool(missed)

    def _is_here(self, name: str) -> bool:
        """Libraries look for settings of their own elsewhere, which need not be alike."""
        path = self._folder / name
        return path.is_relative_to(self._folder.parent) and os.path.lexists(path)

    def _lost(self, error: BaseException) -> RunError:
        return RunError(
            f"the Dask cluster at {self._address} failed ({type(error).__name__}: {error}). "
            "Check that it is up, and that its scheduler and workers have this simstudy"
        )

    def _name_here(self, name: str) -> str:
        path = Path(os.path.normpath(self._folder / name))
        return input_name(path, self._folder) + "/" * name.endswith("/")

    def _digest(self, name: str) -> str | None:
        if name not in self._digests:
            self._digests[name] = input_digest(self._folder, name)
        return self._digests[name]

    def _run_here(self, task: Task) -> Outcome:
        outcome = self._local.run(task)
        self._ship([read.name for read in outcome.reads])
        return outcome

    def _ship(self, names: list[str]) -> None:
        self._pack(names)
        with self._shipping:
            self._shipment_id, files = uuid.uuid4().hex, dict(self._data_files)
            versions = libraries.versions(self._imports)
            job = replace(self._local.job, versions=self._local.load().versions)
            shipment = mirror.Shipment(self._shipment_id, job, files, self._imports, versions)
            self._shipment = self._client.submit(mirror.hold, shipment, pure=False)

    def _pack(self, names: list[str]) -> None:
        paths = [path for name in dict.fromkeys(names) for path in input_paths(self._folder, name)]
        with self._shipping:
            size = sum(map(len, self._data_files.values()))
            for path in paths:
                if (
                    path.is_file()
                    and path.anchor == self._folder.anchor
                    and size + path.stat().st_size <= _MOST_BYTES
                ):
                    name = Path(os.path.relpath(path, self._folder)).as_posix()
                    size += len(self._data_files.setdefault(name, path.read_bytes()))


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach the Dask scheduler at {address}: {error}. "
            "Check the address, and that `dask scheduler` is running there"
        ) from None
