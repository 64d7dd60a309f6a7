"""This module keeps the precision of a printed number, since 0.70 says more than 0.7."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Annotated, Self

from pydantic import PlainSerializer, PlainValidator
from pydantic_core import PydanticKnownError

_MOST_DECIMALS = 300  # either way, which is about what a float can hold


@dataclass(frozen=True)
class Printed:
    """This is a number with the precision to which it was printed.

    `decimals` is the place of the last digit, or None for a bare whole number.
    """

    value: float
    decimals: int | None

    @classmethod
    def of(cls, given: object) -> Self:
        """Read a number from its text, or from a number, which has lost its trailing zeros."""
        if isinstance(given, cls):
            return given
        if isinstance(given, bool) or not isinstance(given, str | Real | Decimal):
            raise PydanticKnownError("float_type")
        text = str(given).removesuffix(".0") if isinstance(given, Real) else str(given)
        try:
            number = Decimal(text)
        except InvalidOperation:
            raise PydanticKnownError("float_type") from None
        if not (number.is_finite() and math.isfinite(number)):
            raise PydanticKnownError("finite_number")
        decimals = max(-_MOST_DECIMALS, min(-int(number.as_tuple().exponent), _MOST_DECIMALS))
        return cls(float(number), None if text.strip().lstrip("+-").isdigit() else decimals)

    def __str__(self) -> str:
        if self.decimals is None or -4 < self.decimals <= 0:
            return f"{self.value:.0f}"
        return self._exactly()

    def times(self, scale: float) -> Self:
        """Multiply by a power of ten, keeping the same significant digits."""
        shift = round(math.log10(scale))
        value = float(Decimal(repr(self.value)).scaleb(shift))
        if self.decimals is None:
            return type(self)(value, None if shift >= 0 else -shift)
        return type(self)(value, self.decimals - shift)

    def stored(self) -> float | str:
        """Give the form to store: a plain number, or text if that would lose the precision."""
        return self.value if self.of(self.value) == self else self._exactly()

    def _exactly(self) -> str:
        """Write the number so that its last digit shows, as in 0.70 or 12e3."""
        decimals = self.decimals or 0
        if decimals > 0:
            return f"{self.value:.{decimals}f}"
        return f"{self.value * 10.0**decimals:.0f}e{-decimals}"

    def rounding(self, usual_decimals: int) -> float:
        """Give the largest rounding error, which is half a unit of the last digit."""
        return 0.5 * 10.0 ** -(usual_decimals if self.decimals is None else self.decimals)


PrintedNumber = Annotated[
    Printed,
    PlainValidator(Printed.of, json_schema_input_type=float),
    PlainSerializer(Printed.stored),
]


def is_power_of_ten(scale: float) -> bool:
    return 1e-15 <= scale <= 1e15 and math.log10(scale).is_integer()


def usual_decimals(column: Iterable[Printed]) -> int:
    """Choose the decimals to assume for a bare whole number in a column.

    They are the commonest among the other numbers, and the larger count in a tie.
    """
    counts = Counter(number.decimals for number in column if number.decimals is not None)
    return max(counts, key=lambda decimals: (counts[decimals], decimals), default=0)
