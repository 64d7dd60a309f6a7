"""Tell the user what failed, and how to see it again."""

from collections.abc import Iterator
from dataclasses import dataclass

from simstudy.config.load import Config
from simstudy.core.design import Condition, Design, describe
from simstudy.core.errors import InputError, RunError, counted, listing
from simstudy.core.listener import Listener
from simstudy.core.rows import Rows
from simstudy.core.tasks import Stop
from simstudy.graph.cells import Cell
from simstudy.store.tally import Kind, Tally

_KINDS_SHOWN = 5  # for each method
_FAILURES_IF_BROKEN = 10  # failures with no success, after which a method is taken to be broken


@dataclass(frozen=True)
class Messenger:
    """A messenger describes a study's failures, each with the command that replays it."""

    config: Config
    listener: Listener

    def stopped(self, stop: Stop, cell: Cell) -> Exception:
        """Return the exception to raise when a worker reports that the run cannot go on."""
        if stop.replicate is None:
            return InputError(f"{self.config.document.path or 'config'}: {stop.message}")
        again = self._replay(cell.levels, cell.label, stop.replicate)
        where = self._where(cell.levels, stop.replicate)
        return RunError(f"at {where}, {stop.message}\nTo see it again: {again}")

    def first_of(self, kind: Kind, levels: Condition) -> str:
        """Return the command that replays the first occurrence of this kind of trouble."""
        return self._replay(levels, kind.method, kind.replicate)

    def summary(self, tally: Tally, design: Design) -> Iterator[str]:
        """Yield a paragraph for each method that failed, warned or gave a message."""
        for label, total in tally.rows.items():
            if not (kinds := tally.kinds(label)):
                continue
            counts = {"failed": tally.failed(label)}
            for verb, word in (("warned", "warning"), ("gave a message", "message")):
                counts[verb] = sum(kind.count for kind in kinds if kind.word == word)
            parts = [f"{count:,} {what}" for what, count in counts.items() if count]
            lines = [f"{label}: of {counted(total, 'replicate')}, {' and '.join(parts)}."]
            for kind in kinds[:_KINDS_SHOWN]:
                lines += [
                    f"  {kind.count:,} × {kind}",
                    f"    {self.first_of(kind, design.conditions[kind.condition])}",
                ]
            if len(kinds) > _KINDS_SHOWN:
                lines.append(f"  and {counted(len(kinds) - _KINDS_SHOWN, 'rarer kind')}.")
            yield "\n".join(lines)

    def _where(self, at: Condition, replicate: int) -> str:
        levels = describe(at)
        return f"replicate {replicate:,}" + (f" with {levels}" if levels else "")

    def _replay(self, at: Condition, label: str, replicate: int) -> str:
        path = self.config.document.path
        seed = {key: value for key, value in self.config.overrides.items() if key == "seed"}
        options = {**seed, "method": label, "replicate": replicate, "at": at}
        return self.listener.command("replay", str(path) if path else None, options)


def always_failed(tally: Tally, silent: list[str]) -> str:
    """Name the methods that never worked, in a message that is empty if there are none.

    `silent` are the methods that never gave an output.
    """
    if broken := tally.always_failed():
        return f"{listing(broken)} failed on every replicate"
    return f"{listing(silent)} returned None or failed on every replicate" if silent else ""


class EarlyWarning:
    """This warns during a run when a method first fails, and when it seems always to fail."""

    def __init__(self, messenger: Messenger) -> None:
        self._messenger, self._tally = messenger, Tally()
        self._warned_about, self._settled = set[str](), set[str]()
        self._levels: list[Condition] = []

    def know_to_work(self, labels: set[str]) -> None:
        """Note methods that have given outputs, which are never reported as always failing."""
        self._settled |= labels

    def add(self, cell: Cell, rows: Rows) -> None:
        """Take in a cell's new rows, and warn of their failures if a warning is due."""
        label = cell.label
        if rows.ok.any():
            self._settled.add(label)
        if rows.ok.all() or (label in self._settled and label in self._warned_about):
            return
        self._levels.append(cell.levels)
        self._tally.add(len(self._levels) - 1, label, rows[~rows.ok])
        kind, failed = self._tally.kinds(label)[0], self._tally.rows[label]
        if label not in self._settled and failed >= _FAILURES_IF_BROKEN:
            self._settled.add(label)
            news = f"has failed on every replicate so far ({failed:,}). Ctrl-C keeps finished work"
        elif label not in self._warned_about:
            news = f"failed on replicate {kind.replicate:,}, and the run goes on"
        else:
            return
        self._warned_about.add(label)
        first = self._messenger.first_of(kind, self._levels[kind.condition])
        self._messenger.listener.notify(
            f'The method "{label}" {news}.\n  {kind.message}\n  {first}'
        )
