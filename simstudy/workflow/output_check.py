"""Check the names of the first outputs, before the long work starts and the folder is touched."""

from collections.abc import Collection
from time import monotonic

import numpy as np

from simstudy.analysis.cell_origins import lay_out
from simstudy.analysis.estimands import Mismatch, Vectors
from simstudy.config.document import Problem, under
from simstudy.config.entry_checks import unknown_outputs
from simstudy.core.design import ESTIMAND, MAX_OUTPUTS, ROW_COLUMNS, element, elements_of
from simstudy.core.errors import suggest
from simstudy.core.rows import GIVEN, SKETCH, Rows, merged_vectors
from simstudy.graph.cells import Cell, Graph
from simstudy.store.cache import Index
from simstudy.store.categories import marked
from simstudy.store.cell_id import CellId
from simstudy.workflow.rehearsal import FirstRows

_FEWEST_TEXTS = 20  # rows of a cell, to tell that a text does not repeat
_PATIENCE = 2.0  # seconds to wait for an output that only some conditions return


class OutputCheck:
    """This check refuses a study whose outputs are unusable, or are not those that it reports."""

    def __init__(self, graph: Graph, stored: Index, first_rows: FirstRows | None = None) -> None:
        self._stored, self._first_rows = stored, first_rows
        self._graph, self._study, self._document = graph, graph.study, graph.code.config.document
        self._taken = {*ROW_COLUMNS, *self._study.factor_names}
        self._names: dict[str, None] = {}
        self._by_method: dict[str, dict[str, None]] = {label: {} for label in self._study.methods}
        self._vectors: dict[tuple[int, str], Vectors] = {}
        self._categorical, self._numeric = set[str](), set[str]()
        # By cell and text output: its distinct values and its number of rows so far.
        # The number is -1 if the output is a set of texts, which is not checked.
        self._texts: dict[tuple[CellId, str], tuple[set[str], int]] = {}
        self._waiting_since: float | None = None
        self._is_matched = True
        for cell in graph.cells:
            self._add_names(cell, stored.outputs(cell.id), stored.vectors(cell.id))

    def add(self, cell: Cell, rows: Rows) -> None:
        """Take in a cell's new rows, and refuse any output with an unusable name or type."""
        self._add_names(cell, rows.outputs, rows.vectors)
        if self._first_rows:
            self._first_rows.add(cell, rows)
        self._numeric |= {
            name
            for name in rows.outputs.keys() - self._numeric
            if not np.isnan(rows.outputs[name]).all()
        }
        for name in self._categorical & self._numeric:
            cure = "Return None for a missing value, or raise an exception for a failure"
            self._refuse(cell, f'the output "{name}" is now a text and now a number. {cure}')
        for name in marked(rows.outputs):
            self._count_texts(cell, name, rows)

    def _count_texts(self, cell: Cell, name: str, rows: Rows) -> None:
        """Refuse a text that hardly ever repeats, before it has made thousands of columns."""
        values = [value for value in elements_of(name, rows.outputs) if value != GIVEN]
        given = rows.outputs[element(name, GIVEN)] == 0
        n_chosen = np.zeros(given.sum(), int)  # in each row. A text has one value, and a set any
        for value in values:
            n_chosen += rows.outputs[element(name, value)][given] == 1
        seen, count = self._texts.get((cell.id, name), (set(), 0))
        if count < 0 or (n_chosen != 1).any():
            self._texts[cell.id, name] = set(), -1
            return
        seen, count = seen.union(values), count + len(n_chosen)
        self._texts[cell.id, name] = seen, count
        n_repeats = count - len(seen)
        if count >= _FEWEST_TEXTS and n_repeats <= (count - _FEWEST_TEXTS) / 10:
            self._refuse(
                cell,
                f'the text "{name}" has {len(seen):,} different values in {count:,} rows, such as '
                f'"{values[0][:40]}", and each would become an estimand. Return a number, or a '
                "text with a few values",
            )

    def _add_names(self, cell: Cell, names: Collection[str], vectors: Vectors) -> None:
        """Record a cell's output names, and refuse them if they clash or are too many."""
        key = cell.condition, cell.label
        for name in [
            name for name in (*names, *vectors) if name not in self._names and name != SKETCH
        ]:
            self._names[name] = None
            if name in self._taken:
                what = "a column of the results" if name in ROW_COLUMNS else "a factor"
                self._refuse(cell, f'the output "{name}" has the name of {what}. Rename it')
        self._categorical.update(marked(names))
        self._by_method[cell.label] |= {name: None for name in names if name != SKETCH}
        if vectors and ESTIMAND in self._taken:
            self._refuse(
                cell, f'this returns a vector, so the factor "{ESTIMAND}" needs another name'
            )
        if len(self._names) > MAX_OUTPUTS + len(vectors):
            message = f"a study may have at most {MAX_OUTPUTS:,} outputs. Do their names vary?"
            self._refuse(cell, message)
        before = self._vectors.get(key)
        if any(names) and (after := merged_vectors([before or {}, vectors])) != before:
            self._vectors[key], self._is_matched = after, False

    def silent_methods(self) -> list[str]:
        """List the methods that have given no output so far."""
        return [label for label, names in self._by_method.items() if not names]

    def settled(self) -> bool:
        """Say whether the run may start storing rows.

        While an output that the config names is missing, wait briefly, so that a run which is about
        to be refused stores nothing.
        """
        if not self._unknown():
            return True
        self._waiting_since = self._waiting_since or monotonic()
        return monotonic() - self._waiting_since > _PATIENCE

    def require_plausible(self) -> None:
        """Refuse early if the config names an output that is unlikely ever to appear.

        Call this once every condition has had a replicate. A name that appears as a string in the
        code may be a rare output, so it is left until all rows are in.
        """
        steps = self._graph.code.steps.values()
        named = [name for entry in self._study.report for name in entry.names_read]
        rare = [name for name in named if name.partition("[")[0] in self._categorical]
        spelled = {text for step in steps for text in step.sources.strings}
        if self._unknown([*rare, *(spelled - self._study.methods.keys())]):
            self.require_all()
        if not self._is_matched:
            self._is_matched = True
            self._match_estimands(complete=False)
        if self._first_rows:
            self._first_rows.rehearse_if_due(self._stored)

    def require_all(self) -> None:
        """Refuse the study if an output that the config names is missing or does not fit.

        The check is skipped while a method has given no output, unless a score makes the outputs:
        that method may be the one that returns the missing name.
        """
        if (self.silent_methods() and not self._study.score) or not self._names:
            return
        self._document.refuse(self._unknown())
        self._match_estimands(complete=True)

    def _unknown(self, more: Collection[str] = ()) -> list[Problem]:
        """List the problems with outputs that the config names, taking those in `more` to exist."""
        solve = self._study.solve
        if solve and solve.of not in (*self._names, *more):
            message = (
                f'no method returns an output called "{solve.of}".{suggest(solve.of, self._names)}'
            )
            return [Problem(("solve", "of"), message)]
        if solve and any(solve.of in vectors for vectors in self._vectors.values()):
            message = f'"{solve.of}" is a vector. Name one element, as in {solve.of}[0]'
            return [Problem(("solve", "of"), message)]
        if self._study.derive:  # it may add any name, so the check waits for it
            return []
        constants = {name for value in self._graph.setups.values() for name in value.numbers}
        return unknown_outputs(
            self._study.report, [*self._names, *more], [*self._study.factor_names, *constants]
        )

    def _match_estimands(self, complete: bool) -> None:
        outputs = {label: list(names) for label, names in self._by_method.items()}
        for index, entry in enumerate(self._study.report):
            try:
                lay_out(entry, self._graph.design, outputs, self._vectors, complete)
            except Mismatch as mismatch:
                self._document.refuse(under(("report", index), [mismatch.problem]))

    def _refuse(self, cell: Cell, message: str) -> None:
        place = ("score",) if self._study.score else self._study.roles[cell.label].place
        self._document.refuse([Problem(place, message)])
