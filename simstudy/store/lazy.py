"""Define a mapping of cells whose rows are read only when they are asked for."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping

from simstudy.core.rows import Rows

Key = tuple[int, str]  # a condition's number, and a method


class LazyCells(Mapping[Key, Rows]):
    """Says which cells there are without reading any."""

    @abstractmethod
    def _keys(self) -> Collection[Key]: ...

    def __contains__(self, key: object) -> bool:
        return key in self._keys()

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())
