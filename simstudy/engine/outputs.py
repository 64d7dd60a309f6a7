"""Check the names of the first outputs, before the long work starts and the folder is touched."""

from collections.abc import Iterable, Mapping
from time import monotonic

from simstudy.config.document import Problem
from simstudy.config.reporting import unknown_outputs
from simstudy.design import ROW_COLUMNS
from simstudy.engine.code.steps import StudyCode
from simstudy.store.rows import SKETCH

_PATIENCE = 2.0  # seconds to wait for an output that only some conditions return


class OutputCheck:
    def __init__(self, code: StudyCode, stored: Mapping[str, Iterable[str]]) -> None:
        self._code, self._study, self._document = code, code.config.study, code.config.document
        self._taken = {*ROW_COLUMNS, *self._study.factor_names}
        self._names: dict[str, None] = {}
        self._silent = set(self._study.methods)  # methods that have returned nothing so far
        self._first_heard: float | None = None
        for label, names in stored.items():
            self.add(label, names)

    def add(self, label: str, names: Iterable[str]) -> None:
        """Refuse an output whose name another column has."""
        for name in filter(SKETCH.__ne__, names):
            self._names[name] = None
            self._silent.discard(label)
            if name in self._taken:
                what = "a column of the results" if name in ROW_COLUMNS else "a factor"
                place = ("score",) if self._study.score else ("methods", label)
                message = f'the output "{name}" has the name of {what}. Rename it'
                self._document.refuse([Problem(place, message)])

    def settled(self) -> bool:
        """Whether the run may start storing rows, which a quickly refused one should not."""
        if not unknown_outputs(self._study, self._names):
            return True
        self._first_heard = self._first_heard or monotonic()
        return monotonic() - self._first_heard > _PATIENCE

    def require_plausible(self) -> None:
        """For when every condition has had a replicate.

        A name that the code spells may be an output in rare cases, and the whole run decides.
        """
        spelled = {
            text for step in self._code.steps.values() for text in step.sources.reach.strings
        }
        if unknown_outputs(self._study, [*self._names, *spelled]):
            self.require_all()

    def require_all(self) -> None:
        """A method that has only failed may be the one that returns the missing name."""
        if (self._silent and not self._study.score) or not self._names:
            return
        self._document.refuse(unknown_outputs(self._study, self._names))
