"""Find, without running them, the Python files of the user's that a step loads."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.core.messages import PYTHON, Target
from simstudy.languages.modules import is_sibling, module_file, relative_name
from simstudy.languages.python.outline import Outliner
from simstudy.languages.python.rule import Rule
from simstudy.languages.python.statements import Import, Statement, statements_of
from simstudy.languages.sources import Outline, Sources, read_source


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
            start = imports.loaded_by("", Import("", 0, "", "", target.module))
        if not start:
            outline = Outline(wiring=str(target), state={})
            return Sources({}, {target.module}, strings, imports={target.module}, outline=outline)
        loaded, counted = imports.rule.apply(start, target.function, strings)
        return Sources(
            imports.rule.parts(counted),
            imports.libraries(counted),
            strings.union(*(statement.strings for statement in counted)),
            {file: self.read(file)[0] for file in loaded},
            imports.libraries({one: file for file in loaded for one in self.read(file)[1]}),
            {name for file in loaded for one in self.read(file)[1] for name in one.binds},
            any(statement.loads_by_name for statement in counted),
            Outliner(imports.rule, loaded, counted).outline(start[-1], target.function, strings),
        )

    def _read(self, name: str) -> tuple[bytes, list[Statement]]:
        text = read_source(self.folder, name)
        try:
            return text, statements_of(text, name)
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
        return self._files.read(file)[1]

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
        if level:
            stems = [Path(os.path.normpath(importer.joinpath(*[".."] * level)))]
        elif own := self._own_stem(file, top := parts.pop(0)):
            stems = [own]
        elif top in sys.stdlib_module_names:
            stems = []
        else:  # Python looks here last: for a folder with no __init__.py, or beside the config
            stems = [one for one in (self.root / top, folder / top) if module_file(one) != importer]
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
