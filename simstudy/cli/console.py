"""Speak to a person at a terminal, with flags in messages, a progress bar and tables."""

import re
import shlex
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from simstudy.core.errors import OPTION
from simstudy.core.listener import Listener, Progress

if TYPE_CHECKING:
    from simstudy.report.content import Report


def flag(keyword: str) -> str:
    """Spell a keyword of the Python API as its flag: retry_failed is --retry-failed."""
    return "--" + keyword.replace("_", "-")


def with_flags(message: str) -> str:
    """Spell the options that a message names as command-line flags."""
    return OPTION.sub(lambda found: flag(found[1]), message)


def quoted(word: str) -> str:
    """Quote a word for this platform's shell."""
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd.exe keeps single quotes. It and PowerShell both take double ones.
    return word if re.fullmatch(r"[\w./\\:=+-]+", word) else '"' + word.replace('"', '""') + '"'


def _items(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


class Terminal(Listener):
    """Shows messages and progress on stderr, which leaves stdout to the tables."""

    _bar: Any = None

    def notify(self, message: str) -> None:
        super().notify(with_flags(message))

    def progress(self, progress: Progress) -> None:
        if not sys.stderr.isatty():
            super().progress(progress)
            return
        if not self._bar:
            from rich import console
            from rich import progress as bars

            words = bars.TextColumn("{task.description}", markup=False)
            columns = bars.BarColumn(), bars.TaskProgressColumn(), words
            self._bar = bars.Progress(
                *columns, console=console.Console(stderr=True), transient=True
            )
            self._bar.add_task("")
            self._bar.start()
        self._bar.update(
            0, completed=progress.done, total=progress.total, description=str(progress)
        )

    def computed(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def reported(self, report: "Report") -> None:
        from simstudy.report.formats import terminal

        terminal.show(report)

    def command(
        self, name: str, subject: str | list[str] | None, options: Mapping[str, object]
    ) -> str:
        """Write the command line that does what a call of the Python API would."""
        from simstudy.core.design import level_text

        words = ["simstudy", "report" if name == "summarise" else name, *map(str, _items(subject))]
        for keyword, value in options.items():
            if isinstance(value, dict):  # elsewhere than in `where`, a list is one level
                value = [
                    f"{key}={level_text(level)}"
                    for key, given in value.items()
                    for level in (_items(given) if keyword == "where" else [given])
                ]
            for item in _items(value):
                words += [flag(keyword)] if item is True else [flag(keyword), str(item)]
        return " ".join(map(quoted, words))


notify = Terminal().notify
