"""Compilation with numba, behind a disk cache that cannot go stale."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event
from numba.core.registry import cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])

# No `fastmath`: it lets each processor fuse and reorder arithmetic in its own way.
# NumPy's error model leaves out the test for division by zero, which blocks vectorisation.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# A helper allocates nothing, so it can skip the atomic reference counts on its arrays.
_HELPER = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def helper(function: Function) -> Function:
    """Compile for calls from compiled code."""
    return numba.njit(**_HELPER)(function)


def allocating_helper(function: Function) -> Function:
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry_point(signature: str) -> Callable[[Function], Function]:
    """Compile, or load from the cache, on import: no replicate's time includes compilation."""

    def compile_now(function: Function) -> Function:
        folder, users_folder = _cache_folder(), numba.config.CACHE_DIR
        numba.config.CACHE_DIR = folder or users_folder
        try:
            with event.install_listener("numba:compile", _Announcer()):
                return numba.njit(signature, cache=bool(folder), **_OPTIONS)(function)
        finally:
            numba.config.CACHE_DIR = users_folder

    return compile_now


@cache
def _cache_folder() -> str | None:
    """Return a writable folder for compiled code, or None if there is none.

    Its name is a hash of all our sources, since numba misses an edit to a callee's file. The hash
    covers the processor too: different machines that share a folder and compile at once would give
    their files the same name, and could then load each other's instructions.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    sources += repr([numba.__version__, cpu_target.target_context.codegen().magic_tuple()]).encode()
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("simstudy")
    folder = Path(root, hashlib.sha256(sources).hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


@cache
def _announce() -> None:
    when = "once" if _cache_folder() else "on every run until NUMBA_CACHE_DIR is a writable folder"
    logging.getLogger(__name__).warning("Compiling the network kernel. This happens %s.", when)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce()

    def on_end(self, _: object) -> None:
        pass
