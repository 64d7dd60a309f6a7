"""`simstudy replay` runs one replicate in this process, for debugging."""

import faulthandler
import os
import sys
from collections.abc import Callable
from pathlib import Path
from pdb import Pdb, post_mortem
from typing import Any

from simstudy.cli.console import notify
from simstudy.core.environment import ENVIRONMENT
from simstudy.core.errors import InputError, printable


class _Ended(BaseException):
    """The user has left the debugger."""


class _Debugger(Pdb):
    """Stops at a method's first line."""

    has_quit = False

    def set_quit(self) -> None:
        self.has_quit = True
        super().set_quit()

    def enter(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        result = None if self.has_quit else self.runcall(function, **arguments)
        if self.has_quit:
            raise _Ended
        return result


def replay_one(
    config: Path,
    method: str,
    replicate: int,
    levels: tuple[str, ...],
    seed: int | None,
    pdb: bool,
    save: Path | None,
) -> int:
    """Compute one row, print its outputs or its traceback, and return the exit status."""
    # Python fixes the order of sets as it starts, so match the workers' by starting again.
    if sys.platform != "win32" and not ENVIRONMENT.items() <= os.environ.items():
        arguments = [sys.executable, "-P", "-m", "simstudy", *sys.argv[1:]]
        os.execve(sys.executable, arguments, os.environ | ENVIRONMENT)

    from simstudy.api.replaying import Wanted, in_this_process
    from simstudy.config.load import read_config
    from simstudy.core.errors import BadReturn
    from simstudy.graph.code import find_code
    from simstudy.report.kinds import KINDS
    from simstudy.worker.values import error_report

    def show(error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | _Ended):
            raise error
        if not isinstance(error, BadReturn):
            notify(error_report(error))
        if pdb:
            post_mortem(error.__traceback__)

    if malformed := [text for text in levels if "=" not in text]:
        raise InputError(f'--at takes FACTOR=LEVEL, not "{malformed[0]}"')
    at = {name.strip(): level for name, _, level in (text.partition("=") for text in levels)}
    on_data = _saver(save) if save else lambda data: None
    faulthandler.enable()  # so that a segfault shows its place too
    code = find_code(read_config(config, KINDS, {} if seed is None else {"seed": seed}))
    debugged = _Debugger().enter if pdb else None
    try:
        row = in_this_process(code, Wanted(method, replicate, at), on_data, show, debugged)
    except _Ended:
        return 0
    if not row.ok[0]:
        notify(f"error: {row.message[0]}")
        return 1
    for name, values in row.outputs.items():
        print(printable(f"{name} = {float(values[0])!r}"))
    return 0


def _saver(path: Path) -> Callable[[Any], None]:
    """Return a function that writes a data set to that file, for Python or for R."""
    from simstudy.languages.foreign import native
    from simstudy.languages.python.objects import for_the_caller
    from simstudy.languages.r.converting import RValue
    from simstudy.languages.r.writing import serialised

    whole, suffix = path.absolute(), path.suffix.lower()  # before the working directory changes
    if suffix not in (".pkl", ".rds"):
        raise InputError(f'--save writes a .pkl file or an .rds file, and not "{path}"')
    if os.path.lexists(whole):
        raise InputError(f"{path} already exists. Choose another name")

    def save(data: Any) -> None:
        try:
            if suffix == ".pkl":
                content = for_the_caller(native(data), [])
            else:
                content = data.serialised if isinstance(data, RValue) else serialised(data)
            whole.write_bytes(content)
        except Exception as error:
            raise InputError(f"cannot save the data to {path}: {error}") from None
        notify(f"The data are in {path}")

    return save
