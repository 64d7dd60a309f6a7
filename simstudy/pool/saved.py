"""Bring home the files that a study's steps save on a Dask worker.

After each task, the worker compares its copy of the study's folder with how it was before, and
sends what has changed. It cannot tell whether a step added to a file or overwrote it, which matters
if the file is already at home. So one such task is run at home, to see what it does there.
The answer holds for the file's family: the names that differ only in numbers, as fit1.csv does
from fit2.csv.
"""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from simstudy.core.errors import RunError
from simstudy.core.messages import SETUP_SUFFIX
from simstudy.core.tasks import Outcome
from simstudy.inputs import names as inputs
from simstudy.languages.modules import relative_name

_MOST_SAVED = 1000  # files in one copy, since each is looked at after every task


class Change(NamedTuple):
    """A change says what a task did to one file or folder, named from the study's folder."""

    name: str
    mode: int  # as in a file's status, or 0 if it was removed
    content: bytes = b""
    start: int = 0  # where `content` begins, if the file has grown


class Changes:
    """This finds, on a worker, what has changed under `root` since it last looked."""

    def __init__(self, root: Path, folder: Path, scratch: str) -> None:
        self._root, self._folder, self._scratch = root, folder, scratch
        self._known = dict(self._statuses(str(root)))
        self._n_shipped = len(self._known)

    @property
    def is_crowded(self) -> bool:
        """Whether so many files have been saved that a new copy should take this one's place."""
        return len(self._known) - self._n_shipped > _MOST_SAVED

    def take(self, overwritten: Collection[str]) -> list[Change]:
        """List the changes, with only the new end of a file unless its family is `overwritten`."""
        before, self._known = self._known, dict(self._statuses(str(self._root)))
        removed = before.keys() - self._known.keys()
        changes = [Change(relative_name(path, self._folder), 0) for path in removed]
        for path, status in self._known.items():
            old = before.get(path)
            if old and _stamp(old) == _stamp(status):
                continue
            name, content, start = relative_name(path, self._folder), b"", 0
            if stat.S_ISREG(status.st_mode):
                if old and old.st_size <= status.st_size and _family(name) not in overwritten:
                    start = old.st_size
                with Path(path).open("rb") as file:
                    file.seek(start)
                    content = file.read(status.st_size - start)
            changes.append(Change(name, status.st_mode, content, start))
        return changes

    def _statuses(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """Give each file and folder with its status, and a folder before what it holds."""
        for entry in list(os.scandir(folder)):
            if entry.path == self._scratch or entry.name.endswith((SETUP_SUFFIX, "__pycache__")):
                continue
            yield entry.path, entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                yield from self._statuses(entry.path)


class Home:
    """This makes the workers' changes in the study's own folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._is_appended: dict[str, bool] = {}  # by family, for those seen to change here
        self._seen: set[str] = set()
        self._postponed: dict[str, Change] = {}

    @property
    def overwritten(self) -> frozenset[str]:
        return frozenset(family for family, appended in self._is_appended.items() if not appended)

    def subfolders(self) -> list[str]:
        """Name the folders, two levels deep, in which a step may expect to be able to save."""

        def inside(name: str) -> list[str]:
            return [name + entry for entry in inputs.entries(self._folder / name) if "/" in entry]

        return [name.rstrip("/") for top in inside("") for name in (top, *inside(top))]

    def can_make(self, changes: list[Change]) -> bool:
        """Say whether it is known what each of the changes would have done here."""
        return all(map(self._has_known_effect, changes))

    def make(self, changes: list[Change]) -> None:
        for change in changes:
            is_overwritten = self._is_appended.get(_family(change.name)) is False
            if is_overwritten and change.name in self._seen:
                # The audit may be using this file here just now, so its last version waits.
                self._postponed[change.name] = change
            else:
                self._write(change)
            self._seen.add(change.name)

    def learn(self, changes: list[Change], run_here: Callable[[], Outcome]) -> Outcome:
        """Run a task here in place of making its changes, and note which files it appends to."""
        self._seen.update(change.name for change in changes)
        examples = {_family(change.name): change for change in changes if self._is_file(change)}
        families = examples.keys() - self._is_appended.keys()
        unknown = {family: self._folder / examples[family].name for family in families}
        before = {path: (_stamp(path.stat()), path.read_bytes()) for path in unknown.values()}
        outcome = run_here()
        for family, path in unknown.items():
            stamp, old = before[path]
            if not old or not path.is_file() or _stamp(path.stat()) == stamp:
                continue
            new = path.read_bytes()
            if new == old or not new.startswith(old):
                self._is_appended[family] = False
            elif new != examples[family].content:  # or else either could have happened
                self._is_appended[family] = True
        return outcome

    def close(self) -> None:
        while self._postponed:
            self._write(self._postponed.popitem()[1])

    def _is_file(self, change: Change) -> bool:
        return stat.S_ISREG(change.mode) and (self._folder / change.name).is_file()

    def _has_known_effect(self, change: Change) -> bool:
        path = self._folder / change.name
        if not change.mode:  # only the study's own code may remove a file here, or make a link
            return not os.path.lexists(path)
        if not stat.S_ISREG(change.mode):
            return stat.S_ISDIR(change.mode)
        is_appended = self._is_appended.get(_family(change.name))
        if is_appended is None and path.exists() and path.stat().st_size:
            return False
        return bool(is_appended) or not change.start

    def _write(self, change: Change) -> None:
        path, is_appended = self._folder / change.name, self._is_appended.get(_family(change.name))
        try:
            if stat.S_ISDIR(change.mode):
                path.mkdir(parents=True, exist_ok=True)
            elif change.mode:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab" if is_appended else "wb") as file:
                    file.write(change.content)
                if change.mode & stat.S_IXUSR:
                    path.chmod(path.stat().st_mode | stat.S_IXUSR)
        except OSError as error:
            raise RunError(
                f"cannot write {path}, which a step saved on the cluster: {error.strerror}"
            ) from None


def _family(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
