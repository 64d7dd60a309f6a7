"""Stack replicates' values into a batch, and take them out of one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simstudy.core.errors import BadReturn
from simstudy.worker.copies import copied


def stacked(items: Sequence[Any], name: str = "data") -> Any:
    """Stack the replicates' arrays on a new first axis, whether alone or in a tuple or dict."""
    first = items[0]
    if isinstance(first, tuple | dict):
        keys = list(first) if isinstance(first, dict) else range(len(first))
        for item in items:
            if type(item) is not type(first) or len(item) != len(first):
                raise BadReturn(f"{name} has different parts in different replicates")
            if isinstance(first, dict) and set(item) != set(first):
                raise BadReturn(f"{name} has different keys in different replicates")
        parts = [stacked([item[key] for item in items], f"{name}[{key!r}]") for key in keys]
        if isinstance(first, dict):
            return dict(zip(keys, parts, strict=True))
        return getattr(first, "_make", tuple)(parts)
    try:
        arrays = [np.asarray(item) for item in items]
    except ValueError:
        raise BadReturn(f"{name} is a ragged list. Return its parts in a tuple") from None
    if len(shapes := sorted({array.shape for array in arrays})) > 1:
        raise BadReturn(
            f"{name} has unequal shapes in different replicates: {shapes[0]}, {shapes[1]}"
        )
    if first is not None and (arrays[0].dtype.hasobject or hasattr(first, "columns")):
        raise BadReturn(f"{name} is {type(first).__name__}, and only arrays can be stacked")
    return np.array(arrays)


def require_block(block: Any, size: int, name: str = "data") -> None:
    """Check that every part of a batch of data has a value for each replicate.

    A part that all replicates shared would make them dependent.
    """
    if isinstance(block, Mapping | tuple):
        for key, part in block.items() if isinstance(block, Mapping) else enumerate(block):
            require_block(part, size, f"{name}[{key!r}]")
        return
    if block is None:
        raise BadReturn(f"{name} is None. Does the function lack a `return`?")
    shape = getattr(block, "shape", (len(block),) if isinstance(block, list) else ())
    if shape[:1] != (size,):
        found = f"has the shape {shape}" if shape else f"is one {type(block).__name__}"
        raise BadReturn(f"{name} {found}. Each part needs a first axis of {size:,} replicates")


def unstacked(block: Any, index: int) -> Any:
    """Take one replicate out of a batch, keeping its structure."""
    if block is None:
        return None
    if hasattr(block, "iloc"):
        return block.iloc[index]
    if isinstance(block, Mapping):
        return {name: unstacked(part, index) for name, part in block.items()}
    if isinstance(block, tuple):
        return getattr(block, "_make", tuple)([unstacked(part, index) for part in block])
    return block[index]


def rearranged(block: Any, members: Any) -> Any:
    """Make a batch of the same structure from the replicates at those positions."""
    if hasattr(block, "iloc"):
        return block.iloc[members].set_axis(block.index)
    if isinstance(block, Mapping):
        return {name: rearranged(part, members) for name, part in block.items()}
    if isinstance(block, tuple):
        return getattr(block, "_make", tuple)([rearranged(part, members) for part in block])
    if isinstance(block, list):
        return [copied(block[index]) for index in members]
    return block[members]
