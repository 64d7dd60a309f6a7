"""Find, without running it, the code that a step uses: local files and library imports."""

import ast
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.engine.tasks import Target
from simstudy.errors import InputError, suggest

# Compiled readers open these out of the audit hook's sight, so a mention in the code counts.
_OPAQUE = (".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc", ".duckdb", ".r", ".jl", ".so")
_COMPILED_TEXT_READERS = {"duckdb", "polars", "pyarrow"}


@dataclass
class Sources:
    """Paths are relative to the config's folder."""

    files: dict[str, bytes] = field(default_factory=dict)
    parts: dict[str, str] = field(default_factory=dict)  # digests of what no file holds
    imports: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)

    def mentioned_files(self, folder: Path, arguments: list[object]) -> set[str]:
        suffixes = _OPAQUE + ((".csv", ".tsv") if self.imports & _COMPILED_TEXT_READERS else ())
        names = self.strings | {value for value in arguments if isinstance(value, str)}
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
    is_file = module.lower().endswith(".py")
    if not function.isidentifier() or not (
        is_file or all(map(str.isidentifier, module.split(".")))
    ):
        raise InputError(f'"{use}" must be file.py:function or package.module:function')
    if not is_file:
        local = is_sibling(folder, module.partition(".")[0], folder)
        return Target("." if local else None, module, function)
    path = folder / module.replace("\\", "/")
    if not _is_file(path):
        near = [os.path.relpath(other, folder) for other in sorted(path.parent.glob("*.py"))]
        raise InputError(f'the file "{module}" does not exist in {folder}.{suggest(module, near)}')
    return Target(Path(os.path.relpath(path.parent, folder)).as_posix(), path.name, function)


def collect(target: Target, folder: Path, cache: dict[Path, bytes]) -> Sources:
    """Follow imports through local files. `cache` makes every step see the same bytes."""
    sources = Sources()
    if target.root is None:
        sources.imports.add(target.module)
        return sources
    root = Path(os.path.normpath(folder / target.root))
    is_file = target.module.lower().endswith(".py")
    waiting = [root / target.module] if is_file else list(_files_along(root, target.module))
    while waiting:
        path = waiting.pop()
        name = Path(os.path.relpath(path, folder)).as_posix()
        if name in sources.files:
            continue
        sources.files[name], tree = _parse(path, name, cache)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                sources.strings.add(node.value)
            for level, module in _imports(node):
                if level:
                    waiting += _files_along(path.joinpath(*[".."] * level).resolve(), module)
                elif is_sibling(root, module.partition(".")[0], path):
                    waiting += _files_along(root, module)
                else:
                    sources.imports.add(module)
                    waiting += _maybe_local(module, path, (root, folder))
    return sources


def _maybe_local(module: str, importer: Path, roots: tuple[Path, ...]) -> list[Path]:
    """What Python finds if no library has the name: in a bare folder, or beside the config."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        return []
    return [path for root in roots for path in _files_along(root, module) if path != importer]


def _parse(path: Path, name: str, cache: dict[Path, bytes]) -> tuple[bytes, ast.AST]:
    try:
        if path not in cache:
            cache[path] = path.read_bytes()
        return cache[path], ast.parse(cache[path], name)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    except SyntaxError as error:
        place = f"{name}:{error.lineno or 1}"
        raise InputError(f"{place}: {type(error).__name__}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{name}: Python cannot parse this file: {error}") from None


def _imports(node: ast.AST) -> Iterator[tuple[int, str]]:
    if isinstance(node, ast.Import):
        yield from ((0, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        prefix = f"{node.module}." if node.module else ""
        yield from ((node.level, prefix + alias.name) for alias in node.names)


def _files_along(root: Path, module: str) -> Iterator[Path]:
    """Importing a.b.c runs a, a.b and a.b.c, as far as those are files."""
    parts = module.split(".")
    for end in range(1, len(parts) + 1):
        if found := module_file(root, ".".join(parts[:end])):
            yield found
