"""Tell whether an edit has changed what a call is given, by the digests of the values before it.

A row is stored with a digest of its data and of each stage's value. An edit "reaches" the edited
call, and any call after it that is given a value with another digest than before.
"""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from simstudy.core.rows import HIDDEN, VALUE, Rows
from simstudy.core.tasks import Call, Earlier, Memory, block_start
from simstudy.worker.attempts import Done
from simstudy.worker.caller import Caller
from simstudy.worker.digests import TooLarge, digest_of

_BITS = 52  # that a float holds exactly


def digest_column(call: Call) -> str:
    return f"{HIDDEN}digest of {call.name}"


class Digests:
    """Holds the digests of a task's data and stage values, by call and replicate.

    A digest covers the call's stream and its warning too, since those also reach the rows.
    """

    def __init__(self, memory: Memory, caller: Caller) -> None:
        self._memory, self._caller = memory, caller
        self.known: dict[tuple[Call, int], float] = {}  # NaN where a value can have none

    def take(self, call: Call, replicate: int, done: Done) -> None:
        """Digest a value that has just been made, if that is worth the time."""
        if most_bytes := self._memory.digested.get(call):
            with suppress(TooLarge):
                self.of(call, replicate, done, most_bytes)

    def of(self, call: Call, replicate: int, done: Done, most_bytes: float = math.inf) -> None:
        """Digest a value, unless it is a failure or a file may have been handed on beside it."""
        folder, found = self._caller.importer.job.folder, math.nan
        is_alone = not done.has_failed and not self._caller.effects.wrote(call.chain)
        if is_alone and (of_value := digest_of(done.value, self._memory.names, folder, most_bytes)):
            whole = hashlib.sha256(call.stream + of_value + ascii(done.warning).encode()).digest()
            found = float(int.from_bytes(whole) >> (256 - _BITS))
        self.known[call, replicate] = found

    def inherit(self, call: Call, rows: Rows) -> None:
        """Take over the digests that were logged with a call's stored values."""
        for earlier in call.chain:
            digests = rows.column(digest_column(earlier)).tolist()
            for replicate, digest in zip(rows.replicate.tolist(), digests, strict=True):
                if not math.isnan(digest):
                    self.known[earlier, replicate] = digest

    def added_to(self, rows: Rows, end: Call) -> Rows:
        """Give rows a column for each call behind them that has digests."""
        columns, replicates = {}, rows.replicate.tolist()
        for call in end.chain:
            column = np.array(
                [self.known.get((call, replicate), math.nan) for replicate in replicates]
            )
            if not np.isnan(column).all():
                columns[digest_column(call)] = column
        return replace(rows, outputs=rows.outputs | columns)


class Candidate:
    """Holds stale rows, or stale values, that still stand wherever their inputs are the same.

    `done` gives a call's value, and makes the call if need be.
    """

    def __init__(
        self, end: Call, earlier: Earlier, digests: Digests, done: Callable[[Call, int], Done]
    ) -> None:
        self.end, self._earlier, self._digests, self._done = end, earlier, digests, done
        self.rows, replicates = earlier.rows, earlier.rows.replicate.tolist()
        self.places = {replicate: place for place, replicate in enumerate(replicates)}
        self._old = {call: earlier.rows.column(digest_column(call)).tolist() for call in end.chain}
        after = {call for call in end.chain if not earlier.edited.isdisjoint(call.chain)}
        self._after_an_edit = after - earlier.edited
        self._reached: dict[tuple[Call, int], bool] = {}
        self.spared: list[int] = []  # replicates that are yet to be reported

    def is_reached(self, call: Call, replicate: int) -> bool:
        """Say whether a call must be made again: it is edited, or one of its inputs differs."""
        if call not in self._after_an_edit:
            return call in self._earlier.edited
        size = call.batch or 1
        first = block_start(replicate, size)
        if (call, first) not in self._reached:
            self._reached[call, first] = any(
                self._differs(source, member)
                for member in range(first, first + size)
                for source in call.inputs.values()
            )
        return self._reached[call, first]

    def inherit_digests(self, replicate: int) -> None:
        """Let the values that the edit did not reach keep their digests."""
        for call, old in self._old.items():
            digest = old[self.places[replicate]]
            if not (math.isnan(digest) or self.is_reached(call, replicate)):
                self._digests.known.setdefault((call, replicate), digest)

    def taken(self) -> Rows:
        """Return the rows spared since this was last asked, without their old digests."""
        rows = self.rows[np.array([self.places[replicate] for replicate in self.spared], int)]
        self.spared = []
        value = {VALUE: rows.outputs[VALUE]} if VALUE in rows.outputs else {}
        return replace(rows, outputs=rows.only_outputs().outputs | value)

    def _differs(self, call: Call, replicate: int) -> bool:
        """Say whether a call's value may have changed, making the call if only that can tell."""
        if not self.is_reached(call, replicate):
            return False
        if replicate not in self.places or math.isnan(self._old[call][self.places[replicate]]):
            return True
        known = self._digests.known
        if (call, replicate) not in known:
            done = self._done(call, replicate)  # which may digest it too
            if (call, replicate) not in known:
                self._digests.of(call, replicate, done)
        return bool(known[call, replicate] != self._old[call][self.places[replicate]])
