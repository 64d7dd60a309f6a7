"""Random streams, keyed by what they are for and never by when or where they are drawn."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

from simstudy.engine import global_random

_seed_numpy = np.random.mtrand._rand.seed
_WORDS, _EMPTY_HASH = np.dtype("<u8"), hashlib.blake2b(digest_size=48)


def _canonical(value: Any) -> Any:
    """1 and 1.0 become one value. JSON keeps `true` apart from both."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {name: _canonical(item) for name, item in value.items()}
    return value


def spelled(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def without_defaults(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in arguments.items()
        if name not in defaults or spelled(value) != spelled(defaults[name])
    }


def key(*parts: Any) -> bytes:
    return hashlib.blake2b(spelled(parts).encode(), digest_size=16).digest()


def _essential(arguments: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return without_defaults(_canonical(arguments), _canonical(defaults))


def setup_key(seed: int, arguments: dict[str, Any], defaults: dict[str, Any]) -> bytes:
    return key(seed, "setup", _essential(arguments, defaults))


def data_key(
    seed: int, arguments: dict[str, Any], defaults: dict[str, Any], setup: bytes = b""
) -> bytes:
    """`setup` is the key of the set-up value, for a function that takes it."""
    return key(seed, _essential(arguments, defaults), *([setup.hex()] if setup else []))


def method_key(data: bytes, label: str) -> bytes:
    return key(data.hex(), "method", label)


def score_key(data: bytes) -> bytes:
    """Without the label, so that all methods are scored on the same random test points."""
    return key(data.hex(), "score")


def entropy(stream: bytes, replicate: int) -> bytes:
    """32 bytes for the generator, and 16 for the global ones."""
    hashed = _EMPTY_HASH.copy()  # which is quicker than making one
    hashed.update(stream + replicate.to_bytes(8, "little"))
    return hashed.digest()


class _HashedSeed(SeedSequence):
    """A `SeedSequence` without its mixing, which a hash does not need and which costs 20 µs.

    For all but seeding PCG64, it stands for an ordinary one that is made when first needed.
    """

    def __init__(self, bits: bytes) -> None:
        self._bits = bits

    @cached_property
    def _sequence(self) -> SeedSequence:
        return SeedSequence(int.from_bytes(self._bits[:32], "little"))

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if n_words == 4 and dtype is np.uint64:  # what PCG64 asks for
            return np.frombuffer(self._bits, _WORDS, 4)
        return self._sequence.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence.spawn(n_children)

    def __reduce__(self) -> Any:
        return type(self), (self._bits,), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


for _name in ("entropy", "spawn_key", "pool_size", "n_children_spawned", "pool", "state"):
    setattr(_HashedSeed, _name, property(attrgetter(f"_sequence.{_name}")))


def generator(bits: bytes) -> Generator:
    """A new one each time: resetting an old one's state would leave `spawn` irreproducible."""
    return Generator(PCG64(_HashedSeed(bits)))


def seed_globals(bits: bytes) -> None:
    _seed_numpy(int.from_bytes(bits[32:36], "little"))
    global_random.seed(bits[36:])
