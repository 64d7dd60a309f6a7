"""Show only some of many items, and say so in a caption."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Pick at most `most` items, evenly spaced from the first to the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in picks]


def first_note(shown: int, total: int, what: str) -> str:
    return f" Shown are the first {shown:,} of {total:,} {what}." if shown < total else ""


def selection_note(shown: int, total: int, what: str = "conditions") -> str:
    return f" Shown are {shown:,} of {total:,} {what}, evenly spaced." if shown < total else ""
