"""Work out which methods' rows depend on each file and variable that a run's steps touched."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from simstudy.config.steps import Role
from simstudy.core import streams
from simstudy.core.errors import RunError, listing
from simstudy.core.messages import FileRead
from simstudy.graph.cells import Cell, Graph
from simstudy.inputs import names as inputs
from simstudy.inputs.spelled import base_names
from simstudy.store.cell_id import Inputs
from simstudy.store.files import file_digest

# A file of another kind that is only named, and that changes, is taken for a log or a plot.
_DATA_SUFFIXES = (
    *(".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc", ".duckdb", ".csv", ".tsv"),
    *(".py", ".r", ".jl", ".stan", ".so"),
)

Steps = tuple[Role, ...]


class InputChanged(RunError):
    """Stops a run whose input changed, as unstored rows may come from either version of it."""


class InputsRead:
    """Tracks the inputs of each step during a run, and notices if one changes.

    `written` names the files that the study writes, which are not data. It grows as the run goes
    on. `ever_written` has the base names of such files that the code spells, over all runs.
    """

    def __init__(
        self, graph: Graph, written: Collection[str], ever_written: dict[str, bool]
    ) -> None:
        self._graph, self._folder, self._written = graph, graph.code.config.folder, written
        self._ever_written = ever_written
        self._digests: Inputs = dict(graph.fingerprints.declared)
        self._stamps: dict[str, object] = {}
        self._changed_names: set[str] = set()  # names that have had more than one digest
        self._surely_read = set(self._digests)
        self._environment = dict(os.environ)  # as the workers got it
        self._variables: set[str] = set()
        self._outputs: set[str] = set()  # names that have proved to be the study's own writing
        self._names: dict[Steps, set[str]] = defaultdict(set)  # of each step, or of kept rows
        self._chains: set[Steps] = set()
        for role in graph.study.steps:
            if role.kind != "setup":  # whose files reach the rows only through its value
                self.add_for((role,), graph.code.steps[role].spelled)

    def follow(self, cells: Iterable[Cell]) -> None:
        """Let `by_steps` answer for these cells."""
        self._chains.update(cell.roles for cell in cells)

    def know(self, behind_reused_rows: Inputs) -> None:
        """Note the inputs of reused rows, so that new rows must come from the same versions."""
        for name, digest in behind_reused_rows.items():
            self._see(name, digest)

    def add(self, reads: Iterable[FileRead]) -> None:
        """Note what the workers read, as inputs of every step that may depend on it."""
        for read in set(reads):
            self._see(read.name, read.digest)
            if not read.is_in_passing:
                self._surely_read.add(read.name)
            for role in self._readers(read):
                self._names[role,].add(read.name)

    def add_for(self, steps: Steps, names: Iterable[str]) -> None:
        """Let the rows of those steps depend on those inputs as they are now."""
        for name in (inputs.salted(name, "") for name in names):
            if name.startswith(inputs.VARIABLE):
                self._variables.add(name)
            elif name not in self._digests:
                self._stamps[name] = self._stamp(name)
                self._digests[name] = inputs.input_digest(self._folder, name)
            self._names[steps].add(name)

    def excuse_outputs(self, skipped: Iterable[Role], earlier_inputs: Collection[str]) -> None:
        """Drop the logs of unchanged steps, which cannot show that they write them if skipped."""
        for role in skipped:
            spelled = self._graph.code.steps[role].spelled
            self._names[role,] -= {
                name
                for name in spelled.difference(earlier_inputs, self._surely_read)
                if Path(name).name in self._ever_written
            }

    def note_written(self) -> None:
        steps = self._graph.code.steps.values()
        if written := {Path(name).name for name in list(self._written)}:
            strings = {text for step in steps for text in step.sources.strings}
            self._ever_written |= dict.fromkeys(sorted(written & base_names(strings)), True)

    def by_steps(self) -> dict[Steps, Inputs]:
        """Give the inputs of each set of steps, and raise if one has changed during the run.

        A file that the study writes itself, such as a log, may change: it ceases to be an input.
        """
        changed = []
        for name in list(self._digests):
            is_written = inputs.split(name).path in self._written
            is_read = name in self._surely_read
            if not (self._has_changed(name) or (is_written and not is_read)):
                continue
            if self._lists_written_files(name):
                self._changed_names.discard(name)
                self._digests[name] = inputs.input_digest(self._folder, name)
            elif is_written or not (is_read or self._may_be_data(name)):
                del self._digests[name]
                self._outputs.add(name)
            else:
                changed.append(inputs.in_words(name))
        if changed:
            raise InputChanged(
                f"{listing(sorted(changed))} changed during the run, which stopped so that rows "
                "from the two versions are not mixed. Run again to use the new version. If a "
                "program that the study starts writes it, have that write in a temporary folder"
            )
        return {steps: self._of_steps(steps) for steps in self._chains}

    def files(self) -> Inputs:
        """For the record: each data file's checksum, and each variable by its name alone."""
        return dict.fromkeys(sorted(self._variables)) | {
            name: file_digest(self._folder / name) if inputs.is_source(name) else digest
            for name, digest in sorted(self._digests.items())
            if not inputs.split(name).prefix
        }

    def _of_steps(self, steps: Steps) -> Inputs:
        # Jobs that share no disk must come to the same salt, or their rows could not be compared.
        digests = [self._graph.code.steps[role].digest for role in steps]
        salt = streams.key(self._graph.study.seed, digests).hex()[:16]
        found: Inputs = {}
        for name in sorted(self._names[steps].union(*(self._names[role,] for role in steps))):
            if name.startswith(inputs.VARIABLE):
                name = inputs.salted(name, salt)
                found[name] = inputs.variable_digest(name, self._environment)
            elif name in self._digests:
                found[name] = self._digests[name]
        return found

    def _see(self, name: str, digest: str | None) -> None:
        if name.startswith(inputs.VARIABLE):  # which cannot change during a run
            self._variables.add(inputs.salted(name, ""))
        elif name not in self._outputs and self._digests.setdefault(name, digest) != digest:
            self._changed_names.add(name)

    def _may_be_data(self, name: str) -> bool:
        prefix = inputs.split(name).prefix
        return prefix == inputs.LISTING or (not prefix and name.lower().endswith(_DATA_SUFFIXES))

    def _has_changed(self, name: str) -> bool:
        if (stamp := self._stamp(name)) != self._stamps.get(name, "not looked at"):
            self._stamps[name] = stamp
            self._see(name, inputs.input_digest(self._folder, name))
        return name in self._changed_names

    def _stamp(self, name: str) -> object:
        """A file's status, which changes whenever its digest could and is far quicker to get."""
        try:
            status = (self._folder / inputs.split(name).path).stat()
        except (OSError, ValueError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _lists_written_files(self, name: str) -> bool:
        """Whether an input is the listing of a folder in which the study writes such files."""
        prefix, folder, kind = inputs.split(name)
        if prefix != inputs.LISTING:
            return False
        written = [Path(path) for path in list(self._written)]
        # The first file that the study writes in it brings `results` into a listing.
        written += {top for path in written for top in path.parents if top.name == inputs.RESULTS}
        names = [
            f"{path.name}/" if os.path.isdir(self._folder / path) else path.name  # noqa: PTH112
            for path in written
            if path.parent == Path(folder)
        ]
        return bool(inputs.of_kind(names, kind))

    def _readers(self, read: FileRead) -> set[Role]:
        """The steps that may depend on a file that was read.

        They are the step that read it and those that load the code which did, as that code may have
        kept the content. If no step loads that code, every step counts.
        """
        steps = self._graph.code.steps
        sharing = {role for role, step in steps.items() if step.sources.files.keys() & read.files}
        reading = {role for role in steps if str(role) == read.step}
        may_depend = {role for role in sharing if not self._is_kept_from(role, reading, read.name)}
        return reading | (may_depend if sharing else set(steps))

    def _is_kept_from(self, other: Role, reading: set[Role], name: str) -> bool:
        """Whether the reader names a file that `other` does not, and the two share no global."""
        code, path = self._graph.code, inputs.split(name).path
        return path not in code.steps[other].spelled and any(
            role.kind != "setup"
            and path in code.steps[role].spelled
            and code.may_spare(role, [other])
            for role in reading
        )
