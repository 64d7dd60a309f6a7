"""Find the data files that a step names in its strings.

Compiled code and subprocesses can open these without Python seeing it.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from simstudy.inputs.names import entries, input_name
from simstudy.languages.modules import is_file

_PATH = re.compile(r"[\w.~/\\-]+")  # within a command or a query
_HAS_SUFFIX = re.compile(r"\w\.[A-Za-z]\w*$")
_SUFFIX_ALONE = re.compile(r"(?:^|[*\\])(\.\w+)\$?$")  # as in ".csv", "*.csv" or "\\.csv$"
_LONGEST = 1000  # characters of a string that may be a path
_MOST_ENTRIES = 20_000  # files and folders that are searched


def paths_in(strings: Iterable[str]) -> set[str]:
    """Each string, and each word of one, that could be a path."""
    whole = {text for text in strings if len(text) < _LONGEST and "\0" not in text}
    return whole | {word for text in whole for word in _PATH.findall(text) if "." in word}


def base_names(strings: Iterable[str]) -> set[str]:
    """The names of the files and folders in any path among the strings."""
    return {part for path in paths_in(strings) for part in re.split(r"[/\\]", path)}


def suffixes(strings: Iterable[str]) -> set[str]:
    """The file suffixes that the strings give as patterns, such as "*.csv"."""
    return {found[1] for text in strings if (found := _SUFFIX_ALONE.search(text[-20:]))}


class SpelledFiles:
    """Looks for files by their base names, under the study's folder and in `other_folders`."""

    def __init__(self, folder: Path, other_folders: Iterable[Path]) -> None:
        self._folder, self._tops = folder, [folder, *other_folders]

    def named_by(self, strings: set[str]) -> set[str]:
        """Find the existing files that the strings may refer to, as names of inputs."""
        paths = paths_in(strings)
        found = [self._folder / path for path in paths]
        if names := {Path(path).name for path in paths if _HAS_SUFFIX.search(path)}:
            found += [file for name in names for file in self._by_name.get(name, ())]
            # A folder that it spells may lie outside, as ../data or ROOT / "data" does.
            folders = [top / path for path in paths for top in (self._folder, self._folder.parent)]
            found += [place / name for place in filter(os.path.isdir, folders) for name in names]
        files = {os.path.normpath(file) for file in found if is_file(file)}
        return {
            input_name(file, self._folder)
            for file in files
            if not file.startswith(("/dev/", "/proc/", "/sys/"))
        }

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """The nearest files first, since the folder may be a whole home directory."""
        files, waiting, seen = defaultdict(list), deque(self._tops), 0
        while waiting and seen < _MOST_ENTRIES:
            for entry in entries(folder := waiting.popleft()):
                seen += 1
                if not entry.endswith("/"):
                    files[entry].append(folder / entry)
                elif (folder / entry).resolve() not in (folder.resolve() / entry).parents:
                    waiting.append(folder / entry)  # and is no link back to a folder around it
        return files
