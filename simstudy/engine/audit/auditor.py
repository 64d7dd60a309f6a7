"""Check one method's rows against a recomputed sample, as every kind of audit does."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from time import monotonic

import numpy as np

from simstudy.engine.audit import confirm, sample
from simstudy.engine.audit.compare import Compared, Floats, differ, summary, table
from simstudy.engine.audit.confirm import GUILTY, Cause
from simstudy.engine.audit.sample import LAST_BITS, Shuffled, StoredCell, Terms
from simstudy.engine.audit.shifts import Shifts
from simstudy.engine.failures import Messenger
from simstudy.engine.plan import Cell, Plan
from simstudy.engine.pool.workers import Workers
from simstudy.engine.tasks import FileRead, Outcome, Target, Task
from simstudy.listener import Meter
from simstudy.store.rows import SKETCH

_CONFIRM_SHARE, _CONFIRM_SECONDS = 0.1, 60.0  # of the rows' time, or this long if that is more
_QUICK_SECONDS = 5.0  # always allowed for confirming, even if all the rows took less
_MOST_TO_TEST = 64  # rows of a cell, in the test for a steady shift


@dataclass
class Finding:
    """A finding holds the result of checking one method's rows.

    Among the names of outputs, `SKETCH` stands for the data.
    """

    label: str
    n_rows: int  # stored
    compared: list[Compared] = field(default_factory=list)
    skipped: list[Cell] = field(default_factory=list)  # for want of time
    unrepeatable: list[str] = field(default_factory=list)
    causes: dict[str, Cause] = field(default_factory=dict)  # of the outputs that differ
    lead: Compared | None = None  # the task in which those outputs differ

    @property
    def n_checked(self) -> int:
        return sum(len(one.replicates) for one in self.compared)

    @property
    def seconds(self) -> float:
        return sum(outcome.seconds for one in self.compared for outcome in one.outcomes)

    @property
    def reads(self) -> list[FileRead]:
        return [read for one in self.compared for done in one.outcomes for read in done.reads]

    @property
    def differs(self) -> bool:
        """Say whether the recomputed rows really differ from the stored ones.

        An unexplained difference counts, unless the method has outputs that are known not to
        repeat.
        """
        is_guilty = any(cause in GUILTY for cause in self.causes.values())
        return is_guilty or (bool(self.causes) and not self.unrepeatable)


def by_method(cells: Iterable[StoredCell]) -> dict[str, list[StoredCell]]:
    """Group the cells that have rows by method, counting once those that share their rows."""
    found = defaultdict(list)
    for stored in {one.cell.id: one for one in cells if one.n_rows}.values():
        found[stored.cell.label].append(stored)
    return dict(found)


class Auditor:
    """An auditor recomputes samples of stored rows, and looks for the cause of any difference.

    `meter` counts the recomputed rows. `unrepeatable` lists, by method, the outputs that are known
    to differ from call to call.
    """

    def __init__(
        self, plan: Plan, workers: Workers, messenger: Messenger, seed: int | None
    ) -> None:
        self._plan, self._workers, self._messenger = plan, workers, messenger
        self._rng, self.meter = np.random.default_rng(seed), Meter()
        self.unrepeatable: dict[str, list[str]] = defaultdict(list)

    def check(self, cells: Sequence[StoredCell], terms: Terms) -> Finding:
        """Compare a sample of one method's cells with a process that loads no other method."""
        label = cells[0].cell.label
        finding = Finding(label, sum(cell.n_rows for cell in cells))
        finding.unrepeatable = self.unrepeatable[label]
        counts = sample.draw(cells, terms, self._rng)
        # One row of each cell comes first, in case the time runs out.
        stretches = [(one, one.replicates(0, 1)) for one in counts]
        stretches += [(one, one.replicates(1, count)) for one, count in counts.items()]
        finding.compared = self._compared(stretches, terms.seconds, terms.tolerance)
        seen = {one.shuffled.cell for one in finding.compared}
        if terms.seconds < math.inf or terms.most_cells is not None:
            finding.skipped = [one.cell for one in cells if one.cell not in seen]
        if finding.compared:
            self._explain(finding, terms)
        return finding

    def other_file_at_fault(self, lead: Compared) -> Target | None:
        """Find a step whose file, merely by being imported, changes the differing row in `lead`."""
        cell = lead.shuffled.cell
        needed = cell.method.relies_on
        others = {(one.root, one.module): one for one in self._workers.first.job.files_of}
        for target in needed:
            others.pop((target.root, target.module), None)
        names = [name for name in lead.differing if name not in self.unrepeatable[cell.label]]
        replicates = lead.replicates_differing_in(names)[:1]
        tasks, typical = sample.tasks_for(cell, replicates), summary(lead.shuffled.rows, names)[1]

        @cache
        def row_beside(*targets: Target) -> Floats:
            outcomes = self.recompute(tasks, targets=[*needed, *targets])[0]
            return table(sample.rows_of(outcomes), replicates, names)[0]

        for target in others.values():
            if differ(row_beside(target), row_beside(), typical, LAST_BITS).any():
                return target
        return None

    def recompute(
        self, tasks: Sequence[Task], seconds: float = math.inf, targets: Collection[Target] = ()
    ) -> list[list[Outcome]]:
        """Run tasks in order in a new process for about `seconds` at most, and return the outcomes.

        The process imports only the `targets`, or by default what the tasks rely on.
        """
        self.meter.expect(sum(int(task.wanted.sum()) for task in tasks))
        targets = targets or {target for task in tasks for target in task.methods[0].relies_on}
        found = self._workers.recompute(tasks, targets, seconds, self.meter.advance)
        if stop := found[-1][-1].stop:
            data = tasks[len(found) - 1].data
            cell = next((one for one in self._plan.cells if one.data == data), self._plan.cells[0])
            raise self._messenger.stopped(stop, cell)
        return found

    def _compared(
        self, stretches: list[tuple[Shuffled, list[int]]], seconds: float, tolerance: float
    ) -> list[Compared]:
        work = [(one, task) for one, rows in stretches for task in sample.tasks_for(one.cell, rows)]
        outcomes = self.recompute([task for _, task in work], seconds) if work else []
        return [Compared.of(*job, own, tolerance) for job, own in zip(work, outcomes, strict=False)]

    def _explain(self, finding: Finding, terms: Terms) -> None:
        """Follow up each difference, until one proves real."""
        whole = finding.seconds / max(finding.n_checked, 1) * finding.n_rows
        budget = max(_CONFIRM_SHARE * whole, min(_CONFIRM_SECONDS, max(whole, _QUICK_SECONDS)))
        deadline, unrepeatable = monotonic() + budget, finding.unrepeatable
        ignored, excused = [] if terms.compares_data else [SKETCH], set[str]()

        def can_compare() -> bool:
            return not (terms.compares_data and SKETCH in unrepeatable)

        first_sample = list(finding.compared)
        shifted = self._shifted(finding, terms, deadline) if terms.allows_for_processors else None
        for position, lead in enumerate(finding.compared):
            names = [name for name in lead.differing if name not in (*unrepeatable, *ignored)]
            real = names
            if shifted is not None and lead.is_from_elsewhere:
                real = [
                    name
                    for name in names
                    if name == SKETCH or {(name, lead.shuffled), (name, None)} & shifted
                ]
            # What passes for rounding gets only the first try, which shows if it does not repeat.
            if not can_compare() or not (tried := real or sorted(set(names) - excused)):
                continue
            left = max(deadline - monotonic(), 1e-9) if real else 0
            before = first_sample[:position] if position < len(first_sample) else []
            found = confirm.causes(lead, tried, before, self.recompute, left)
            unrepeatable += [name for name, cause in found.items() if cause is Cause.unseeded]
            excused.update(() if real else tried)
            found = {
                name: cause
                for name, cause in found.items()
                if name not in (*unrepeatable, *ignored) and (name in real or cause in GUILTY)
            }
            if real and found and can_compare():
                finding.causes, finding.lead = found, lead
                return

    def _shifted(
        self, finding: Finding, terms: Terms, deadline: float
    ) -> set[tuple[str, Shuffled | None]]:
        """Find the outputs and cells that changed by more than another processor can explain."""
        while True:
            compared = [one for one in finding.compared if one.is_from_elsewhere]
            shifts = Shifts(compared, [*finding.unrepeatable, SKETCH])
            stretches = []
            for cell in [] if shifts.steady else shifts.leaning_cells():
                done = sum(len(one.replicates) for one in compared if one.shuffled is cell)
                if more := cell.replicates(done, min(2 * done + 1, _MOST_TO_TEST)):
                    stretches.append((cell, more))
            if not stretches or (left := deadline - monotonic()) < 0:
                return shifts.changed()
            finding.compared += self._compared(stretches, left, terms.tolerance)
