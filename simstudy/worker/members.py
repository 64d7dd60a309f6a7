"""Replace some members of a batch of data, to test whether a method keeps them apart."""

from collections.abc import Mapping
from typing import Any

from simstudy.worker.copies import copied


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
