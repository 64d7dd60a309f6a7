"""Find from the stack whose code has touched a file: the user's, a library's or the importer's."""

import re
import sys
import sysconfig
import traceback
from pathlib import Path
from typing import NamedTuple

from simstudy.languages.libraries import is_library, prefixes
from simstudy.languages.modules import relative_name

# Of the modules that write a file for their own ends: to import, to keep a cache, or as a lock.
_KEEPER = re.compile(r"importlib\._bootstrap|cach|_store_backends|filelock|portalocker")
_STANDARD_LIBRARY = prefixes(sysconfig.get_path("stdlib"))
_WATCHING = {
    str(Path(__file__).with_name(name))
    for name in ("askers.py", "events.py", "reads.py", "watch.py")
}


class Asker(NamedTuple):
    """Describes the code that touched a file."""

    files: tuple[str, ...]  # the user's own on the stack
    is_library: bool = False
    is_importer: bool = False


def asker_now(folder: Path) -> Asker:
    """Describe the innermost code on the stack that is not Python's own, or the watcher's."""
    stack = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    stack = [file for file in stack if file not in _WATCHING and "contextlib" not in file]
    depth = next((at for at, file in enumerate(stack) if not _is_standard(file)), len(stack) - 1)
    of_user = [file for file in stack if not file.startswith("<") and not is_library(file)]
    return Asker(
        files=tuple(dict.fromkeys(relative_name(file, folder) for file in of_user)),
        is_library=is_library(stack[depth]),
        is_importer=any("importlib" in file for file in stack[:depth]),
    )


def is_by_a_keeper() -> bool:
    """Whether a module that keeps files for its own ends is on the stack."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module, file = frame.f_globals.get("__name__") or "", frame.f_code.co_filename
        if _KEEPER.search(module) and (is_library(file) or file.startswith("<frozen")):
            return True
    return False


def _is_standard(file: str) -> bool:
    is_installed = "-packages" in file
    return file.startswith("<frozen") or (file.startswith(_STANDARD_LIBRARY) and not is_installed)
