"""Find, without running them, the R files that a step loads."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import platformdirs

from simstudy.core.messages import Target
from simstudy.languages.modules import is_file, relative_name
from simstudy.languages.r.rule import Rule
from simstudy.languages.r.statements import Statement, statements_of
from simstudy.languages.sources import Sources, read_source
from simstudy.store.files import digest

# What R runs as it starts: the file that a variable names, or else the first that is found.
START_UP = {".Rprofile": "R_PROFILE_USER", ".Renviron": "R_ENVIRON_USER"}


class RFiles:
    """Finds the R code behind each step, reading each file once so that all steps agree."""

    def __init__(self, folder: Path, packages: Mapping[str, str]) -> None:
        self._folder = folder
        self._read = cache(lambda name: read_source(folder, name))
        self._statements = cache(lambda name: statements_of(self._read(name)))

    def sources(self, target: Target, strings: set[str]) -> Sources:
        """Find the files that a step loads, and digest the statements that count for it.

        They are its own file, R's start-up files, and the R files that their strings name.
        A file whose name is computed is not found here, but is noticed when R opens it.
        """
        folder, texts, code, parts = self._folder, {}, {}, {}
        start_up = start_up_files(folder)
        waiting = [folder / (target.root or "") / target.module, *start_up.values()]
        while waiting:
            if (name := relative_name(path := waiting.pop(0), folder)) in texts:
                continue
            texts[name] = self._read(name)
            part = next((key for key, file in start_up.items() if file == path), name)
            if part == ".Renviron":
                parts[part] = digest(texts[name])
                continue
            code[part] = [self._with_its_files(statement) for statement in self._statements(name)]
            waiting += (file for statement in code[part] for file in self._named_files(statement))
        rule = Rule(code)
        counted = rule.apply(target.function, strings)
        sourced = {
            statement: relative_name(file, folder)
            for statement in counted
            for file in self._named_files(statement)
            if statement.sourced
        }
        outline = rule.outline(target.function, counted, strings, sourced)
        return Sources(
            rule.parts(counted) | parts,
            strings=strings.union(*(statement.strings for statement in counted)),
            files=texts,
            defined={statement.binds for statement in rule.statements},
            outline=outline,
        )

    def _named_files(self, statement: Statement) -> list[Path]:
        named = [self._folder / text for text in statement.strings if text.lower().endswith(".r")]
        return sorted(filter(is_file, named))

    def _with_its_files(self, statement: Statement) -> Statement:
        """Have all count if a statement sources an unknown file, or names one for another use."""
        if bool(statement.sourced) == bool(self._named_files(statement)):
            return statement
        return replace(statement, alters_the_process=True)


def start_up_files(folder: Path) -> dict[str, Path]:
    """Find the `.Rprofile` and `.Renviron` that R would read when started in the folder."""
    found = {}
    for name, variable in START_UP.items():
        chosen = os.environ.get(variable)
        paths = [folder / _expanded(path) for path in ([chosen] if chosen else [name, f"~/{name}"])]
        if path := next(filter(is_file, paths), None):
            found[name] = path
    return found


def _expanded(path: str) -> Path:
    """Expand "~" as R does, for which it is the user's Documents on Windows."""
    if sys.platform == "win32" and Path(path).parts[:1] == ("~",):
        home = os.environ.get("R_USER") or os.environ.get("HOME")
        return Path(home or platformdirs.user_documents_dir(), *Path(path).parts[1:])
    return Path(path).expanduser()
