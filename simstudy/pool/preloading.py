"""Import the usual libraries in a new process, before the study's folder is on its path.

So a user's coverage.py cannot stand in for the module of that name that numba looks for.
"""

import contextlib
import importlib
from collections.abc import Iterable

# Importing these starts no thread and opens no device, so a process may still be forked.
_USUAL = {"numba", "numpy", "pandas", "random", "scipy", "simstudy", "sklearn", "statsmodels"}


def usual_among(imports: Iterable[str]) -> list[str]:
    return sorted(name for name in imports if name.partition(".")[0] in _USUAL)


def preload(imports: list[str], is_first: bool) -> None:
    """Import what can be. `from a import b` is listed as a.b, which may be no module."""
    from simstudy.core import global_random

    # A study that imports `random` will draw from it, and is quicker left alone.
    if is_first and "random" not in {name.partition(".")[0] for name in imports}:
        global_random.intercept()
    for name in imports:
        with contextlib.suppress(Exception):  # the worker will meet the error again, and report it
            importlib.import_module(name)
