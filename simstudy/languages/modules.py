"""Find Python modules on disk, and tell the user's own from libraries."""

import importlib.util
import os
import sys
from pathlib import Path

from simstudy.languages.libraries import is_library


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def relative_name(path: str | Path, folder: Path) -> str:
    """Return a file's path from the study's folder, or its full path if on another drive."""
    is_reachable = Path(path).anchor == folder.anchor
    return Path(os.path.relpath(path, folder) if is_reachable else path).as_posix()


def module_file(stem: Path) -> Path | None:
    """Return the file of the package or module at `stem`, a path without its suffix."""
    return next(filter(is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))), None)


def is_sibling(root: Path, name: str, importer: Path) -> bool:
    """Say whether `import name` in `importer` means a file in `root`.

    A study may be called random.py or scipy.py, and still import the library of that name.
    """
    found = None if name in sys.stdlib_module_names else module_file(root / name)
    return found is not None and found != importer


def own_package(name: str) -> Path | None:
    """Return where `import name` leads in this process, or None unless it is the user's code."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):  # a loaded module may have no spec
        return None
    if spec and spec.origin and spec.origin.endswith(".py"):
        file = Path(os.path.abspath(spec.origin))  # noqa: PTH100 - keeps symlinks
        stems = [file.parent if file.name == "__init__.py" else file.with_suffix("")]
    else:  # a folder with no __init__.py
        stems = list(map(Path, (spec and spec.submodule_search_locations) or ()))
    users = (stem for stem in stems if stem.is_absolute() and not is_library(f"{stem}{os.sep}"))
    return next(users, None)
