"""Notice data that are the same in every replicate."""

import numpy as np

from simstudy.audit.auditor import Auditor
from simstudy.audit.wording import Untrustworthy
from simstudy.config.steps import DATA
from simstudy.core.rows import SKETCH, Rows
from simstudy.core.tasks import Errand
from simstudy.graph.cells import Cell, Graph
from simstudy.store.cell_id import CellId
from simstudy.worker import probes

ENOUGH = 10  # replicates, to tell that the data never vary
_MOST_PROBED = 50  # conditions


class Sameness:
    """This watches each cell's rows until the data vary, which in most studies is at once."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.data_vary = graph, False
        self._first: dict[CellId, dict[str, float]] = {}
        self._seen: dict[Cell, int] = {}
        self._varying: set[tuple[str, str]] = set()

    def add(self, cell: Cell, rows: Rows) -> None:
        """Note which outputs vary among a cell's successful rows, and whether the data do."""
        if self.data_vary or not len(rows := rows[rows.ok]):
            return
        self._seen[cell] = self._seen.get(cell, 0) + len(rows)
        first = self._first.setdefault(cell.id, {})
        for name, values in rows.outputs.items():
            known = values[~np.isnan(values)]
            if known.size and (known != first.setdefault(name, known[0])).any():
                self._varying.add((cell.label, name))
        self.data_vary = (cell.label, SKETCH) in self._varying

    def has_enough(self) -> bool:
        """Say whether every cell has enough rows to tell that the data never vary."""
        enough = {cell.id for cell, count in self._seen.items() if count >= ENOUGH}
        return all(cell.id in enough for cell in self._graph.cells if cell.replicates)

    def judge(self, auditor: Auditor) -> list[str]:
        """Raise if every replicate is a copy of the first, and else return any notice."""
        cells = [cell for cell, count in self._seen.items() if count >= ENOUGH]
        if self.data_vary or not cells or any(SKETCH not in self._first[cell.id] for cell in cells):
            return []
        probed = list({cell.data.stream: cell for cell in cells}.values())[:_MOST_PROBED]
        errands = [Errand(cell.data, probes.draws) for cell in probed]
        if any(outcome.value for outcome in auditor.recompute(probed[0].data.relies_on, errands)):
            return []
        repeatable = {
            (cell.label, name)
            for cell in cells
            for name in self._first[cell.id]
            if name not in (SKETCH, *auditor.unrepeatable.get(cell.label, []))
        }
        study = self._graph.study
        is_timed = any(entry.is_timed for entry in study.report)
        if repeatable and not repeatable & self._varying and not is_timed:
            raise Untrustworthy(
                f"{self._graph.code.config.document.where(DATA.place)}: every replicate has the "
                f"same data and the same outputs. Does {study.data.use} seed a generator itself? "
                "Draw from its `rng` parameter instead. If this is meant, one replicate is enough"
            )
        has_values = any(self._first[cell.id][SKETCH] for cell in cells)
        notice = "All replicates of a condition share one data set: only the methods vary."
        is_own = bool(self._graph.code.steps[DATA].sources.parts)  # and not a library's
        if is_own and "rng" in self._graph.signatures[DATA].parameters:
            notice += (
                f" {study.data.use} takes `rng` and never draws from it. If it seeds a generator"
                " itself, draw from `rng` instead."
            )
        return [notice] if has_values else []
