"""Run the set-up step once for each distinct set of its arguments."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import LifoQueue
from typing import Any

from simstudy.design import Condition, describe
from simstudy.engine.plan import Plan
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.tasks import FrameTask, Outcome, SetupTask
from simstudy.errors import RunError

Map = Callable[[Sequence[Any]], Iterable[Outcome]]


def set_up(plan: Plan, conditions: Iterable[Condition], folder: Path, run_all: Map) -> None:
    """Give the plan the values that it lacks for those conditions. Their files go in `folder`."""
    if not plan.study.setup:
        return
    needed = frozenset(name for entry in plan.study.report for name in entry.outputs.values())
    calls = {identity: call for call, identity in map(plan.setup_call, conditions)}
    tasks = {
        identity: SetupTask(call, str(folder.absolute()), needed)
        for identity, call in calls.items()
        if identity not in plan.setups
    }
    for (identity, task), outcome in zip(tasks.items(), run_all(list(tasks.values())), strict=True):
        if not outcome.value:
            assert outcome.stop
            arguments = describe(task.call.arguments)
            raise RunError(
                f"with {arguments}, {outcome.stop.message}" if arguments else outcome.stop.message
            )
        plan.setups[identity] = outcome.value


@contextmanager
def in_new_workers(model: Supervisor, count: int) -> Iterator[Map]:
    """Workers of their own, so that what these functions leave behind reaches no replicate."""
    supervisors, idle = [model.another() for _ in range(count)], LifoQueue[Supervisor]()
    for supervisor in supervisors:
        idle.put(supervisor)

    def run(task: SetupTask | FrameTask) -> Outcome:
        supervisor = idle.get()
        try:
            return supervisor.once(task)
        finally:
            idle.put(supervisor)

    threads = ThreadPoolExecutor(count)
    try:
        yield lambda tasks: threads.map(run, tasks)
    finally:
        for supervisor in supervisors:
            supervisor.interrupt()
        threads.shutdown(cancel_futures=True)
        for supervisor in supervisors:
            supervisor.close()
