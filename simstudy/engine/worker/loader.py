"""Import the user's functions from the very bytes that were hashed.

A local file keeps its own name if that is free, so that pickles and child processes can find it.
Otherwise it goes into its folder's private package. So a study may be called random.py, and two
folders may each have a helpers.py.
"""

import builtins
import contextlib
import importlib
import importlib.util
import inspect
import os
import pickle
import random
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from simstudy.config.signature import Signature
from simstudy.engine import streams
from simstudy.engine.languages.foreign import Foreign
from simstudy.engine.staleness.libraries import is_library
from simstudy.engine.staleness.python_files import is_sibling, module_file
from simstudy.engine.tasks import Job, Target
from simstudy.engine.worker.generators import Generators
from simstudy.errors import InputError, suggest

_PRIVATE = "_simstudy_folder_"


class Importer:
    def __init__(self, job: Job) -> None:
        self.generators = Generators()
        self.seed, self._folder = job.seed, Path(job.folder)
        self._pickled, self._sessions = job.pickled, dict[str, Any]()
        self.hashed = {
            os.path.normpath(self._folder / name): text for name, text in job.files.items()
        }
        self.roots = sorted({self._root(one.root) for one in job.targets if one.root})
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        sys.path += map(str, [self._folder, *self.roots])  # last, so that they shadow no library

    @cached_property
    def _objects(self) -> dict[str, Callable[..., Any]]:
        functions = pickle.loads(self._pickled)
        for function in functions.values():
            self.generators.add(getattr(function, "__globals__", {}))
        self.generators.add(functions)
        return functions

    def _root(self, name: str) -> Path:
        return Path(os.path.normpath(self._folder / name))

    def function(self, target: Target) -> Callable[..., Any]:
        if not target.module:
            return self._objects[target.function]
        if target.is_r:
            return self._in_r(target)
        module = self._module(target)
        found = getattr(module, target.function, None)
        if not callable(found):
            own = [
                name
                for name, value in vars(module).items()
                if callable(value) and getattr(value, "__module__", None) == module.__name__
            ]
            name = target.function
            raise InputError(f'{target.module} has no function "{name}".{suggest(name, own)}')
        return found

    def _in_r(self, target: Target) -> Foreign:
        from simstudy.engine.languages.r.session import Function, Session

        name = Path(os.path.normpath(Path(target.root or "", target.module))).as_posix()
        if name not in self._sessions:
            self._sessions[name] = Session(name, self.seed)
        return Function(self._sessions[name], target.function)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return spec
        if name.startswith(_PRIVATE) or not is_library(spec.origin):
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    def prefix(self, root: Path, name: str) -> str:
        """What must stand before `name` for an import to find the one in `root`."""
        with contextlib.suppress(ValueError):  # a loaded module may have no spec
            found = importlib.util.find_spec(name) if name.isidentifier() else None
            if found and found.origin == str(module_file(root, name)):
                return ""
        package = _PRIVATE + streams.key(os.path.relpath(root, self._folder)).hex()[:8]
        if package not in sys.modules:
            spec = ModuleSpec(package, None, is_package=True)
            spec.submodule_search_locations = [str(root)]
            sys.modules[package] = importlib.util.module_from_spec(spec)
        return f"{package}."

    def _module(self, target: Target) -> ModuleType:
        if target.root is None:
            return importlib.import_module(target.module)
        root = self._root(target.root)
        if not target.module.lower().endswith(".py"):
            prefix = self.prefix(root, target.module.partition(".")[0])
            return importlib.import_module(prefix + target.module)
        stem, path = target.module[:-3].replace(".", "-"), root / target.module
        stem += "" if module_file(root, stem) == path else "-file"  # a package may have its name
        name = self.prefix(root, stem) + stem
        if name not in sys.modules:
            loader = _Loader(name, str(path), self)
            spec = importlib.util.spec_from_loader(name, loader)
            assert spec
            sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


class _Loader(SourceFileLoader):
    """Never uses bytecode, which can outlive a quick edit of equal size."""

    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self._importer = importer
        around = [root for root in importer.roots if Path(path).is_relative_to(root)]
        self._root = around[-1] if around and path in importer.hashed else None

    def get_code(self, fullname: str | None) -> CodeType:
        source = self._importer.hashed.get(self.path)
        # Any other file is read here, where the watcher sees it.
        source = self.get_data(self.path) if source is None else source
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        if self._root:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        # Draws at import must agree between workers, and not disturb a replicate's own.
        states = np.random.get_state(), random.getstate()
        stream = streams.key(self._importer.seed, "import", Path(self.path).name)
        streams.seed_globals(streams.entropy(stream, 0))
        try:
            super().exec_module(module)
            self._importer.generators.add(vars(module))
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        assert self._root
        top = name.partition(".")[0]
        if level or not is_sibling(self._root, top, Path(self.path)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        prefix = self._importer.prefix(self._root, top)
        module = builtins.__import__(prefix + name, globals, locals, fromlist)
        return module if fromlist else sys.modules[prefix + top]


def signature_of(function: Callable[..., Any], use: str) -> Signature:
    if isinstance(function, Foreign):
        return function.signature
    try:
        everything = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"{use} does not say what it takes. Wrap it in a function") from None
    if any(one.kind is one.POSITIONAL_ONLY and one.default is one.empty for one in everything):
        raise InputError(f"{use} has positional-only parameters, but arguments bind by name")
    named = [one for one in everything if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    defaults = {one.name: _plain(one.default) for one in named}
    return Signature(
        parameters=tuple(one.name for one in named),
        required=frozenset(one.name for one in named if one.default is one.empty),
        defaults={name: value for name, value in defaults.items() if value is not _NOT_PLAIN},
        types={one.name: _type_name(one) for one in named},
        takes_any=any(one.kind is one.VAR_KEYWORD for one in everything),
        summary=" ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()),
    )


def _type_name(parameter: inspect.Parameter) -> str:
    kind = (
        type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    )
    return kind.__name__ if isinstance(kind, type) else str(kind)


_NOT_PLAIN = object()


def _plain(value: object) -> object:
    """A default as YAML would have given it, if YAML could."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, list | tuple):
        items = [_plain(item) for item in value]
        return _NOT_PLAIN if any(item is _NOT_PLAIN for item in items) else items
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        values = _plain(list(value.values()))
        return dict(zip(value, values, strict=True)) if isinstance(values, list) else _NOT_PLAIN
    return value if value is None or type(value) in (bool, int, float, str) else _NOT_PLAIN
