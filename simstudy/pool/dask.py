"""Run tasks on a Dask cluster, whose workers need not see the study's folder.

Dask sets no time limit on most of its calls, so a silent scheduler would hold them for ever. While
rows are computed, we therefore only start calls, and look later for their answers. A run ends once
it has waited `_PATIENCE_SECONDS` with neither a finished task nor word that there are workers.
"""

import asyncio
import contextlib
import os
import threading
import uuid
import warnings
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import distributed

from simstudy.core.errors import InputError, Notify, RunError, duration
from simstudy.core.logs import silenced
from simstudy.core.messages import CallInProgress
from simstudy.core.tasks import Outcome, Task
from simstudy.inputs import names as inputs
from simstudy.languages import releases
from simstudy.languages.modules import relative_name
from simstudy.pool import mirror, saved
from simstudy.pool.supervisor import Supervisor

_CONNECT_SECONDS = 8
_ASK_SECONDS = 3  # between two looks at what the workers are doing
_PATIENCE_SECONDS = 120  # long enough for Dask to restart a worker that died
_ASSUMED_WORKERS = 32  # while a cluster's workers still wait in its queue
_CLOSE_SECONDS = 3
_MOST_BYTES = 1_000_000_000  # of the data files that are sent


class DaskPool:
    """This pool runs tasks on a Dask cluster, and sends it the study's code and data files.

    The first task is tried on this machine, to learn which data files must be sent. A task is also
    run here if its worker turned out to lack a file, or to see another version of it. The files
    that a task saves on its worker are saved here.
    """

    def __init__(
        self,
        local: Supervisor,
        cluster: str | distributed.Client,
        notify: Notify,
    ) -> None:
        self._local, self._imports = local, set(local.job.imports)
        self._folder = Path(local.job.folder)
        self._home = saved.Home(self._folder)
        self._tried: tuple[object, ...] = ()  # the first task, until the cluster has run it too
        self._data_files: dict[str, bytes | None] = dict.fromkeys(self._home.subfolders())
        self._too_large: set[str] = set()
        self._digests: dict[str, str | None] = {}
        self._shipment: distributed.Future[mirror.Shipment] | None = None
        self._shipment_id = ""
        self._held: dict[str, object] = {}  # set-up values, as futures
        self._pack(sorted(local.job.named_inputs))
        self._calls: list[CallInProgress] = []
        self._tasks = weakref.WeakSet[distributed.Future[Any]]()
        self._questions: dict[str, tuple[float, Future[Any]]] = {}  # with the time of asking
        with contextlib.ExitStack() as opened:
            opened.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="distributed")
            if isinstance(cluster, str):
                opened.enter_context(silenced("distributed", "distributed.client"))
                cluster = _connect(cluster)
                opened.callback(cluster.close, timeout=_CLOSE_SECONDS)
            self._client, self._address = cluster, getattr(cluster.scheduler, "address", "")
            try:
                self._threads = sum(
                    self._start(cluster.nthreads).result(_PATIENCE_SECONDS).values()
                )
            except Exception as error:
                raise self._lost(error) from None
            opened.callback(self._cancel_our_tasks)
            self._opened = opened.pop_all()
        self._had_workers, self._has_none = bool(self._threads), False
        self._waited, self._looked = 0.0, monotonic()
        if not self._threads:
            notify(
                f"The scheduler at {self._address} has no workers yet. Waiting for some to join."
            )

    @property
    def capacity(self) -> int:
        """Only the first task until it has been tried here, and then enough that none idles."""
        return 2 * self._threads + 2 if self._shipment else 1

    @property
    def size(self) -> int:
        return self._threads or _ASSUMED_WORKERS

    def early_outcomes(self) -> Iterator[tuple[Task, Outcome]]:
        return iter(())

    def submit(self, task: Task) -> Future[Any]:
        """Send a task to the cluster. The first is only tried here, and comes back unfinished."""
        if not self._shipment:
            future: Future[Outcome] = Future()
            here = self._run_here(task)  # its rows are dropped, so that all come from the cluster
            future.set_result(Outcome(unfinished=[task], reads=here.reads))
            self._tried = _identity(task)
            return future
        try:
            setup, overwritten = self._setup(task), self._home.overwritten
            remote = self._submit(mirror.run_task, self._shipment, setup, task, overwritten)
            # Dask's own executor leaves a future pending for ever if fetching its result fails.
            return self._start(remote.result)
        except Exception as error:
            failed: Future[Outcome] = Future()
            failed.set_exception(error)  # raised later, after the finished rows have been taken
            return failed

    def outcome(self, future: Future[Any], task: Task) -> Outcome:
        """Return a task's outcome, running it again here if its worker may have missed a file."""
        try:
            reply: Outcome | mirror.Reply = future.result()
        except distributed.KilledWorker as error:
            # Dask has already tried it on other workers, as often as its settings allow.
            raise RunError(
                f"a task on the Dask cluster at {self._address} lost its worker each time it was "
                f"tried ({error.allowed_failures + 1} in all). "
                "Check the workers' logs, and their limits on memory and time"
            ) from None
        except RunError:
            raise
        except Exception as error:
            raise self._lost(error) from None
        self._waited = 0.0
        if isinstance(reply, Outcome):  # of the first task's trial
            return reply
        outcome, changes, written = reply
        if self._tried == _identity(task):  # its trial has saved its files already
            self._tried, changes = (), []
        if self._saw_other_files(outcome):  # a new shipment restarts the workers that saw them
            return self._home.learn(changes, partial(self._run_here, task))
        # After an OS error, compiled code may have missed a file out of the watcher's sight.
        if outcome.met_os_error or not self._home.can_make(changes):
            return self._home.learn(changes, partial(self._local.run, task))
        self._local.written.update(written)
        self._home.make(changes)
        return outcome

    def require_alive(self) -> None:
        """Raise a RunError if the cluster stays silent too long, or its workers stay lost."""
        # A long gap between two looks was spent here, on a local task or suspended by Ctrl-Z.
        # The cluster was asked nothing meanwhile, so the gap must not count against it in full.
        self._waited += min(monotonic() - self._looked, _ASK_SECONDS)
        self._looked = monotonic()
        if (threads := self._latest("threads", self._client.nthreads)) is not None:
            self._threads = sum(threads.values())
            self._had_workers |= bool(self._threads)
            self._has_none = self._had_workers and not self._threads
            if not self._has_none:  # the first worker may wait in a queue for any length of time
                self._waited = 0.0
        if self._waited > _PATIENCE_SECONDS:
            trouble = "has had no workers" if self._has_none else "has not answered"
            raise RunError(
                f"the Dask cluster at {self._address} {trouble} for {duration(_PATIENCE_SECONDS)}. "
                "Check that its scheduler and workers are up"
            )

    def unlike_home(self) -> list[str]:
        """List the environment variables that differ on the cluster, and files too big to send."""
        names = [name for name in self._local.job.spelled_names if name.isidentifier()]
        here, differing = mirror.variables(names), set()
        with contextlib.suppress(Exception):
            asked = self._start(lambda: self._client.run(mirror.variables, names))
            for there in asked.result(_CONNECT_SECONDS).values():
                differing |= {name for name in names if there[name] != here[name]}
        variables = [f"the environment variable {name}" for name in sorted(differing)]
        return variables + [f"{name}, which is past the limit of 1 GB" for name in self._too_large]

    def calls_in_progress(self) -> list[CallInProgress]:
        found = self._latest(
            "calls", lambda: self._client.run(mirror.calls_in_progress, self._shipment_id)
        )
        if found is not None:
            self._calls = [call for calls in found.values() for call in calls]
        return self._calls

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._opened.close()
        self._home.close()

    def _start(self, call: Callable[[], Awaitable[Any]]) -> Future[Any]:
        """Make a call in the client's own thread, where Dask's methods do not block."""

        async def answer() -> Any:
            return await call()

        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(answer(), loop.asyncio_loop)

    def _latest(self, topic: str, ask: Callable[[], Awaitable[Any]]) -> Any:
        """Ask the cluster a question every few seconds, and return any new answer, or else None."""
        answer = None
        if topic in self._questions:
            asked, future = self._questions[topic]
            if not future.done() or monotonic() - asked < _ASK_SECONDS:
                return None
            del self._questions[topic]
            with contextlib.suppress(Exception):  # a failure counts as silence
                answer = future.result()
        with contextlib.suppress(Exception):
            self._questions[topic] = monotonic(), self._start(ask)
        return answer

    def _submit(self, function: Callable[..., Any], *arguments: object) -> distributed.Future[Any]:
        try:
            remote: distributed.Future[Any] = self._client.submit(function, *arguments, pure=False)
        except Exception as error:
            raise self._lost(error) from None
        self._tasks.add(remote)
        return remote

    def _cancel_our_tasks(self) -> None:
        """Cancel only this run's tasks, since the caller's client may have others."""
        ours = list(self._tasks)
        self._start(lambda: self._client.cancel(ours)).result(_CONNECT_SECONDS)

    def _setup(self, task: Task) -> dict[str, object]:
        paths = {path for call in task.calls for path in call.setups.values()}
        for path in paths - self._held.keys():
            self._held[path] = self._submit(mirror.hold, Path(path).read_bytes())
        return {path: self._held[path] for path in paths}

    def _saw_other_files(self, outcome: Outcome) -> bool:
        """Say whether the worker read files that are missing there or differ from this machine's.

        This also renames the outcome's reads as they are known here, and packs the missed files.
        """
        outcome.reads = [read._replace(name=self._name_here(read.name)) for read in outcome.reads]
        missed = [read.name for read in outcome.reads if self._digest(read.name) != read.digest]
        for name in missed:
            if name.startswith(inputs.VARIABLE):  # its value may be a secret, so it is never sent
                raise InputError(
                    f"the study reads {inputs.in_words(name)}, which a Dask worker does not share "
                    "with this machine. Start the workers with the same value, or, if it changes "
                    "no row, read it from `os.environ.copy()`"
                )
        self._pack(missed)
        return bool(missed)

    def _lost(self, error: BaseException) -> RunError:
        reason = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":.")
        return RunError(
            f"the Dask cluster at {self._address} failed ({reason}). "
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
        versions = releases.versions(self._imports)
        job = replace(self._local.job, versions=self._local.load().versions)
        shipment = mirror.Shipment(self._shipment_id, job, files, self._imports, versions)
        self._shipment = self._submit(mirror.hold, shipment)

    def _pack(self, names: list[str]) -> None:
        """Add these inputs to the data files to be sent, as far as the limit on size allows."""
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


def _identity(task: Task) -> tuple[object, ...]:
    return task.first, [(end.name, end.where) for end in task.ends]


def _connect(address: str) -> distributed.Client:
    connected: Future[distributed.Client] = Future()

    def connect() -> None:
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            connected.set_result(client)
        except Exception as error:
            connected.set_exception(error)

    # Dask's own limit does not cover a scheduler that takes the call and then says nothing.
    # Ours is the longer one, so that Dask can give its reason where it has one.
    threading.Thread(target=connect, daemon=True).start()
    try:
        return connected.result(2 * _CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach the Dask scheduler at {address}: {str(error) or 'no answer'}. "
            "Check the address, and that `dask scheduler` is running there"
        ) from None
