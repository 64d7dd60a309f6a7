"""This module has the types of value that a config's keys take, and checks that they share."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    StrictStr,
    WithJsonSchema,
    WrapValidator,
)

from simstudy.config.document import Problem
from simstudy.core.errors import suggest
from simstudy.stats.measures import MEASURES

LARGEST = 1e100  # its square, and sums of those, still fit a float
NUMERAL = re.compile(r"[-+]?(\d{1,300}\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def unquoted(value: object) -> object:
    """Read a number in quotes as that number, and leave any other value as it is."""
    if isinstance(value, str) and NUMERAL.fullmatch(text := value.strip()):
        return int(text) if text.lstrip("+-").isdigit() and len(text) < 300 else float(text)
    return value


def _whole(value: object) -> object:
    value = unquoted(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _number(value: object, check: Callable[[object], float]) -> object:
    """Validate a number. A quoted integer stays one, for the keys that tell 10 from 10.0."""
    checked = check(number := unquoted(value))
    return number if isinstance(value, str) else checked


def as_list(given: Any) -> list[Any]:
    """List the values of a key that takes one value or a list of them."""
    return given if isinstance(given, list) else [given]


def short_form(form: Any, spell_out: Callable[[Any], object]) -> BeforeValidator:
    """Let a key also take a value of the type `form`, which `spell_out` turns into the full one."""
    return BeforeValidator(spell_out, json_schema_input_type=form)


def one_or_more(item: Any) -> BeforeValidator:
    """Let a list of names be written as one name, with no brackets."""
    return short_form(item, lambda given: [given] if isinstance(given, str) else given)


Whole = Annotated[int, Strict(), BeforeValidator(_whole)]
Number = Annotated[float, Strict(), Field(allow_inf_nan=False), WrapValidator(_number)]
Names = Annotated[list[str], one_or_more(StrictStr)]
# Any value is read, so that the design's checks can say what is wrong with it.
Levels = Annotated[Any, WithJsonSchema({"type": ["array", "object"]})]
MeasureName = Annotated[str, Field(examples=list(MEASURES))]  # which an editor offers


class Model(BaseModel):
    """Every part of a config derives from this model, which is frozen and refuses unknown keys.

    The docstring under each key is the text that an editor shows for it.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


def too_large(numbers: Iterable[float], *place: str | int) -> Iterator[Problem]:
    """Yield a problem if a number is so large that arithmetic with it could overflow."""
    if any(abs(number) > LARGEST for number in numbers):
        yield Problem(place, f"a number here is too large. Keep it within ±{LARGEST:g}")


def unknown(noun: str, name: str, valid: Collection[str], *place: str | int) -> Iterator[Problem]:
    """Yield a problem, with a suggestion, if `name` is not among the valid ones."""
    if name not in valid:
        yield Problem(place, f'there is no {noun} "{name}".{suggest(name, valid)}')
