"""`simstudy replay`."""

import faulthandler
import os
import sys
from pathlib import Path

from simstudy.cli.terminal import notify
from simstudy.engine.pool.launcher import ENVIRONMENT
from simstudy.errors import InputError, printable


def replay_one(
    config: Path, method: str, replicate: int, levels: tuple[str, ...], seed: int | None, pdb: bool
) -> int:
    # Python fixes the order of sets as it starts, so match the workers' by starting again.
    if sys.platform != "win32" and not ENVIRONMENT.items() <= os.environ.items():
        arguments = [sys.executable, "-P", "-m", "simstudy", *sys.argv[1:]]
        os.execve(sys.executable, arguments, os.environ | ENVIRONMENT)

    from simstudy.config.load import read_config
    from simstudy.engine.replay import replay
    from simstudy.engine.steps import find_code
    from simstudy.engine.worker.values import BadReturn, error_report
    from simstudy.report.kinds import KINDS

    def show(error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            raise error
        if not isinstance(error, BadReturn):
            notify(error_report(error))
        if pdb:
            from pdb import post_mortem

            post_mortem(error.__traceback__)

    if malformed := [text for text in levels if "=" not in text]:
        raise InputError(f'--at takes FACTOR=LEVEL, not "{malformed[0]}"')
    at = {name.strip(): level for name, _, level in (text.partition("=") for text in levels)}
    faulthandler.enable()  # so that a segfault shows its place too
    code = find_code(read_config(config, KINDS, {} if seed is None else {"seed": seed}))
    row = replay(code, method, replicate, at, show)
    if not row.ok[0]:
        notify(f"error: {row.message[0]}")
        return 1
    for name, values in row.outputs.items():
        print(printable(f"{name} = {float(values[0])!r}"))
    return 0
