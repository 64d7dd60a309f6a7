"""How a run tells its caller what is going on."""

import sys
from collections.abc import Mapping
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from simstudy.errors import duration, printable

if TYPE_CHECKING:
    from simstudy.report.content import Report

_FIRST_LINE, _LONGEST_SILENCE = 5.0, 300.0  # seconds


class Progress(NamedTuple):
    done: int
    total: int
    seconds_left: float | None  # None until it can be estimated
    long_call: str = ""  # names a call that runs far longer than its peers

    def __str__(self) -> str:
        left = self.seconds_left
        estimate = "" if left is None else f", about {duration(max(left, 2))} left"
        return f"{self.done:,} of {self.total:,} rows{estimate}" + (
            self.long_call and f"; {self.long_call}"
        )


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
        print(printable(message), file=sys.stderr, flush=True)

    def progress(self, progress: Progress) -> None:
        """Called several times a second while rows are computed."""
        self._last_line = self._last_line or monotonic()
        if monotonic() - self._last_line > self._pause:
            self.notify(str(progress))
            self._pause, self._last_line = min(1.5 * self._pause, _LONGEST_SILENCE), monotonic()

    def computed(self) -> None:
        """Called when no more progress will come."""

    def reported(self, report: "Report") -> None:
        """Called with each report once its files are written."""

    def command(self, name: str, subject: str | None, options: Mapping[str, object]) -> str:
        """What this caller would type to do something again, or "" if it has no way.

        `subject` is a file, or None for a value that only the caller has.
        """
        if name == "replay":
            return ""
        arguments = ["..." if subject is None else repr(subject)]
        arguments += [f"{key}={value!r}" for key, value in options.items()]
        return f"simstudy.{name}({', '.join(arguments)})"
