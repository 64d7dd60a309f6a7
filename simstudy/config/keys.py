"""The types of value that a config's keys take, and checks that many keys share."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Strict, WrapValidator

from simstudy.config.document import Problem
from simstudy.errors import suggest

_NUMERAL = re.compile(r"[-+]?(\d{1,300}\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


def unquoted(value: object) -> object:
    """A number in quotes is that number, wherever a key takes one."""
    if isinstance(value, str) and _NUMERAL.fullmatch(text := value.strip()):
        return int(text) if text.lstrip("+-").isdigit() and len(text) < 300 else float(text)
    return value


def _whole(value: object) -> object:
    value = unquoted(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _number(value: object, check: Callable[[object], float]) -> object:
    """A quoted whole number stays whole, for the keys that tell 10 from 10.0."""
    checked = check(number := unquoted(value))
    return number if isinstance(value, str) else checked


Whole = Annotated[int, Strict(), BeforeValidator(_whole)]
Number = Annotated[float, Strict(), Field(allow_inf_nan=False), WrapValidator(_number)]
ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Names = Annotated[list[str], ONE_OR_MORE]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


def is_of_family(label: str, name: str) -> bool:
    return label == name or (label.startswith(f"{name} (") and "=" in label)


def unknown(noun: str, name: str, valid: Collection[str], *place: str | int) -> Iterator[Problem]:
    if name not in valid:
        yield Problem(place, f'there is no {noun} "{name}".{suggest(name, valid)}')
