"""Find, without running it, the code that a step uses: local files and library imports."""

import ast
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.engine.languages.r.sources import files_of
from simstudy.engine.staleness.rule import Program, Reach
from simstudy.engine.staleness.statements import Statement, statements_of
from simstudy.engine.tasks import Target
from simstudy.errors import InputError, suggest

# Compiled readers open these out of the watcher's sight, so a mention in the code counts. The audit
# would miss an edit that changes few rows, and could not send the file to a cluster.
_OPAQUE = (".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc", ".duckdb", ".r", ".jl", ".so")
_COMPILED_TEXT_READERS = {"duckdb", "polars", "pyarrow"}


@dataclass(frozen=True)
class Sources:
    """The files that importing a step runs, by their path from the config, and what it reaches."""

    reach: Reach
    files: dict[str, bytes] = field(default_factory=dict)
    imports: set[str] = field(default_factory=set)  # of those files, reached or not

    def mentioned_files(self, folder: Path, arguments: list[object]) -> set[str]:
        libraries = {name.partition(".")[0] for name in self.reach.imports}
        suffixes = _OPAQUE + ((".csv", ".tsv") if libraries & _COMPILED_TEXT_READERS else ())
        names = self.reach.strings | {value for value in arguments if isinstance(value, str)}
        return {
            name for name in names if name.lower().endswith(suffixes) and _is_file(folder / name)
        }


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def module_file(root: Path, module: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next(filter(_is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))), None)


def is_sibling(root: Path, name: str, importer: Path) -> bool:
    """Whether `import name` in `importer` means a local file.

    A study may be called random.py or scipy.py, and still import the library of that name.
    """
    found = None if name in sys.stdlib_module_names else module_file(root, name)
    return found is not None and found != importer


def locate(use: str, folder: Path) -> Target:
    module, _, function = (part.strip() for part in use.rpartition(":"))
    is_r = module.lower().endswith(".r") and (module.endswith(".R") or _is_file(folder / module))
    is_file = is_r or module.lower().endswith(".py")
    if not (function.replace(".", "_") if is_r else function).isidentifier() or not (
        is_file or all(map(str.isidentifier, module.split(".")))
    ):
        raise InputError(
            f'"{use}" must be file.py:function, file.R:function or package.module:function'
        )
    if not is_file:
        local = is_sibling(folder, module.partition(".")[0], folder)
        return Target("." if local else None, module, function)
    path = folder / module.replace("\\", "/")
    if not _is_file(path):
        near = [
            os.path.relpath(other, folder) for other in sorted(path.parent.glob(f"*{path.suffix}"))
        ]
        raise InputError(f'the file "{module}" does not exist in {folder}.{suggest(module, near)}')
    return Target(Path(os.path.relpath(path.parent, folder)).as_posix(), path.name, function)


class Collector:
    """Follows imports through local files. Every step sees the same bytes of each."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parsed: dict[str, tuple[bytes, list[Statement]]] = {}
        self._modules: dict[tuple[str, str], tuple[Program, list[str], set[str]]] = {}

    def sources(self, target: Target) -> Sources:
        if target.root is None:
            return Sources(Reach({}, {target.module}, set(), {}), imports={target.module})
        root = Path(os.path.normpath(self._folder / target.root))
        if target.is_r:
            return Sources(*files_of(root / target.module, self._folder))
        is_file = target.module.lower().endswith(".py")
        start = [root / target.module] if is_file else list(_files_along(root, target.module))
        if (key := (target.root, target.module)) not in self._modules:
            self._modules[key] = self._program(root, start)
        program, names, imports = self._modules[key]
        reach = program.reach(self._name(start[-1]), target.function)
        return Sources(reach, {name: self._parsed[name][0] for name in names}, imports)

    def _program(self, root: Path, start: list[Path]) -> tuple[Program, list[str], set[str]]:
        files, imports, waiting = dict[str, list[Statement]](), set(), list(start)
        while waiting:
            if (name := self._name(path := waiting.pop())) in files:
                continue
            files[name] = self._statements(path, name)
            for one in (one for statement in files[name] for one in statement.imports):
                module = one.whole_path or f"{one.module}.{one.attribute}".lstrip(".")
                roots, is_library = self._roots(root, path, one.level, module)
                waiting += [file for base in roots for file in _files_along(base, module)]
                waiting += [file for base in roots if one.level and (file := module_file(base, ""))]
                imports |= {module} if is_library else set()

        def resolve(importer: str, level: int, module: str) -> tuple[str | None, bool]:
            path = Path(os.path.normpath(self._folder / importer))
            roots, is_library = self._roots(root, path, level, module)
            found = (file for base in roots if (file := module_file(base, module)) and file != path)
            return next(map(self._name, found), None), is_library

        return Program(dict(sorted(files.items())), resolve), list(files), imports

    def _roots(
        self, root: Path, importer: Path, level: int, module: str
    ) -> tuple[list[Path], bool]:
        """Where an import may find local files, and whether it may be a library's."""
        top = module.partition(".")[0]
        if level:
            return [Path(os.path.normpath(importer.joinpath(*[".."] * level)))], False
        if is_sibling(root, top, importer):
            return [root], False
        # Python finds these if no library has the name: in a bare folder, or beside the config.
        return [] if top in sys.stdlib_module_names else [root, self._folder], True

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._folder)).as_posix()

    def _statements(self, path: Path, name: str) -> list[Statement]:
        try:
            if name not in self._parsed:
                text = path.read_bytes()
                self._parsed[name] = text, statements_of(ast.parse(text, name))
            return self._parsed[name][1]
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        except SyntaxError as error:
            place = f"{name}:{error.lineno or 1}"
            raise InputError(f"{place}: {type(error).__name__}: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{name}: Python cannot parse this file: {error}") from None


def _files_along(root: Path, module: str) -> Iterator[Path]:
    """Importing a.b.c runs a, a.b and a.b.c, as far as those are files."""
    parts = module.split(".")
    for end in range(1, len(parts) + 1):
        if found := module_file(root, ".".join(parts[:end])):
            yield found
