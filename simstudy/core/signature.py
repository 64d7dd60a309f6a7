"""Describe a user's function in plain values that a worker can send back."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Signature:
    """A signature holds what the runner needs to know in order to call a function."""

    parameters: tuple[str, ...]
    required: frozenset[str]
    defaults: dict[str, Any]  # those that YAML could spell
    types: dict[str, str]  # the name of each annotation, or else of the default's type
    takes_any: bool
    summary: str

    def takes(self, factor: str) -> bool:
        return self.takes_any or factor in self.parameters
