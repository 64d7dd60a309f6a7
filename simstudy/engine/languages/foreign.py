"""What the engine asks of a language other than Python."""

from collections.abc import Callable, Mapping
from typing import Any

from simstudy.config.signature import Signature

# Audit events, whose arguments are a path and the study's file whose code touched it.
READ, WROTE, SOUGHT, LISTED = (f"simstudy.{verb}" for verb in ("read", "wrote", "sought", "listed"))


class Packed:
    """A value as its language gave it, which that language gets back exactly. It never changes."""

    def native(self) -> Any:
        """A new copy, for a Python step."""
        raise NotImplementedError

    def as_outputs(self, batch: bool = False) -> Any:
        """As mappings, arrays and numbers. A batch's vectors have an element for each replicate."""
        raise NotImplementedError

    def without_floats(self) -> tuple[bytearray, list[Any]]:
        """Its bytes with zeros for its floats, and the arrays of those."""
        raise NotImplementedError


def native(value: Any) -> Any:
    return value.native() if isinstance(value, Packed) else value


def plain(value: Any, batch: bool = False) -> Any:
    return value.as_outputs(batch) if isinstance(value, Packed) else value


class Foreign:
    """A function. It raises and warns as a Python one would, and takes the worker down with it."""

    signature: Signature
    versions: dict[str, str]  # of the language and its packages
    drawn: str = ""  # stands for the generator's state, if the last call changed that

    def __call__(
        self,
        bits: bytes,
        arguments: Mapping[str, Any],
        given: Mapping[str, Any],
        setup: Callable[[], Any] | None,
    ) -> Packed:
        """`bits` seed it, and `arguments` are the config's. One `setup` always gives one value."""
        raise NotImplementedError
