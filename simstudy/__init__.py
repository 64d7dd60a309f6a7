"""Monte Carlo simulation studies from a config and plain functions.

`run` computes a study, `load` opens stored results, and `summarise` reports on a table made
elsewhere. Each returns `Results`. `replay` computes one replicate again, to look inside it,
and `verify` checks stored results. `status` says what a run would compute, and `diff` compares two.
"""

import importlib
from typing import TYPE_CHECKING

from simstudy.core.errors import InputError, RunError

if TYPE_CHECKING:
    from simstudy.api.calls import load, replay, run, verify
    from simstudy.api.differences import diff
    from simstudy.api.planning import status
    from simstudy.api.replicate import Replicate
    from simstudy.api.results import Results
    from simstudy.api.summarising import summarise
    from simstudy.core.listener import Listener

__all__ = [
    "InputError",
    "Listener",
    "Replicate",
    "Results",
    "RunError",
    "diff",
    "load",
    "replay",
    "run",
    "status",
    "summarise",
    "verify",
]

_MODULES = {
    **dict.fromkeys(("load", "replay", "run", "verify"), "api.calls"),
    "diff": "api.differences",
    "status": "api.planning",
    "summarise": "api.summarising",
    "Replicate": "api.replicate",
    "Listener": "core.listener",
    "Results": "api.results",
}


def __getattr__(name: str) -> object:
    """Import on first use, since every worker and every command import this package too."""
    if name not in _MODULES:
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simstudy.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
