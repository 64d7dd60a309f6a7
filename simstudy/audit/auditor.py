"""Check one method's rows against a recomputed sample, as every kind of audit does.

A check draws a sample (`sample.py`), recomputes it and compares the two (`compare.py`). A task in
which they differ is a lead, and is repeated until the cause is known (`confirm.py`). Outputs that
cannot be compared row by row are then tested for a shift (`shifts.py`).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from time import monotonic

import numpy as np

from simstudy.audit import confirm, sample, shifts
from simstudy.audit.clocks import is_timing
from simstudy.audit.compare import STATUS, Compared, Floats, differ, summary, table
from simstudy.audit.confirm import Cause
from simstudy.audit.finding import Finding
from simstudy.audit.mixing import mixed_outputs
from simstudy.audit.sample import LAST_BITS, Failures, Shuffled, StoredCell, Terms
from simstudy.core.listener import Meter
from simstudy.core.messages import Target
from simstudy.core.rows import SKETCH
from simstudy.core.tasks import Errand, Outcome, Task
from simstudy.graph.cells import Graph
from simstudy.graph.failures import Messenger
from simstudy.pool.workers import Workers

_CONFIRM_SHARE, _CONFIRM_SECONDS = 0.1, 60.0  # of the rows' time, or this long if that is more
_QUICK_SECONDS = 5.0  # always allowed for confirming, even if all the rows took less
# Rows for the tests for a shift: the fewest that serve, and those for rows from elsewhere.
_ROWS_TO_TEST, _ROWS_FROM_ELSEWHERE = 30, 300


def by_method(cells: Iterable[StoredCell]) -> dict[str, list[StoredCell]]:
    """Group the cells that have rows by method, counting once those that share their rows."""
    found = defaultdict(list)
    distinct = {stored.cell.id: stored for stored in cells if stored.n_rows}
    for stored in distinct.values():
        found[stored.cell.label].append(stored)
    return dict(found)


class Auditor:
    """An auditor recomputes samples of stored rows, and looks for the cause of any difference.

    `meter` counts the recomputed rows. `unrepeatable` lists, by method, the outputs that are known
    to differ from call to call. `with_values` gives a task any stored values that are too slow to
    compute again.
    """

    def __init__(self, graph: Graph, workers: Workers, messenger: Messenger) -> None:
        self._graph, self._workers, self._messenger = graph, workers, messenger
        self._rng, self.meter = np.random.default_rng(), Meter()
        self.unrepeatable: dict[str, list[str]] = defaultdict(list)
        self.with_values: Callable[[Task], Task] = lambda task: task

    def check(
        self, cells: Sequence[StoredCell], terms: Terms, failures: Failures | None = None
    ) -> Finding:
        """Compare a sample of one method's rows, and its `failures`, with a fresh process."""
        label = cells[0].cell.label
        finding = Finding(label, sum(cell.n_rows for cell in cells), self.unrepeatable[label])
        counts = sample.draw(cells, terms, self._rng, self._graph)
        failed = failures.among(cells, self._graph) if failures else []
        affordable = [sampled for sampled in failed if sampled.seconds_a_call <= terms.seconds]
        # One row of each cell and of each error comes early, in case the time runs out.
        drawn = list(counts)
        early = [*drawn[:1], *affordable, *drawn[1:]]
        stretches = [(sampled, sampled.replicates(0, 1)) for sampled in early]
        stretches += [(sampled, sampled.replicates(1, count)) for sampled, count in counts.items()]
        finding.compared = self._compared(stretches, terms.seconds, terms.tolerance)
        seen = {sampled.cell for sampled in finding.cells}
        if terms.seconds < math.inf or terms.is_exact:
            finding.skipped = [sampled.cell for sampled in cells if sampled.cell not in seen]
        of_all_rows = finding.seconds / max(finding.counts.total(), 1) * finding.n_rows
        at_least = min(_CONFIRM_SECONDS, max(of_all_rows, _QUICK_SECONDS))
        budget = max(_CONFIRM_SHARE * of_all_rows, at_least)
        deadline = monotonic() + budget
        self._explain(finding, 0, terms, deadline)
        if not finding.causes:
            self._test_for_shifts(finding, terms, deadline)
        return finding

    def batched_steps(self, label: str) -> list[str]:
        """Name a method's steps that take batches, and should keep their replicates apart."""
        steps, roles = self._graph.study.steps, self._graph.roles_of(label)
        return [str(role) for role in roles if getattr(steps[role], "batch", None) is True]

    def look_for_mixing(self, finding: Finding, seconds: float) -> None:
        """Check that batched steps keep their replicates apart, unless they are said not to."""
        if names := self.batched_steps(finding.label):
            recompute = partial(self.recompute, self._graph.targets_of(finding.label))
            cells, ignored = finding.cells, finding.unrepeatable
            finding.mixed = mixed_outputs(cells, names, ignored, recompute, seconds)

    def other_file_at_fault(self, lead: Compared) -> Target | None:
        """Find a step whose file, merely by being imported, changes the differing row in `lead`."""
        cell = lead.shuffled.cell
        needed = self._graph.targets_of(cell.label)
        others = {
            (target.root, target.module): target
            for target in sorted(self._workers.first.job.only or (), key=str)
        }
        for target in needed:
            others.pop((target.root, target.module), None)
        names = [name for name in lead.differing if name not in self.unrepeatable[cell.label]]
        if not (replicates := lead.replicates_differing_in(names)[:1]):
            return None
        tasks, typical = sample.tasks_for(cell, replicates), summary(lead.shuffled.rows, names)[1]

        @cache
        def row_beside(*targets: Target) -> Floats:
            outcomes = self.recompute([*needed, *targets], tasks)
            return table(sample.rows_of(*outcomes), replicates, names)[0]

        for target in others.values():
            if differ(row_beside(target), row_beside(), typical, LAST_BITS).any():
                return target
        return None

    def recompute(
        self, targets: Collection[Target], work: Sequence[Task | Errand], seconds: float = math.inf
    ) -> list[Outcome]:
        """Do the work in order for about `seconds`, in a new process with only `targets`."""
        self.meter.expect(sum(int(task.wanted.sum()) for task in work if isinstance(task, Task)))
        work = [self.with_values(task) if isinstance(task, Task) else task for task in work]
        found = self._workers.recompute(work, targets, seconds, self.meter.advance)
        if stop := found[-1].stop:
            last = work[len(found) - 1].calls[-1]
            cells = (cell for cell in self._graph.cells if last in cell.end.chain)
            raise self._messenger.stopped(stop, next(cells, self._graph.cells[0]))
        return found

    def _compared(
        self, stretches: list[tuple[Shuffled, list[int]]], seconds: float, tolerance: float
    ) -> list[Compared]:
        work = [
            (sampled, task)
            for sampled, rows in stretches
            for task in sample.tasks_for(sampled.cell, rows)
        ]
        if not work:
            return []
        targets = self._graph.targets_of(work[0][0].cell.label)
        outcomes = self.recompute(targets, [task for _, task in work], seconds)
        return [
            Compared.of(sampled, task, outcome, tolerance)
            for (sampled, task), outcome in zip(work, outcomes, strict=False)
        ]

    def _explain(self, finding: Finding, start: int, terms: Terms, deadline: float) -> None:
        """Follow up each difference in the tasks from `start` on, until one proves real."""
        recompute = partial(self.recompute, self._graph.targets_of(finding.label))
        tried: set[str] = set()  # the outputs that may differ, and have had their one try
        for position, lead in list(enumerate(finding.compared))[start:]:
            names = _unexplained(finding, lead, terms)
            data_are_unseeded = any(SKETCH in outputs for outputs in self.unrepeatable.values())
            if terms.compares_data and data_are_unseeded:  # so no output can be expected to repeat
                finding.unrepeatable += names
                continue
            exact = [name for name in names if _must_be_exact(name, lead, terms)]
            # The others are left to the tests for a shift, after one try that shows if they repeat.
            if exact or not tried.issuperset(names):
                tried.update(set(names) - set(exact))
                seconds = max(deadline - monotonic(), 1e-9) if exact else 0  # 0 is for one try
                before = finding.compared[start:position]
                causes = confirm.causes(lead, exact or names, before, recompute, seconds)
                self._conclude(finding, lead, causes, exact, terms)
            if finding.causes:
                return
        finding.timings = _timings(finding)

    def _conclude(
        self,
        finding: Finding,
        lead: Compared,
        causes: Mapping[str, Cause],
        exact: Collection[str],
        terms: Terms,
    ) -> None:
        """Record why outputs differed in one task. Those in `exact` should have been the same.

        An output is either excused as not repeatable, or a stored failure that did not recur, or
        else a real difference, which goes in the finding's `causes`.
        """
        for name, cause in causes.items():
            if cause is Cause.unseeded and name not in finding.unrepeatable:
                finding.unrepeatable.append(name)
        finding.timings = _timings(finding)
        data_differ = terms.compares_data and causes[SKETCH] in confirm.GUILTY
        for name, cause in causes.items():
            matters = name in exact or (name == SKETCH and data_differ)
            if name in finding.unrepeatable or not matters:
                continue
            is_mended = name == STATUS and lead.only_failures_differ
            may_be_luck = cause is Cause.unknown and _has_ties(lead.shuffled, name)
            # Beside an unseeded output, one with few values may have repeated only by luck.
            by_luck = finding.unseeded and (may_be_luck or is_mended)
            if by_luck or (terms.compares_data and SKETCH in finding.unrepeatable):
                finding.unrepeatable.append(name)
            elif is_mended and cause in (Cause.stored_differ, Cause.unknown):
                finding.mended = lead, cause
            else:
                finding.causes[name], finding.lead = cause, lead

    def _test_for_shifts(self, finding: Finding, terms: Terms, deadline: float) -> None:
        """Test the outputs that do not repeat, and those that differ from rows made elsewhere.

        The sample is first enlarged to a size that can be tested, and again in any cell where most
        rows moved. `moves` is therefore worked out afresh each time.
        """

        def moves() -> dict[str, dict[Shuffled, shifts.Moves]]:
            names = {name: None for compared in finding.sample for name in compared.differing}
            names |= dict.fromkeys(finding.unseeded)
            untested = {SKETCH, *finding.timings, *([STATUS] if finding.mended else [])}
            found = {name: shifts.moves_of(finding.sample, name) for name in names}
            return {name: cells for name, cells in found.items() if cells and name not in untested}

        def repeatable() -> dict[str, dict[Shuffled, shifts.Moves]]:
            return {
                name: by_cell
                for name, by_cell in moves().items()
                if name not in finding.unrepeatable
            }

        if not moves():
            return
        size, cells = _ROWS_FROM_ELSEWHERE if repeatable() else _ROWS_TO_TEST, finding.cells
        if finding.n_compared < size:
            left = terms.seconds if repeatable() else terms.seconds - finding.seconds
            self._enlarge(finding, dict.fromkeys(cells, math.ceil(size / len(cells))), terms, left)
        changed = [
            name
            for name, by_cell in repeatable().items()
            if terms.limits_moved_rows and shifts.too_many_moved(list(by_cell.values()))
        ]
        leaning = [
            cell for by_cell in repeatable().values() for cell in by_cell if by_cell[cell].leans
        ]
        self._enlarge(finding, dict.fromkeys(leaning, _ROWS_TO_TEST), terms, deadline - monotonic())
        outputs = {name: list(by_cell.values()) for name, by_cell in moves().items()}
        changed += shifts.shifted(outputs)
        for name, by_cell in outputs.items():
            pooled = shifts.Moves.pooled(by_cell)
            if is_tested := shifts.can_fail(len(pooled.up), len(outputs)):
                finding.tested.append(name)
            has_moved = pooled.are_other_draws if is_tested else pooled.leans
            if has_moved and name not in finding.unrepeatable:
                changed.append(name)
        if changed and not finding.causes:
            finding.causes = dict.fromkeys(changed, Cause.shifted)
            finding.lead = max(finding.sample, key=lambda task: _n_differing(task, changed))

    def _enlarge(
        self, finding: Finding, sizes: Mapping[Shuffled, int], terms: Terms, seconds: float
    ) -> None:
        """Recompute more rows, up to those numbers in each cell, as far as the time allows."""
        done: Counter[Shuffled] = Counter()
        for compared in finding.sample:
            done[compared.shuffled] += len(compared.replicates)
        stretches = [
            (cell, cell.replicates(done[cell], size))
            for cell, size in sizes.items()
            if cell.seconds_a_call < seconds and not (terms.is_exact or finding.causes)
        ]
        start = len(finding.compared)
        finding.compared += self._compared(stretches, seconds, terms.tolerance)
        self._explain(finding, start, terms, monotonic() + min(seconds, _CONFIRM_SECONDS))


def _unexplained(finding: Finding, lead: Compared, terms: Terms) -> list[str]:
    """List what differs in a task, and is not yet accounted for."""
    explained = set(finding.unrepeatable)
    if not terms.compares_data:
        explained.add(SKETCH)
    if finding.mended and lead.only_failures_differ:
        explained.add(STATUS)
    return [name for name in lead.differing if name not in explained]


def _must_be_exact(name: str, lead: Compared, terms: Terms) -> bool:
    """Whether any difference is followed up. Another processor's rounding may move an output."""
    if not (terms.allows_for_processors and lead.is_from_elsewhere):
        return True
    return name == SKETCH or (name == STATUS and lead.only_failures_differ)


def _timings(finding: Finding) -> list[str]:
    outputs = [name for name in finding.unrepeatable if name not in (SKETCH, STATUS)]
    return [name for name in outputs if finding.sample and is_timing(name, finding.sample)]


def _has_ties(cell: Shuffled, name: str) -> bool:
    """Whether an output takes some value twice. Only then can it repeat by luck."""
    values = cell.rows.status if name == STATUS else cell.rows.column(name)
    return np.unique(values).size < values.size


def _n_differing(compared: Compared, names: Collection[str]) -> int:
    return len(compared.replicates_differing_in([name for name in compared.names if name in names]))
