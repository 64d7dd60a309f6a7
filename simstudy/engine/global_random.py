"""Seed Python's global `random` only when a call uses it.

Seeding it costs more than the rest of a row, and few studies draw from it.
"""

import os
import random
from collections.abc import Callable
from functools import wraps
from typing import Any

_seed_now = random.seed
_owed = b""
_is_intercepted = False


def seed(bits: bytes) -> None:
    global _owed
    _owed = bits
    if not _is_intercepted:
        _settle()


def intercept() -> None:
    """Must come before the imports of libraries, which may keep the functions themselves."""
    global _is_intercepted
    _is_intercepted = True
    for name in random.__all__:
        if getattr(original := getattr(random, name), "__self__", None) is random._inst:
            for holder in (random, random._inst):
                setattr(holder, name, _seeding_first(original, name))
    os.register_at_fork(after_in_child=_forget)  # a child gets a seed of its own from Python


def _seeding_first(original: Callable[..., Any], name: str) -> Callable[..., Any]:
    @wraps(original)
    def function(*arguments: Any, **named: Any) -> Any:
        if _owed:
            _settle()
        return original(*arguments, **named)

    function.__module__, function.__qualname__ = "random", name  # for pickle
    return function


def _settle() -> None:
    _seed_now(int.from_bytes(_owed, "little"))
    _forget()


def _forget() -> None:
    global _owed
    _owed = b""
