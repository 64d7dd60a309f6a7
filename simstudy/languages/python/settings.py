"""Apply a file's warning filters and NumPy error state only to the steps that load that file.

So the `filterwarnings("error")` in one method's file makes no other method fail.
"""

import contextvars
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

Filters = list[Any]


class _Change(NamedTuple):
    """Holds the settings that importing one file changed."""

    first: Filters  # put before the filters that were there
    last: Filters
    errors: dict[str, Any]


class Settings:
    """Records the warning filters and NumPy error state that each import sets.

    `version` rises whenever `of` may give another answer.
    """

    def __init__(self) -> None:
        self._common: Filters = list(warnings.filters)  # Python's own, and the libraries'
        self._default_errors = np.geterr()
        self._by_file: dict[str, _Change] = {}
        self.version = 0

    @contextmanager
    def kept_for(self, file: str) -> Iterator[None]:
        """Record what the import of one of the user's files sets, and then undo it."""
        outer, common = list(warnings.filters), self._common
        use_filters(common)
        try:
            with np.errstate(**self._default_errors):
                yield
                errors = dict(np.geterr().items() - self._default_errors.items())
            self._by_file[file] = _Change(*_added(self._common, list(warnings.filters)), errors)
            self.version += 1
        finally:
            first, last = _added(common, self._common)
            use_filters(first + outer + last)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Keep for all steps the filters that a library sets on import, as its users need them."""
        before = list(warnings.filters)
        yield
        if warnings.filters != before:
            first, last = _added([*before, *self._common], list(warnings.filters))
            self._common = first + self._common + last
            self.version += 1

    def of(self, files: Collection[str]) -> tuple[Filters, contextvars.Context]:
        """Give the warning filters and the context for a step that loads those files.

        NumPy keeps its error state in the context.
        """
        filters, context = self._common, contextvars.copy_context()
        for file, change in self._by_file.items():
            if file in files:
                filters = change.first + filters + change.last
                context.run(np.seterr, **change.errors)
        return filters, context


def use_filters(filters: Filters) -> None:
    warnings.resetwarnings()  # which also makes Python forget what it has shown once
    warnings.filters.extend(filters)  # type: ignore[attr-defined]


def _added(before: Filters, after: Filters) -> tuple[Filters, Filters]:
    """The new filters that stand before the last old one, and those after it."""
    end = max((index for index, entry in enumerate(after) if entry in before), default=len(after))
    return [entry for entry in after[:end] if entry not in before], after[end + 1 :]
