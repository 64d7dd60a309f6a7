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
from inspect import Parameter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from simstudy.core import streams
from simstudy.core.errors import InputError, suggest
from simstudy.core.messages import Job, Target
from simstudy.core.signature import Signature
from simstudy.languages.foreign import Foreign
from simstudy.languages.libraries import is_library
from simstudy.languages.modules import is_sibling, module_file, own_package, relative_name
from simstudy.languages.python.generators import Generators
from simstudy.languages.python.settings import Settings

_PRIVATE = "_simstudy_folder_"


class Importer:
    """Loads the study's Python functions in a worker, and acts as import finder for its files."""

    def __init__(self, job: Job) -> None:
        self.generators, self.settings = Generators(), Settings()
        self.classes: list[type] = []  # that came with the caller's functions
        self.job, self._folder = job, Path(job.folder)
        self.hashed = {str(self._path(name)): name for name in job.files}
        self.roots = sorted({self._path(target.root) for target in job.files_of if target.root})
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        sys.path += map(str, [self._folder, *self.roots])  # last, so that they shadow no library

    @cached_property
    def _objects(self) -> dict[str, Callable[..., Any]]:
        functions, named_in_strings, self.classes = pickle.loads(self.job.pickled)
        for function, values in named_in_strings:
            function.__globals__.update(values)
        for function in functions.values():
            self.generators.add(getattr(function, "__globals__", {}))
        self.generators.add(functions)
        return functions

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self._folder / name))

    def function(self, target: Target) -> Callable[..., Any]:
        """Import the function that a target names, or unpickle it if it was given as an object."""
        with self.settings.shared():
            if not target.module:
                return self._objects[target.function]
            module = self._module(target)
        found = getattr(module, target.function, None)
        if not callable(found):
            defined = [
                name
                for name, value in vars(module).items()
                if callable(value) and getattr(value, "__module__", None) == module.__name__
            ]
            name = target.function
            raise InputError(f'{target.module} has no function "{name}".{suggest(name, defined)}')
        return found

    def own_packages(self) -> dict[str, str]:
        """Map each import that is the user's own code to its path from the study's folder."""
        tops = {name.partition(".")[0] for name in self.job.imports}
        found = {name: own_package(name) for name in tops - sys.stdlib_module_names}
        return {name: relative_name(stem, self._folder) for name, stem in found.items() if stem}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a module as Python would, but give the user's own files our loader."""
        spec = self._travelled(name) or PathFinder.find_spec(name, path, target)
        spec = spec or self._found_later(name, path)
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return spec
        if name.startswith(_PRIVATE) or not is_library(spec.origin):
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    def _travelled(self, name: str) -> ModuleSpec | None:
        """On a cluster, the user's own package is the copy that came with the job."""
        if not (self.job.mirror and name in self.job.packages):
            return None
        if file := module_file(stem := self._path(self.job.packages[name])):
            return importlib.util.spec_from_file_location(name, file)
        return PathFinder.find_spec(name, [str(stem.parent)])

    def _found_later(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Ask the finders that come after Python's, since an editable install may have its own."""
        later = sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]
        return next(filter(None, (finder.find_spec(name, path, None) for finder in later)), None)

    def prefix(self, root: Path, name: str) -> str:
        """Return what must stand before `name` for an import to find the one in `root`.

        That is nothing if it would be found anyway. Otherwise the folder gets a private package.
        """
        with contextlib.suppress(ValueError):  # a loaded module may have no spec
            found = importlib.util.find_spec(name) if name.isidentifier() else None
            if found and found.origin == str(module_file(root / name)):
                return ""
        package = _PRIVATE + streams.key(os.path.relpath(root, self._folder)).hex()[:8]
        if package not in sys.modules:
            spec = ModuleSpec(package, None, is_package=True)
            spec.submodule_search_locations = [str(root)]
            sys.modules[package] = importlib.util.module_from_spec(spec)
        return f"{package}."

    def _module(self, target: Target) -> ModuleType:
        """Import a target's module, under a private name if its own is taken."""
        if target.root is None:
            return importlib.import_module(target.module)
        root = self._path(target.root)
        if not target.module.lower().endswith(".py"):
            prefix = self.prefix(root, target.module.partition(".")[0])
            return importlib.import_module(prefix + target.module)
        stem, path = target.module[: -len(".py")].replace(".", "-"), root / target.module
        stem += "" if module_file(root / stem) == path else "-file"  # a package may have its name
        name = self.prefix(root, stem) + stem
        if name not in sys.modules:
            loader: Any = _Loader(name, str(path), self)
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
    """Loads a user's file from source, since bytecode can outlive a quick edit of equal size."""

    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self._importer, self._file = importer, importer.hashed.get(os.path.abspath(path))  # noqa: PTH100
        around = [root for root in importer.roots if Path(path).is_relative_to(root)]
        self._root = around[-1] if around else None

    def get_code(self, fullname: str | None) -> CodeType:
        # A file that was not hashed is read here, where the watcher sees it.
        source = self._importer.job.files[self._file] if self._file else self.get_data(self.path)
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        """Run a module with the global generators seeded, and then restore them."""
        if self._file:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        # Draws at import must agree between workers, and not disturb a replicate's own.
        numpy_state, python_state = np.random.get_state(), random.getstate()
        stream = streams.key(self._importer.job.seed, "import", Path(self.path).name)
        streams.seed_globals(streams.entropy(stream, 0))
        settings = self._importer.settings
        try:
            with settings.kept_for(self._file) if self._file else contextlib.nullcontext():
                super().exec_module(module)
            self._importer.generators.add(vars(module))
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Stand in for `__import__` in a user's file, so that its siblings come from its folder."""
        top = name.partition(".")[0]
        if level or not (self._root and is_sibling(self._root, top, Path(self.path))):
            with self._importer.settings.shared():
                return builtins.__import__(name, globals, locals, fromlist, level)
        prefix = self._importer.prefix(self._root, top)
        module = builtins.__import__(prefix + name, globals, locals, fromlist)
        return module if fromlist else sys.modules[prefix + top]


def signature_of(function: Callable[..., Any], use: str) -> Signature:
    """Describe a function's parameters, and refuse one that cannot be called by keyword."""
    if isinstance(function, Foreign):
        return function.signature
    try:
        everything = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"{use} does not say what it takes. Wrap it in a function") from None
    named, takes_any = {}, False
    for parameter in everything:
        if parameter.kind is Parameter.VAR_KEYWORD:
            takes_any = True
        elif parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            named[parameter.name] = parameter
        elif parameter.kind is Parameter.POSITIONAL_ONLY and parameter.default is Parameter.empty:
            raise InputError(f"{use} has positional-only parameters, but arguments bind by name")
    defaults = {name: _plain(parameter.default) for name, parameter in named.items()}
    return Signature(
        parameters=tuple(named),
        required=frozenset(name for name in named if named[name].default is Parameter.empty),
        defaults={name: value for name, value in defaults.items() if value is not _NOT_PLAIN},
        types={name: _type_name(parameter) for name, parameter in named.items()},
        takes_any=takes_any,
        summary=" ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()),
    )


def _type_name(parameter: Parameter) -> str:
    is_annotated = parameter.annotation is not Parameter.empty
    kind = parameter.annotation if is_annotated else type(parameter.default)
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
