"""Seed the generators that a study made on import before each call, like the global ones."""

import gc
import hashlib
import random
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.random import BitGenerator, RandomState, SeedSequence

from simstudy.languages.libraries import is_library

_MOST_OBJECTS = 50_000  # searched under one name
_GLOBAL = (np.random.mtrand._rand, random._inst)


class _Found(NamedTuple):
    """Holds a generator, and says where it was found."""

    generator: Any
    namespace: int  # the `id` of the globals that lead to it
    file: str
    name: str  # of the variable, with the generator's number among those under it


class Generators:
    """Keeps the random generators that the user's code made on import, to seed them for each call.

    Each has a stream of its own, keyed by the variable that leads to it.
    """

    def __init__(self) -> None:
        self._found: dict[int, _Found] = {}  # by the generator's `id`
        self._call: tuple[bytes, Any] | None = None  # the latest call's seed and function

    def add(self, namespace: Mapping[str, Any]) -> None:
        """Find and keep the generators that can be reached from a namespace's variables."""
        file = str(namespace.get("__name__", "")).rpartition(".")[2]
        for name, value in list(namespace.items()):
            if name.startswith("__"):
                continue
            for index, generator in enumerate(_generators_in(value)):
                if id(generator) not in self._found:
                    found = _Found(generator, id(namespace), file, f"{name} {index}")
                    self._found[id(generator)] = found
                    if self._call:  # imported in the middle of a call
                        self._seed(found, *self._call)

    def seed(self, bits: bytes, function: Any) -> None:
        self._call = bits, function
        if self._found:
            for found in self._found.values():
                self._seed(found, bits, function)

    def states(self) -> list[str]:
        """Digest the state of each global generator and of each one that was found."""
        made_on_import = [found.generator for found in self._found.values()]
        return [state_of(generator) for generator in (*_GLOBAL, *made_on_import)]

    @staticmethod
    def _seed(found: _Found, bits: bytes, called: Any) -> None:
        generator, namespace, file, name = found
        # The function's own file is not named, so that it may as well be a notebook.
        label = name if namespace == id(getattr(called, "__globals__", None)) else f"{file} {name}"
        seed = hashlib.blake2b(bits + label.encode(), digest_size=16).digest()
        if isinstance(generator, random.Random):
            generator.seed(seed)
        elif isinstance(generator, RandomState):
            kind = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
            fresh = RandomState(kind(SeedSequence(int.from_bytes(seed, "little"))))
            generator.set_state(fresh.get_state(legacy=False))
        else:  # again from the start, which also resets what `spawn` counts
            generator.__init__(SeedSequence(int.from_bytes(seed, "little")))


def state_of(generator: Any) -> str:
    """Digest a generator's state, so that a draw from it can be noticed."""
    if isinstance(generator, random.Random):
        state: Any = generator.getstate()
    elif isinstance(generator, RandomState):
        state = generator.get_state(legacy=False)
    else:
        sequence = generator.seed_seq
        state = generator.state, getattr(sequence, "n_children_spawned", 0)
    with np.printoptions(threshold=10**6):
        return hashlib.blake2b(repr(state).encode(), digest_size=8).hexdigest()


def _generators_in(root: Any) -> Iterator[Any]:
    waiting, seen = [root], set[int]()
    while waiting and len(seen) < _MOST_OBJECTS:
        value = waiting.pop()
        if id(value) in seen or any(value is generator for generator in _GLOBAL):
            continue
        seen.add(id(value))
        if isinstance(value, BitGenerator | RandomState | random.Random):
            if not isinstance(value, random.SystemRandom):
                yield value
        elif isinstance(value, FunctionType):
            if not is_library(value.__code__.co_filename):
                waiting += [value.__defaults__, value.__kwdefaults__, value.__closure__]
            waiting.append(value.__dict__)
        elif isinstance(value, type):
            waiting += vars(value).values() if _is_users(value) else ()
        elif not isinstance(value, ModuleType):
            waiting += filter(gc.is_tracked, gc.get_referents(value))


def _is_users(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return not is_library(file) if file else kind.__module__ not in sys.builtin_module_names
