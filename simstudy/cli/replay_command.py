"""`simstudy replay` runs one replicate again at the terminal, for debugging."""

import os
from contextlib import closing
from pathlib import Path

from simstudy.cli.console import notify
from simstudy.core.errors import InputError, printable
from simstudy.pool.launcher import new_launcher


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
    if malformed := [text for text in levels if "=" not in text]:
        raise InputError(f'--at takes FACTOR=LEVEL, not "{malformed[0]}"')
    at = {name.strip(): level for name, _, level in (text.partition("=") for text in levels)}
    if save and save.suffix.lower() not in (".pkl", ".rds"):
        raise InputError(f'--save writes a .pkl file or an .rds file, and not "{save}"')
    if save and os.path.lexists(save):
        raise InputError(f"{save} already exists. Choose another name")
    with closing(new_launcher()) as launcher:
        from simstudy.api.locating import code_of
        from simstudy.api.replaying import Wanted, replay_row

        code, wanted = code_of(config, launcher, seed=seed), Wanted(method, replicate, at)
        save_to = str(save.absolute()) if save else ""
        try:
            row = replay_row(code, launcher, wanted, at_terminal=True, debugs=pdb, save_to=save_to)
        finally:
            if save and save.exists():
                notify(f"The data are in {save}")
    for name, value in row.outputs.items() if row else ():
        print(printable(f"{name} = {value!r}"))
    return 0
