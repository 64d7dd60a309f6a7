"""The R files that a step uses, as far as its code spells their names."""

import os
import re
from pathlib import Path

from simstudy.engine.staleness.rule import Reach
from simstudy.errors import InputError
from simstudy.store.files import digest

_STRING = re.compile(rb"""#[^\n]*|"([^"\n]*)"|'([^'\n]*)'""")


def files_of(path: Path, folder: Path) -> tuple[Reach, dict[str, bytes]]:
    """Each counts whole. A file whose name is computed is noticed when R opens it."""
    files, strings, waiting = dict[str, bytes](), set[str](), [path]
    while waiting:
        name = Path(os.path.relpath(waiting.pop(), folder)).as_posix()
        if name in files:
            continue
        try:
            files[name] = (folder / name).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        own = {os.fsdecode(b"".join(found)) for found in _STRING.findall(files[name])}
        strings |= own
        named = (folder / one for one in own if one.lower().endswith(".r"))
        waiting += filter(os.path.isfile, named)
    parts = {name: digest(text) for name, text in files.items()}
    return Reach(parts, set(), strings, {next(iter(files)): [range(1)]}), files
