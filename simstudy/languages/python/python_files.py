"""Find, without running them, the Python files of the user's that a step loads."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from simstudy.core.errors import InputError
from simstudy.core.messages import PYTHON, Target
from simstudy.languages.modules import is_sibling, module_file, relative_name
from simstudy.languages.python.outline import Outliner
from simstudy.languages.python.rule import Rule
from simstudy.languages.python.statements import Import, Statement, statements_of
from simstudy.languages.sources import Outline, Sources, read_source


class _File(NamedTuple):
    text: bytes
    statements: list[Statement]


class PythonFiles:
    """Finds the Python code behind each step, reading each file once so that all steps agree.

    `packages` says where the user's own packages lie, by their path from the study's `folder`.
    """

    def __init__(self, folder: Path, packages: Mapping[str, str]) -> None:
        self.folder, self.packages = folder, packages
        self.read = cache(self._read)
        self._imports_from = cache(lambda root: _Imports(self, root))

    def sources(self, target: Target, strings: set[str]) -> Sources:
        """Find the files that a step loads, and digest the statements that count for it.

        `strings` are those among the step's arguments.
        """
        imports = self._imports_from(Path(os.path.normpath(self.folder / (target.root or ""))))
        if target.module.lower().endswith(PYTHON):
            start = [relative_name(imports.root / target.module, self.folder)]
        else:
            start = imports.loaded_by("", Import("", level=0, module="", whole_path=target.module))
        if not start:  # the function is a library's
            outline = Outline(wiring=str(target), state={})
            return Sources({}, {target.module}, strings, imports={target.module}, outline=outline)
        loaded, counted = imports.rule.apply(start, target.function, strings)
        everything = {statement: file for file in loaded for statement in imports.statements(file)}
        outliner = Outliner(imports.rule, loaded, counted)
        return Sources(
            parts=imports.rule.parts(counted),
            libraries=imports.libraries(counted),
            strings=strings.union(*(statement.strings for statement in counted)),
            files={file: self.read(file).text for file in loaded},
            imports=imports.libraries(everything),
            defined={name for statement in everything for name in statement.binds},
            loads_by_name=any(statement.loads_by_name for statement in counted),
            outline=outliner.outline(start[-1], target.function, strings),
        )

    def _read(self, name: str) -> _File:
        text = read_source(self.folder, name)
        try:
            return _File(text, statements_of(text, name))
        except SyntaxError as error:
            place = f"{name}:{error.lineno or 1}"
            raise InputError(f"{place}: {type(error).__name__}: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{name}: Python cannot parse this file: {error}") from None


class _Imports:
    """Follows imports as a worker does for a step whose file is in `root`."""

    def __init__(self, files: PythonFiles, root: Path) -> None:
        self._files, self.root, self.rule = files, root, Rule(self)
        self._along = cache(self._find_along)

    def statements(self, file: str) -> list[Statement]:
        return self._files.read(file).statements

    def loaded_by(self, file: str, imported: Import) -> list[str]:
        return list(filter(None, self._along(file, imported.level, imported.deepest)))

    def file_of(self, file: str, level: int, module: str) -> str | None:
        return self._along(file, level, module)[-1]

    def libraries(self, statements: Mapping[Statement, str]) -> set[str]:
        return {
            imported.deepest
            for statement, file in statements.items()
            for imported in statement.imports
            if not (imported.level or self._own_stem(file, imported.deepest.partition(".")[0]))
        }

    def _find_along(self, file: str, level: int, module: str) -> list[str | None]:
        """Importing a.b.c runs a, a.b and a.b.c. Each is a file of the user's, or else None."""
        folder, parts = self._files.folder, list(filter(None, module.split(".")))
        importer = Path(os.path.normpath(folder / file))
        top = "" if level else parts.pop(0)
        if level:  # a relative import, with that many dots
            stems = [Path(os.path.normpath(importer.joinpath(*[".."] * level)))]
        elif users_stem := self._own_stem(file, top):
            stems = [users_stem]
        elif top in sys.stdlib_module_names:
            stems = []
        else:  # Python looks here last: for a folder with no __init__.py, or beside the config
            places = self.root / top, folder / top
            stems = [stem for stem in places if module_file(stem) != importer]
        along: list[str | None] = []
        for depth in range(len(parts) + 1):
            paths = filter(None, (module_file(stem.joinpath(*parts[:depth])) for stem in stems))
            along.append(next((relative_name(path, folder) for path in paths), None))
        return along

    def _own_stem(self, file: str, name: str) -> Path | None:
        """The path of a module that is surely the user's, apart from its suffix."""
        folder, packages = self._files.folder, self._files.packages
        if is_sibling(self.root, name, Path(os.path.normpath(folder / file))):
            return self.root / name
        return Path(os.path.normpath(folder / packages[name])) if name in packages else None
