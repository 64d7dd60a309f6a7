"""Tell the user what failed, and how to see it again."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from simstudy.config.study import Study, describe, level_text
from simstudy.engine.messages import Stop
from simstudy.engine.plan import Cell
from simstudy.errors import InputError, RunError, counted
from simstudy.store.files import Notify
from simstudy.store.rows import Rows, Status
from simstudy.store.tally import Kind, Tally

_KINDS_SHOWN = 5  # for each method
_ALWAYS = 10  # failures with no success, after which a method is taken to be broken


@dataclass(frozen=True)
class Replay:
    """Spells `simstudy replay` for one study. `arguments` are the config and any seed flag."""

    study: Study
    arguments: Sequence[str]

    def command(self, condition: int, label: str, replicate: int) -> str:
        words = ["simstudy", "replay", *self.arguments, "--method", label]
        words += ["--replicate", str(replicate)]
        for name, level in self.study.conditions[condition].items():
            words += ["--at", f"{name}={level_text(level)}"]
        return shlex.join(words)

    def error(self, stop: Stop, cell: Cell) -> Exception:
        if stop.replicate is None:
            return InputError(f"{self.arguments[0]}: {stop.message}")
        levels = describe(self.study.conditions[cell.condition])
        where = f"replicate {stop.replicate:,}" + (f" with {levels}" if levels else "")
        again = self.command(cell.condition, cell.label, stop.replicate)
        return RunError(f"at {where}, {stop.message}\nTo see it again: {again}")

    def of(self, kind: Kind) -> str:
        return self.command(kind.condition, kind.method, kind.replicate)


class EarlyWarning:
    """Speaks up during the run: at a method's first failure, and when it seems to always fail."""

    def __init__(self, replay: Replay, known_to_work: set[str], notify: Notify) -> None:
        self._replay, self._notify, self._tally = replay, notify, Tally()
        self._spoken_of, self._settled = set[str](), known_to_work

    def add(self, condition: int, label: str, rows: Rows) -> None:
        if rows.ok.any():
            self._settled.add(label)
        if rows.ok.all() or (label in self._settled and label in self._spoken_of):
            return
        self._tally.add(condition, label, rows[~rows.ok])
        kind, failed = self._tally.kinds(label)[0], self._tally.rows[label]
        if label not in self._settled and failed >= _ALWAYS:
            self._settled.add(label)
            news = f"has failed on every replicate so far ({failed:,}). Ctrl-C keeps finished work"
        elif label not in self._spoken_of:
            news = f"failed on replicate {kind.replicate:,}, and the run goes on"
        else:
            return
        self._spoken_of.add(label)
        self._notify(f'The method "{label}" {news}.\n  {kind.message}\n  {self._replay.of(kind)}')


def summary(tally: Tally, replay: Replay) -> Iterator[str]:
    for label, total in tally.rows.items():
        failed, kinds = tally.failed(label), tally.kinds(label)
        warned = sum(kind.count for kind in kinds) - failed
        if not kinds:
            continue
        parts = [f"{failed:,} failed"] * bool(failed) + [f"{warned:,} warned"] * bool(warned)
        lines = [f"{label}: of {counted(total, 'replicate')}, {' and '.join(parts)}."]
        for kind in kinds[:_KINDS_SHOWN]:
            what = "warning" if kind.status == Status.ok else kind.status.name
            lines += [f"  {kind.count:,} × {what}: {kind.message}", f"    {replay.of(kind)}"]
        if len(kinds) > _KINDS_SHOWN:
            lines.append(f"  and {counted(len(kinds) - _KINDS_SHOWN, 'rarer kind')}.")
        yield "\n".join(lines)
