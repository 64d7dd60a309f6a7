"""Compare a study's config with that of its last finished run, to explain what is computed anew."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from simstudy.config.load import stored_study
from simstudy.config.steps import Role, Step
from simstudy.config.study import Study
from simstudy.core import streams
from simstudy.core.design import describe, level_text
from simstudy.core.errors import InputError, listing, option
from simstudy.graph.cells import Cell, Graph
from simstudy.store.cell_id import CellId
from simstudy.store.folder import Folder, config_of
from simstudy.store.log import Log
from simstudy.store.older import read_any_record
from simstudy.store.record import RECORD, Record
from simstudy.store.writer import View


class LastRun:
    """Describes the last finished run. It used `pieces`, which the writers in `holders` have."""

    def __init__(self, graph: Graph, log: Log) -> None:
        self._graph, self._writer = graph, log.last_finished
        self._view = self._writer.view if self._writer and self._writer.view else View([], [], [])
        self.pieces, self.holders = set(self._view.pieces), set(self._view.holders)

    def id_of(self, cell: Cell) -> CellId | None:
        """Return the id that the same method had under the same levels."""
        return self._ids.get((describe(dict(sorted(cell.levels.items()))), cell.label))

    def why(self, cell: Cell) -> str:
        """Say what gave a cell other streams or arguments than it had."""
        then, now = self._study, self._graph.study
        if then and then.seed != now.seed:
            return "the seed changed"
        before, roles = then.steps if then else now.steps, (*now.setups, *cell.roles)
        if new := [str(role) for role in roles if role not in before]:
            return f"{listing(new)} {'are' if len(new) > 1 else 'is'} new"
        edited = [
            str(role)
            for role in roles
            if self._given(role, before[role]) != self._given(role, now.steps[role])
        ]
        return f"the arguments of {listing(edited) if edited else 'their steps'} changed"

    def _given(self, role: Role, step: Step) -> object:
        defaults = self._graph.signatures[role].defaults
        return streams.without_defaults(step.arguments, defaults), getattr(step, "batch", None)

    def renamed(self) -> Iterator[str]:
        """Point out the methods and factors that seem only to have a new name."""
        if not (then := self._study):
            return
        now, cure = self._graph.study, "To change only what the report shows, use `labels`."
        for old, new in _renamed(_labelled(then), _labelled(now)):
            yield f'"{new}" looks like "{old}" renamed, and a label decides the draws. {cure}'
        for old, new in _renamed(_levels(then), _levels(now)):
            yield f'"{new}" looks like the factor "{old}" renamed, which draws anew. {cure}'

    @cached_property
    def _record(self) -> Record | None:
        return self._writer.record() if self._writer else None

    @cached_property
    def _study(self) -> Study | None:
        if not (self._record and self._writer):
            return None
        try:
            return stored_study(self._record.config | {"report": []}, {}, self._writer.path)
        except InputError:
            return None

    @cached_property
    def _ids(self) -> dict[tuple[str, str], CellId]:
        if not (self._view.cells and self._record):
            return {}
        design = self._record.design
        names = [describe(dict(sorted(levels.items()))) for levels in design.conditions]
        places = ((names[number], label) for number, label in design.cell_keys())
        return dict(zip(places, self._view.cells, strict=True))


def _renamed(before: Mapping[str, object], after: Mapping[str, object]) -> list[tuple[str, str]]:
    """Pair each name that has gone with each new name that stands for the same thing."""
    gone = [name for name in before if name not in after]
    added = [name for name in after if name not in before]
    return [(old, new) for new in added for old in gone if before[old] == after[new]]


def _labelled(study: Study) -> dict[str, Step]:
    """Return the methods, and the alternatives of stages, by their labels."""
    return {role.label: step for role, step in study.steps.items() if role.label}


def _levels(study: Study) -> dict[str, set[str]]:
    design = study.design
    return {name: set(map(level_text, design.levels(name))) for name in design.factors}


def renamings(graph: Graph, folder: Folder, last_run: LastRun) -> list[str]:
    """Point to the free way, where a label, a factor or the config's file seems to be renamed."""
    is_empty = not (folder.log.writers or folder.record())
    return list(_moved_results(graph, folder.path) if is_empty else last_run.renamed())


def _moved_results(graph: Graph, out: Path) -> Iterator[str]:
    """Point to results beside `out` whose config is gone, and looks like this one renamed."""
    study = graph.study
    for path in sorted(out.parent.glob(f"*/{RECORD}")):
        record = read_any_record(path)
        config = config_of(path.parent, record) if record else None
        if not (record and config) or config.exists():
            continue
        if record.config.get("seed") == study.seed and record.design.methods == list(study.methods):
            yield (
                f"{path.parent} has the results of {config.name}, which no longer exists. If this "
                f"is that study renamed, go on from there with {option('out')} {path.parent}, or "
                f"move that folder to {out}."
            )
