"""Digest and pickle the functions that a script or a notebook passed as objects.

They travel by value, with the globals and the local modules that they use, so that the workers run
what the caller has and not what a file says.
"""

import dis
import functools
import hashlib
import inspect
import io
import itertools
import pickle
import random
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
from numpy.random import Generator, RandomState

from simstudy.core.errors import InputError
from simstudy.languages.libraries import is_library
from simstudy.languages.python.rule import names_in
from simstudy.languages.sources import Outline, Sources

_CACHED = type(functools.cache(len))
_CLASS_DETAILS = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "__module__",
    "__firstlineno__",
    "_abc_impl",
    # What Python derives from a class's annotations, which are digested once they are evaluated.
    "__annotate__",
    "__annotate_func__",
    "__annotations_cache__",
    "__classdictcell__",
}
_FORMULA_MARKS = ("~", "@")  # of a model's formula, and of a variable in a pandas query
_MOST_STRINGS, _LONGEST_STRING = 10_000, 1000  # past these, text is data and names nothing
# These flags of a function's code say that it takes *args, takes **kwargs, or is a generator.
_CALLING_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR
_registering = threading.Lock()


def sources_of(name: str, function: Callable[..., Any], strings: Collection[str]) -> Sources:
    """Digest a function object, with all that it uses, as the code of a step.

    `strings` are those among the step's arguments.
    """
    digester = Digester()
    try:
        digests = [digester.digest(function)]
    except Exception as error:
        raise _cannot_travel(name, error) from None
    digests += [digester.digest(values) for _, values in _named_in_strings(digester, strings)]
    libraries, whole = digester.imports, " ".join(digests)
    return Sources(
        {name: whole},
        libraries,
        digester.strings | set(strings),
        imports=libraries,
        defined={name for function in digester.functions for name in function.__globals__},
        outline=Outline(name, whole, wiring=whole),
    )


class Pickled(NamedTuple):
    """Holds the study's function objects, ready to be sent to the workers."""

    content: bytes
    classes: list[type]  # the user's own that are in it


def pickled(functions: Mapping[str, Callable[..., Any]], strings: Collection[str]) -> Pickled:
    """Put all the functions in one pickle, so that they share their globals as they do here."""
    digester, file = Digester(), io.BytesIO()
    digester.digest(dict(functions))
    named = _named_in_strings(digester, strings)
    with _by_value(digester.local):
        try:
            _ByValue(file).dump((dict(functions), named, digester.classes))
        except Exception as error:
            raise _cannot_travel(", ".join(functions), error) from None
    return Pickled(file.getvalue(), digester.classes)


def _named_in_strings(
    digester: "Digester", given: Collection[str]
) -> list[tuple[FunctionType, dict[str, Any]]]:
    """Find the globals that a step's strings name, such as `np` in "y ~ np.log(x)".

    Each comes with a function from the namespace that holds it.

    Only code that has a formula or evaluates text can use them. Other code is left alone, because
    a notebook is full of globals with the names of outputs.
    """
    found: dict[tuple[int, str], tuple[FunctionType, dict[str, Any]]] = {}
    while True:  # what is named may have strings of its own
        functions, strings, size = list(digester.functions), {*digester.strings, *given}, len(found)
        read = {name for function in functions for name in _globals_read(function.__code__)}
        has_formula = any(mark in text for text in strings for mark in _FORMULA_MARKS)
        names = names_in(strings if has_formula or read & {"eval", "exec", "globals"} else ())
        for function, (name, *_) in itertools.product(functions, sorted(names)):
            if name in (space := function.__globals__) and (id(space), name) not in found:
                with suppress(Exception):  # what cannot travel was named by chance
                    Digester().digest(space[name])
                    cloudpickle.dumps(space[name])
                    digester.digest(space[name])
                    found[id(space), name] = function, {name: space[name]}
        if len(found) == size:
            return list(found.values())


def dumps(value: Any, out_of_band: Callable[[pickle.PickleBuffer], object]) -> bytes:
    """Pickle a value for a process that has imported the same files."""
    file = io.BytesIO()
    _ByValue(file, protocol=5, buffer_callback=out_of_band).dump(value)
    return file.getvalue()


def for_the_caller(value: Any, classes: list[type]) -> bytes:
    """Pickle a value for a process that has not imported the user's files.

    The `classes` came from that process, and go back by their positions. By value, they would
    overwrite its own with copies.
    """
    file, positions = io.BytesIO(), {id(kind): index for index, kind in enumerate(classes)}

    class Pickler(_ByValue):
        def persistent_id(self, item: Any) -> int | None:
            return positions.get(id(item))

    names = [name for name, module in sys.modules.copy().items() if hasattr(module, "__file__")]
    with _by_value(filter(_is_local, names)):
        Pickler(file).dump(value)
    return file.getvalue()


def from_a_worker(content: bytes, classes: list[type]) -> Any:
    """Undo `for_the_caller`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> type:
            return classes[position]

    return Unpickler(io.BytesIO(content)).load()


@contextmanager
def _by_value(modules: Iterable[str]) -> Iterator[None]:
    """Have cloudpickle send the contents of those modules, and not just their names."""
    with _registering, ExitStack() as undo:
        for name in set(modules) - {"__main__"} - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def _cannot_travel(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name} uses a value that cannot be sent to the workers ({error}). "
        "Open files, connections and locks inside the function"
    )


def _is_local(module: str | None) -> bool:
    if module not in sys.modules or module == "__main__":
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return bool(file) and not is_library(str(file))


def _is_found_by_name(value: Any) -> bool:
    """Whether pickle can find a library's function or class by its name.

    It cannot find a function that a library made for the user, such as a named tuple's `_make`.
    """
    if not isinstance(value, FunctionType):
        return "<" not in getattr(value, "__qualname__", "")
    try:
        return attrgetter(value.__qualname__)(sys.modules[value.__module__]) is value
    except AttributeError:
        return False


def _cached(function: Callable[..., Any], settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


def _cached_property(function: Callable[..., Any], name: str) -> Any:
    made = functools.cached_property(function)
    made.attrname = name
    return made


class _ByValue(cloudpickle.Pickler):  # type: ignore[misc]
    """Extends cloudpickle to cached functions and cached properties."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is _CACHED and _is_local(value.__module__):  # or it would go by name
            return _cached, (value.__wrapped__, value.cache_parameters())
        if type(value) is functools.cached_property:  # it holds a lock
            return _cached_property, (value.func, value.attrname)
        return super().reducer_override(value)


class Digester:
    """Digests a value by what it is and does, whatever file, line or session it comes from."""

    def __init__(self) -> None:
        self.imports, self.local, self.strings = set[str](), set[str](), set[str]()
        self.functions: list[FunctionType] = []  # the user's own
        self.classes: list[type] = []
        # By `id`: each definition's number, and the object itself, so that its `id` is not reused.
        self._seen: dict[int, tuple[int, Any]] = {}

    def digest(self, value: Any) -> str:
        hashed = hashlib.sha256()

        class Sink:
            write = hashed.update

        pickler = pickle.Pickler(Sink(), protocol=5)
        pickler.persistent_id = self._stand_in  # type: ignore[method-assign]
        pickler.dump(value)
        return hashed.hexdigest()[:32]

    def _stand_in(self, value: Any) -> Any:
        """What to digest in the value's place, or None to digest its pickle."""
        if type(value) is str or isinstance(value, PurePath):
            self._note_string(str(value))
        if type(value) is str:  # a new object, as pickle notices whether equal strings are one
            return bytearray(value.encode(errors="surrogatepass"))
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, CodeType):
            return self._of_code(value)
        if isinstance(value, staticmethod | classmethod):
            return [type(value).__name__, value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if type(value).__name__ == "mappingproxy":
            return dict(value)
        if isinstance(value, Generator | RandomState | random.Random):  # seeded anew for each call
            return [type(value).__name__]
        if not (callable(value) or isinstance(value, ModuleType)):
            return None
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        module = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        )
        if module and not _is_local(module):
            self.imports.add(module)
            if isinstance(value, ModuleType):
                return [module]
            if _is_found_by_name(value):
                return None
        elif module in sys.modules:
            self.local.add(module)
        return self._of_definition(value)

    def _note_string(self, text: str) -> None:
        if len(text) < _LONGEST_STRING and len(self.strings) < _MOST_STRINGS:
            self.strings.add(text)

    def _of_definition(self, value: Any) -> Any:
        is_plain = isinstance(value, FunctionType | ModuleType) or (
            isinstance(value, type) and _is_local(value.__module__)
        )
        if not (is_plain or hasattr(value, "__wrapped__")):
            return None
        if id(value) in self._seen:
            number, _ = self._seen[id(value)]
            return [number]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, FunctionType):
            self.functions.append(value)
            names = dict.fromkeys(_globals_read(value.__code__))
            used = {name: value.__globals__[name] for name in names if name in value.__globals__}
            cells = list(map(_contents, value.__closure__ or ()))
            return [
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                cells,
                used,
                {name: item for name, item in vars(value).items() if name not in _CLASS_DETAILS},
            ]
        if isinstance(value, ModuleType):
            return {name: item for name, item in vars(value).items() if not name.startswith("__")}
        if isinstance(value, type):
            self.classes.append(value)
            body = {
                name: item
                for name, item in vars(value).items()
                if name not in _CLASS_DETAILS and type(item).__name__ != "member_descriptor"
            }
            return [value.__name__, value.__bases__, body]
        return [type(value).__name__, value.__wrapped__]

    def _of_code(self, code: CodeType) -> list[Any]:
        steps = []
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                self.imports.add(step.argval)
            if step.opname not in ("NOP", "EXTENDED_ARG"):
                steps.append([step.opname, step.argval])
        counts = [code.co_argcount, code.co_kwonlyargcount, code.co_flags & _CALLING_FLAGS]
        return [counts, list(code.co_varnames), steps, code.co_exceptiontable]


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # its variable has no value yet
        return None


def _globals_read(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _globals_read(step.argval)
