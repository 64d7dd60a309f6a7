"""Define what a language other than Python must provide to a worker."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from simstudy.core.errors import BadReturn
from simstudy.core.signature import Signature

# Audit events, whose arguments are a path and the study's file whose code touched it.
READ, WROTE, SOUGHT, LISTED = (f"simstudy.{verb}" for verb in ("read", "wrote", "sought", "listed"))
EMPTIES, REMOVES = "simstudy.empties", "simstudy.removes"  # sent before the file is changed
RAN = "simstudy.ran"  # the code has started another program, and there is no path
LEFT = "simstudy.left"  # a call has left a temporary file behind
LOOKED_UP = "simstudy.looked up"  # with an environment variable's name in place of the path


class WholeModel(BadReturn):
    """Signals that a step returned a fit or a test in place of its numbers, which stops the run."""

    def __init__(self, kind: str, example: str) -> None:
        super().__init__(
            f'returned a whole "{kind}" object. Return the numbers that you need from it, such as '
            f"{example}"
        )


class Packed:
    """Holds a value from another language unchanged, so that the language gets it back exactly."""

    def native(self) -> Any:
        """Convert the value to a new Python object, for a Python step."""
        raise NotImplementedError

    def as_outputs(self, batch: bool = False) -> Any:
        """Convert the value to mappings, arrays and numbers.

        In a batch, vectors have an element for each replicate.
        """
        raise NotImplementedError

    def as_result(self) -> Any:
        """Convert one replicate's final result as `as_outputs` does, or raise `WholeModel`."""
        return self.as_outputs()

    def as_data(self) -> tuple[bytes, list[str]] | None:
        """Give the value's bytes and its texts, or None if it holds code or an environment."""
        raise NotImplementedError

    def without_floats(self) -> tuple[bytearray, list[Any]]:
        """Split the value into its bytes with the floats zeroed, and arrays of those floats."""
        raise NotImplementedError


def native(value: Any) -> Any:
    """Convert another language's value for a Python step. Python values pass through."""
    return value.native() if isinstance(value, Packed) else value


def plain(value: Any, batch: bool = False) -> Any:
    """Convert another language's value to outputs. Python values pass through."""
    return value.as_outputs(batch) if isinstance(value, Packed) else value


class Shared(NamedTuple):
    """Gives a set-up's value, which a language may keep for as long as its `key` stays the same."""

    key: str
    value: Callable[[], Any]


class Foreign:
    """Stands for a function in another language.

    It raises and warns as a Python function would, and if it crashes, so does the worker.
    """

    signature: Signature
    versions: dict[str, str]  # of the language and its packages
    drawn: str = ""  # stands for the generator's state, if the last call changed that
    seconds: float | None = None  # that the last call took, by the language's own clock

    def __call__(
        self,
        bits: bytes,
        arguments: Mapping[str, Any],
        given: Mapping[str, Any],
        setups: Mapping[str, Shared],
    ) -> Packed:
        """Call the function with the config's `arguments` and the values that it is `given`.

        `bits` seed its generator.
        """
        raise NotImplementedError

    def send_ahead(self, calls: Sequence[Mapping[str, Any]]) -> None:
        """Hear of the calls that come next, in order, each by its keyword arguments.

        A language may start on them all, and spare itself a round trip for each.
        """
