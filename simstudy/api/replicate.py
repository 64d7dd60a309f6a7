"""This module defines `Replicate`, which `replay` returns."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any


class Replicate:
    """One method on one data set, computed again.

    Attributes
    ----------
    data
        What the data function returned, untouched by the method.
    stages
        The value of each stage that the row needs, by name.
    result
        What the method returned. For a batched method, this replicate's part of it.
    outputs
        The row's outputs, by their columns in replicates.parquet.
    message
        The row's first warning, or None.

    Examples
    --------
    >>> row = simstudy.replay("cox.yaml", method="Cox", replicate=17, at={"n": 50})
    >>> row.outputs
    """

    def __init__(
        self,
        fetch: Callable[[str], Any],
        outputs: Mapping[str, float],
        message: str | None,
        stages: Sequence[str],
    ) -> None:
        self._stages = stages
        self._fetch, self.outputs, self.message = fetch, dict(outputs), message

    @cached_property
    def data(self) -> Any:
        return self._fetch("data")

    @cached_property
    def stages(self) -> dict[str, Any]:
        return {name: self._fetch(name) for name in self._stages}

    @cached_property
    def result(self) -> Any:
        return self._fetch("result")

    def __repr__(self) -> str:
        return f"<Replicate with outputs {self.outputs}>"
