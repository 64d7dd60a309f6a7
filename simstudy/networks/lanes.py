"""Compute on eight numbers at a time, for quick sums with the same bits on every processor.

A compiler may vectorise a sum only by reordering it, and picks the order by the processor. Here the
order is written down: eight running totals, added pairwise at the end. Lanes take +, −, * and /.

Each `intrinsic` below returns its signature, and a function that writes its LLVM instructions.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Eight entries of a contiguous array, counted as if it were flat. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    """Put one value in all eight lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))

    return _LANES(types.float64), generate


@intrinsic
def total(_: Any, values: Any) -> Any:
    """Add the eight lanes pairwise, in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for size in (4, 2, 1):
            halves = (
                ir.VectorType(_INDEX, size)(list(range(start, start + size))) for start in (0, size)
            )
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_LANES), generate


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _LANES(_LANES, _LANES), generate

    def choose(left, right):  # type: ignore[no-untyped-def] # numba compares the two signatures
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None

    for symbol in operators:
        overload(symbol)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
