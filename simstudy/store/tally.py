"""Group failures and warnings by kind, and count them."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simstudy.core.rows import REMARK, Rows, Status, is_remark
from simstudy.store.columns import has_message

_MOST_KINDS = 200  # for each method; further messages are counted together
_NUMBER = re.compile(r"0x[0-9a-f]+|-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")


@dataclass
class Kind:
    """Counts the rows whose messages differ only in their numbers, and keeps the first of them."""

    method: str
    status: Status
    message: str
    condition: int
    replicate: int
    count: int = 0

    @property
    def word(self) -> str:
        if self.status != Status.ok:
            return self.status.name
        return "message" if is_remark(self.message) else "warning"

    def __str__(self) -> str:
        return f"{self.word}: {self.message.removeprefix(REMARK)}"


@lru_cache(maxsize=1000)
def pattern(message: str) -> str:
    """Mask the numbers in a message, apart from the line number of a Python file."""
    text, file, line = message.rpartition(".py:") if ".py:" in message else (message, "", "")
    # Spaces go too, since a printed array pads its numbers to one width.
    return _NUMBER.sub("#", text).replace(" ", "") + file + line


class Tally:
    """Counts each method's rows, and its failures, warnings and remarks by kind."""

    def __init__(self) -> None:
        self.rows: Counter[str] = Counter()
        self._kinds: dict[str, dict[tuple[int, str], Kind]] = defaultdict(dict)

    def add(self, condition: int, method: str, rows: Rows) -> None:
        self.rows[method] += len(rows)
        kinds, said = self._kinds[method], np.flatnonzero(has_message(rows))
        for replicate, status, message in zip(
            rows.replicate[said].tolist(),
            rows.status[said].tolist(),
            rows.message[said],
            strict=True,
        ):
            key = status, pattern(message)
            if key not in kinds and len(kinds) >= _MOST_KINDS:
                key, message = (status, ""), f"other messages, such as: {message}"
            if key not in kinds:
                kinds[key] = Kind(method, Status(status), message, condition, replicate)
            kinds[key].count += 1

    def kinds(self, method: str) -> list[Kind]:
        """List a method's kinds of message: failures before warnings, and the commonest first."""
        kinds = self._kinds[method].values()
        return sorted(kinds, key=lambda kind: (kind.status == Status.ok, -kind.count))

    def failed(self, method: str) -> int:
        return sum(kind.count for kind in self.kinds(method) if kind.status != Status.ok)

    def always_failed(self) -> list[str]:
        return [method for method, total in self.rows.items() if 0 < total == self.failed(method)]


def tally_of(cells: Mapping[tuple[int, str], Rows]) -> Tally:
    tally = Tally()
    for (condition, label), rows in cells.items():
        tally.add(condition, label, rows)
    return tally
