"""A progress bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from simstudy.cli.messages import notify
from simstudy.engine.run import ShowProgress
from simstudy.report.digits import duration

_FIRST_LINE, _LONGEST_SILENCE = 5.0, 300.0  # seconds


def _status(done: int, total: int, seconds_left: float | None) -> str:
    left = "" if seconds_left is None else f", about {duration(max(seconds_left, 2))} left"
    return f"{done:,} of {total:,} rows{left}"


@contextmanager
def progress() -> Iterator[ShowProgress]:
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = BarColumn(), TaskProgressColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda done, total, seconds_left: bar.update(
            task, completed=done, total=total, description=_status(done, total, seconds_left)
        )


def _log_lines() -> ShowProgress:
    pause, last = _FIRST_LINE, monotonic()

    def show(done: int, total: int, seconds_left: float | None) -> None:
        nonlocal pause, last
        if monotonic() - last > pause:
            notify(_status(done, total, seconds_left))
            pause, last = min(1.5 * pause, _LONGEST_SILENCE), monotonic()

    return show
