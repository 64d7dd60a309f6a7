"""Decide which of the files, listings and variables that a worker uses are the study's inputs.

An input is something whose change makes rows stale: the content of a file that was opened, the
presence of one that was sought, the names in a folder that was listed, or a variable's value.
A name is "spelled" if it is a string in the study's code.
"""

import os
from collections.abc import Callable
from pathlib import Path

from simstudy.core.messages import PYTHON, FileRead, Job
from simstudy.inputs import names as inputs
from simstudy.inputs.variables import Variables
from simstudy.languages.modules import relative_name
from simstudy.languages.table import LANGUAGES
from simstudy.store.files import digest
from simstudy.worker.askers import Asker


class Reads:
    """Reports each input with its digest, once for each step and each code that asks for it.

    `step` gives the name of the call under way.
    """

    def __init__(
        self,
        job: Job,
        report: Callable[[FileRead], None],
        step: Callable[[], str],
        variables: Variables,
    ) -> None:
        self._job, self._folder, self._report = job, Path(job.folder), report
        self._step, self._variables = step, variables
        self._digests: dict[str, str | None] = {}
        self._reported: set[tuple[str, str, tuple[str, ...]]] = set()
        self._listings: dict[Path, list[str]] = {}  # as they were when first listed
        self._unused: dict[Path, tuple[str, Asker]] = {}  # listings that nothing was opened from

    def end_task(self) -> None:
        """Report as inputs the folders that were listed, but in which nothing was opened.

        Code that lists a folder and opens nothing in it may depend on any of its names.
        """
        for folder, (step, asker) in self._unused.items():
            self._count_listing(folder, inputs.ALL, asker, step)
        self._unused.clear()

    def looked_up(self, variable: str, asker: Asker) -> None:
        if self._variables.is_input(variable):
            name = inputs.joined(inputs.VARIABLE, variable)
            self._digests[name] = inputs.variable_digest(name, self._variables.inherited)
            self._count(name, asker)

    def opened(self, path: Path, asker: Asker) -> None:
        if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe can be read only once
            return
        # A module is imported once, whichever steps then use it.
        is_module = asker.is_importer or path.suffix == PYTHON
        if not self._is_fingerprinted(path, asker):
            self._count(self.name(path), Asker(()) if is_module else asker)
        if not is_module:
            self._count_listings_around(path, asker)

    def _is_fingerprinted(self, path: Path, asker: Asker) -> bool:
        """Whether another language opens its step's own code, which counts by its definitions.

        It reads the disk, so code that was edited since the run began must stop the run.
        """
        name, language = relative_name(path, self._folder), LANGUAGES.get(path.suffix.lower())
        loaded = [files for files in self._job.files_of.values() if files[:1] == asker.files]
        if not language or not any(
            name in files and not files[0].endswith(PYTHON) for files in loaded
        ):
            return False
        expected = digest(language.part("essence")(self._job.files[name]))
        self._digests[self.name(path)] = expected
        return inputs.input_digest(self._folder, name) == expected

    def sought(self, path: Path, asker: Asker) -> None:
        """Count a file's presence. Libraries seek many, so theirs must seem to be the study's."""
        is_present = os.path.exists(path)  # noqa: PTH110
        is_listed = is_present and path.parent in self._listings  # as in filter(isfile, names)
        is_spelled = path.name in self._job.spelled_names
        is_missed = not is_present and path.is_relative_to(self._folder.parent)
        if asker.is_importer or is_listed or self._folder.is_relative_to(path):
            return
        if is_spelled or is_missed or not asker.is_library:
            self._count(inputs.joined(inputs.PRESENCE, self.name(path)), asker)

    def listed(self, folder: Path, asker: Asker) -> None:
        """Count a folder's names with a spelled suffix. Others count by what is opened later."""
        inside = [
            path for path in (folder, *folder.parents) if not self._folder.is_relative_to(path)
        ]
        if asker.is_importer or any(map(inputs.is_not_data, inside)):
            return
        self._listings.setdefault(folder, inputs.entries(folder))
        suffixes = () if asker.is_library else self._job.spelled_suffixes
        if not asker.is_library and not (suffixes and folder == self._folder):
            self._unused.setdefault(folder, (self._step(), asker))
        for suffix in suffixes:
            self._count_listing(folder, f"*{suffix}", asker, self._step())
        self._count_listings_around(folder, asker)

    def _count_listings_around(self, path: Path, asker: Asker) -> None:
        """A folder's listing counts for the kinds of entry that are then opened."""
        for entry in (path, *path.parents):
            if entry.parent in self._listings and entry != entry.parent:
                self._unused.pop(entry.parent, None)
                kind = inputs.kind_of(f"{entry.name}/" if entry.is_dir() else entry.name)
                self._count_listing(entry.parent, kind, asker, self._step())

    def _count_listing(self, folder: Path, kind: str, asker: Asker, step: str) -> None:
        name = inputs.joined(inputs.LISTING, self.name(folder), kind)
        if name not in self._digests:
            self._digests[name] = inputs.listing_digest(self._listings[folder], kind)
        self._count(name, asker, step)

    def _count(self, name: str, asker: Asker, step: str = "") -> None:
        step = step or self._step()
        if (name, step, asker.files) not in self._reported:
            self._reported.add((name, step, asker.files))
            if name not in self._digests:
                self._digests[name] = inputs.input_digest(self._folder, name)
            in_passing = asker.is_library and name.startswith(inputs.PRESENCE)
            self._report(FileRead(name, self._digests[name], step, asker.files, in_passing))

    def name(self, path: str | Path) -> str:
        return inputs.input_name(path, self._folder, self._job.mirror)
