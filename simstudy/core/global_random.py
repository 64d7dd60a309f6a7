"""Seed Python's global `random` only when a call uses it.

Seeding it costs more than the rest of a row, and few studies draw from it.
"""

import os
import random
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

_seed_now = random.seed
_pending_seed = b""
_is_intercepted = False


def seed(bits: bytes) -> None:
    """Seed `random` at its next use, or at once if `intercept` has not been called."""
    global _pending_seed
    _pending_seed = bits
    if not _is_intercepted:
        _apply_pending_seed()


def intercept() -> None:
    """Wrap the functions of `random`, so that each first applies any pending seed.

    Call this before importing libraries, which may keep references to the original functions.
    """
    global _is_intercepted
    _is_intercepted = True
    for name in random.__all__:
        if getattr(original := getattr(random, name), "__self__", None) is random._inst:
            for holder in (random, random._inst):
                setattr(holder, name, _seeding_first(original, name))
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_forget)  # a child gets a seed of its own from Python


def _seeding_first(original: Callable[..., Any], name: str) -> Callable[..., Any]:
    @wraps(original)
    def function(*arguments: Any, **named: Any) -> Any:
        if _pending_seed:
            _apply_pending_seed()
        return original(*arguments, **named)

    function.__module__, function.__qualname__ = "random", name  # for pickle
    return function


def _apply_pending_seed() -> None:
    _seed_now(int.from_bytes(_pending_seed, "little"))
    _forget()


def _forget() -> None:
    global _pending_seed
    _pending_seed = b""
