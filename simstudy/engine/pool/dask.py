"""Run tasks on a Dask cluster, whose workers need not see the study's folder."""

import contextlib
import os
import uuid
import warnings
from concurrent.futures import CancelledError, Future
from pathlib import Path

import distributed

from simstudy.engine.code import libraries
from simstudy.engine.code.inputs import input_digest, input_name, input_paths
from simstudy.engine.pool import mirror
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.tasks import Outcome, Task
from simstudy.errors import InputError, Notify, RunError
from simstudy.logs import silenced

_CONNECT_SECONDS = 8
_MOST_BYTES = 1_000_000_000


class DaskPool:
    """The first task runs here, to learn which data files must travel.

    So does any task for which a worker turned out to lack a file, or to see another version.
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
            future.set_result(self._run_here(task))
            return future
        self._submitted += 1
        try:
            if self._submitted % self.capacity == 0:  # workers come and go
                self._threads = sum(self._client.nthreads().values())
            return self._executor.submit(mirror.run_task, self._shipment, task)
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
        outcome.inputs = {self._name_here(name): digest for name, digest in outcome.inputs.items()}
        if all(self._digest(name) == digest for name, digest in outcome.inputs.items()):
            return outcome
        self._shipment = None  # a new one restarts the workers that saw the wrong files
        return self._run_here(task)

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._opened.close()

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
        outcome, job = self._local.run(task), self._local.job
        for name, digest in outcome.inputs.items():
            paths = input_paths(self._folder, name)
            self._pack([path for path in paths if digest and path.is_file()])
        versions = libraries.versions(self._imports)
        files = dict(self._data_files)
        shipment = mirror.Shipment(uuid.uuid4().hex, job, files, self._imports, versions)
        self._shipment = self._client.submit(mirror.hold, shipment, pure=False)
        return outcome

    def _pack(self, paths: list[Path]) -> None:
        size = sum(map(len, self._data_files.values()))
        for path in paths:
            if path.anchor == self._folder.anchor and size + path.stat().st_size <= _MOST_BYTES:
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
