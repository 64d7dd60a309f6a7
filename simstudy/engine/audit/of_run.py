"""When a run audits its rows, and what it keeps of the findings."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic

from simstudy.engine.audit.auditor import Auditor, Findings, notices
from simstudy.engine.audit.confirm import Recompute
from simstudy.engine.audit.sameness import Sameness
from simstudy.engine.audit.sample import Known, comparable
from simstudy.engine.plan import Cell, Plan
from simstudy.errors import listing
from simstudy.store.cache import Index
from simstudy.store.notes import Notes
from simstudy.store.rows import Rows
from simstudy.store.shard import CellId

_FIRST_SECONDS = 2.0  # of computing, before the first audit of new rows


class RunAudit:
    """Stored rows are audited before they are reused, and new ones early on and at the end."""

    def __init__(self, plan: Plan, recompute: Recompute, notes: Notes, seed: int) -> None:
        self._plan, self._recompute, self._notes = plan, recompute, notes
        self._keys = {label: f"{code} {label}" for label, code in plan.code_ids.items()}
        known = {label: notes.unrepeatable.get(key, []) for label, key in self._keys.items()}
        self._auditor, self._sameness = Auditor(plan, recompute, known, seed), Sameness(plan)
        self._thread, self._started = ThreadPoolExecutor(1), 0.0
        self._early: Future[Findings] | None = None
        self._new: dict[CellId, Cell] = {}
        self._shared_data: list[str] | None = None
        self._doubts: dict[str, None] = {}

    def data_vary(self) -> bool:
        return self._sameness.data_vary

    def of_stored(
        self, cells: Sequence[Cell], index: Index, seconds: float, growing: Collection[str]
    ) -> dict[str, str]:
        """The methods whose rows are stale, with the reason."""
        cells = [cell for cell in cells if index.pieces(cell.id)]
        findings = self._auditor.audit(
            cells, self._reader(index), seconds, stored=True, growing=growing
        )
        self._keep(findings)
        for cell in cells:
            if not self.data_vary() and cell.label not in findings.stale:
                self._sameness.add(cell, self._reader(index)(cell).rows)
        return findings.stale

    def add(self, cell: Cell, rows: Rows) -> None:
        self._started = self._started or monotonic()
        self._new[cell.id] = cell
        self._sameness.add(cell, rows)

    def meanwhile(self, index: Callable[[], Index], seconds: Callable[[], float]) -> None:
        """Called as new rows are stored. `seconds` projects their whole time."""
        if self._early is None and monotonic() - self._started > _FIRST_SECONDS:
            cells, reader, whole = list(self._new.values()), self._reader(index()), seconds()
            self._early = self._thread.submit(self._of_new, cells, reader, whole, 0.5)
        if self._early and self._early.done():
            self._keep(self._early.result())
            if not self.data_vary() and self._shared_data is None and self._sameness.has_enough():
                self._judge_sameness()

    def finish(self, index: Index, seconds: float) -> None:
        if self._early:
            self._keep(self._early.result())
        share = 0.5 if self._early else 1
        self._keep(self._of_new(list(self._new.values()), self._reader(index), seconds, share))
        self._judge_sameness()

    def notices(self) -> list[str]:
        return [*notices(self._auditor.unrepeatable), *(self._shared_data or []), *self._doubts]

    def close(self) -> None:
        self._thread.shutdown()

    def _of_new(
        self, cells: list[Cell], known: Callable[[Cell], Known], seconds: float, share: float
    ) -> Findings:
        growing = self._plan.study.methods
        return self._auditor.audit(
            cells, known, seconds, stored=False, growing=growing, share=share
        )

    def _judge_sameness(self) -> None:
        if self._shared_data is None:
            self._shared_data = self._sameness.judge(self._recompute, self._auditor.unrepeatable)

    def _reader(self, index: Index) -> Callable[[Cell], Known]:
        def known(cell: Cell) -> Known:
            processors = frozenset(piece.processor for _, piece in index.pieces(cell.id))
            return Known(cell, comparable(index.ends(cell.id, cell.replicates)), processors)

        return known

    def _keep(self, findings: Findings) -> None:
        for label, names in findings.unrepeatable.items():
            self._notes.unrepeatable[self._keys[label]] = list(names)
        if findings.unchecked:
            slow = listing(findings.unchecked)
            self._doubts[
                f"The stored rows of {slow} were not checked: they are too slow to recompute."
            ] = None
        for label in findings.unexplained:
            self._doubts[
                f'A recomputed row of "{label}" differed, but too seldom to tell why, so its rows '
                "are kept. If an input of its has changed, compute them afresh."
            ] = None
