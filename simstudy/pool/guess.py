"""Guess a study's slow imports, so that they can start before its config is parsed."""

import re
from pathlib import Path

_USE = re.compile(rb"([\w./-]+\.\w+):[A-Za-z_]")
_IMPORT = re.compile(rb"^(?:import|from) ([\w.]+)(?: import (\w+))?", re.MULTILINE)
_MOST_BYTES = 100_000


def likely_imports(config: Path) -> set[str]:
    """Guess the modules that a study imports, from the text of its config and Python files.

    A wrong guess costs only time.
    """
    found = set()
    for name in set(_USE.findall(_start_of(config))):
        if name.endswith(b".py"):
            source = _start_of(config.parent / name.decode())
            found |= {b".".join(filter(None, parts)) for parts in _IMPORT.findall(source)}
            found |= {module for module, _ in _IMPORT.findall(source)}
        else:
            found.add(name)
    return {name.decode() for name in found}


def _start_of(path: Path) -> bytes:
    try:
        if not path.is_file():  # a pipe can be read only once
            return b""
        with path.open("rb") as file:
            return file.read(_MOST_BYTES)
    except (OSError, ValueError):
        return b""
