"""Let a run tell its caller what is going on."""

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import Any, NamedTuple

from simstudy.core.errors import duration, printable

_FIRST_LINE, _LONGEST_SILENCE = 5.0, 300.0  # seconds
_TOO_SHORT_TO_SHOW, _BETWEEN_NEWS = 2.0, 0.1  # seconds


class Progress(NamedTuple):
    """This says how far some work has got, and prints as a line of progress."""

    done: int
    total: int
    seconds_left: float | None  # None until it can be estimated
    long_call: str = ""  # names a call that runs far longer than its peers
    unit: str = "rows"  # or what is counted of a file being written

    def __str__(self) -> str:
        left = self.seconds_left
        estimate = "" if left is None else f", about {duration(max(left, 2))} left"
        remark = f"; {self.long_call}" if self.long_call else ""
        return f"{self.done:,} of {self.total:,} {self.unit}{estimate}{remark}"


class Listener:
    """Hears a run's news, and writes it to stderr. Subclass it to send the news elsewhere.

    Examples
    --------
    >>> class Quiet(simstudy.Listener):
    ...     def notify(self, message):
    ...         pass
    >>> results = simstudy.run("ttest.yaml", listener=Quiet())
    """

    _pause, _last_line = _FIRST_LINE, 0.0

    def notify(self, message: str) -> None:
        """Show a message to the user.

        Parameters
        ----------
        message
            A sentence or a paragraph.
        """
        print(printable(message), file=sys.stderr, flush=True)

    def progress(self, progress: Progress) -> None:
        """Show the progress, at ever longer intervals.

        It is called several times a second while rows are computed, and during a long report.

        Parameters
        ----------
        progress
            Has `done`, `total` and their `unit`, and `seconds_left`, which is None at first.
        """
        self._last_line = self._last_line or monotonic()
        if monotonic() - self._last_line > self._pause:
            self.notify(str(progress))
            self._pause, self._last_line = min(1.5 * self._pause, _LONGEST_SILENCE), monotonic()

    def computed(self) -> None:
        """Hear that the work reported through `progress` has ended."""

    def reported(self, report: Any) -> None:
        """Receive each report once its files are written."""

    def command(
        self, name: str, subject: str | list[str] | None, options: Mapping[str, object]
    ) -> str:
        """Write what this caller would type to run the command `name`, for use in a message.

        `subject` is a file or several, or None for a value that only the caller has.
        """
        arguments = ["..." if subject is None else repr(subject)]
        arguments += [f"{key}={value!r}" for key, value in options.items()]
        return f"simstudy.{name}({', '.join(arguments)})"


class Meter:
    """A meter counts work done in this process, and tells a listener once it has taken a while.

    Any thread may count, but the listener hears only from the one that called `heard_by`.
    """

    def __init__(self) -> None:
        self._listener: Listener | None = None
        self._progress, self._due, self._has_told = Progress(0, 0, None), 0.0, False
        self._counting, self._teller = threading.Lock(), 0

    @contextmanager
    def heard_by(self, listener: Listener, total: int, unit: str) -> Iterator[None]:
        """Report the progress of the work inside the block to `listener`."""
        self._listener, self._progress = listener, Progress(0, total, None, unit=unit)
        self._due, self._has_told = monotonic() + _TOO_SHORT_TO_SHOW, False
        self._teller = threading.get_ident()
        try:
            yield
        finally:
            self._listener = None
            if self._has_told:
                listener.computed()

    def expect(self, amount: int) -> None:
        """Add to the total, for work whose total was not known at the start."""
        with self._counting:
            self._progress = self._progress._replace(total=self._progress.total + amount)

    def advance(self, amount: int = 1) -> None:
        with self._counting:
            self._progress = self._progress._replace(done=self._progress.done + amount)
        if self._listener and monotonic() >= self._due and threading.get_ident() == self._teller:
            self._due, self._has_told = monotonic() + _BETWEEN_NEWS, True
            self._listener.progress(self._progress)
