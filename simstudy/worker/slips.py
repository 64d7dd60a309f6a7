"""Recognise two slips in users' code that would otherwise show as a flood of failed rows."""

import dis
import inspect
import pdb
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import Any, NoReturn

from simstudy.core.messages import Target
from simstudy.core.tasks import Call

_SET_TRACE = pdb.set_trace  # which `breakpoint()` calls


class Breakpoint(BaseException):
    """Ends a call that asks for the debugger. No `except Exception` of the user's catches it."""


def refuse_breakpoints() -> None:
    """Raise `Breakpoint` in place of starting the debugger, which needs a terminal."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Breakpoint

    pdb.set_trace = refuse


@contextmanager
def allowing_breakpoints() -> Iterator[None]:
    before, pdb.set_trace = pdb.set_trace, _SET_TRACE
    try:
        yield
    finally:
        pdb.set_trace = before


def missing_return(call: Call, functions: Mapping[Target, Callable[..., Any]]) -> str:
    """Say which input of a call is None since its step has no `return`, or else give ""."""
    code = _code_of(functions[call.target])
    for name, source in call.inputs.items():
        is_used = name in call.supplied and (code is None or _uses(code, name))
        source_code = _code_of(functions[source.target])
        if is_used and source_code and _returns_only_none(source_code):
            return f'{source.name}, {source.target}, returns nothing, so "{name}" is None'
    return ""


def _code_of(function: Callable[..., Any]) -> CodeType | None:
    is_plain = inspect.isfunction(function) and not inspect.isgeneratorfunction(function)
    return function.__code__ if is_plain else None


@cache
def _uses(code: CodeType, parameter: str) -> bool:
    for instruction in dis.get_instructions(code):
        named = instruction.argval  # one instruction may load two variables
        if parameter in (named if isinstance(named, tuple) else [named]):
            return True
    return False


@cache
def _returns_only_none(code: CodeType) -> bool:
    for previous, instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname == "RETURN_CONST" and instruction.argval is not None:
            return False
        if instruction.opname == "RETURN_VALUE":
            follows_none = previous.opname == "LOAD_CONST" and previous.argval is None
            if instruction.is_jump_target or not follows_none:
                return False
    return True
