"""Derive the random streams, which are keyed by their purpose and never by order or machine."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

from simstudy.core import global_random

_seed_numpy = np.random.mtrand._rand.seed
_WORDS, _EMPTY_HASH = np.dtype("<u8"), hashlib.blake2b(digest_size=48)


def _canonical(value: Any) -> Any:
    """Turn whole floats into integers, so that 1 and 1.0 give one key. `true` stays distinct."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {name: _canonical(item) for name, item in value.items()}
    return value


def spelled(value: Any) -> str:
    """Write a value as JSON with sorted keys, for comparing and hashing."""
    return json.dumps(value, sort_keys=True)


def without_defaults(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the arguments that equal their defaults, so that stating a default changes no key."""
    return {
        name: value
        for name, value in arguments.items()
        if name not in defaults or spelled(value) != spelled(defaults[name])
    }


def key(*parts: Any) -> bytes:
    """Hash JSON values into a key of 16 bytes."""
    return hashlib.blake2b(spelled(parts).encode(), digest_size=16).digest()


def essential(arguments: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments as far as they decide a stream."""
    return without_defaults(_canonical(arguments), _canonical(defaults))


def setup_key(
    seed: int,
    arguments: dict[str, Any],
    defaults: dict[str, Any],
    name: str = "",
    setups: Sequence[bytes] = (),
) -> bytes:
    """Return the key of a set-up's stream. `setups` has the keys of those that it takes."""
    named = [name, [setup.hex() for setup in setups]] if name else []
    return key(seed, "setup", essential(arguments, defaults), *named)


def data_key(
    seed: int, arguments: dict[str, Any], defaults: dict[str, Any], *setups: bytes
) -> bytes:
    """Return the key of the data's stream, from the seed and the data function's arguments.

    `setups` are the keys of the set-ups that the data function takes, in order of name.
    """
    return key(seed, essential(arguments, defaults), *(setup.hex() for setup in setups))


def stage_key(data: bytes, name: str, label: str) -> bytes:
    return key(data.hex(), "stage", name, label)


def method_key(data: bytes, label: str) -> bytes:
    return key(data.hex(), "method", label)


def score_key(data: bytes) -> bytes:
    """Return the key of the score's stream.

    It leaves out the method, so that all methods are scored on the same random test points.
    """
    return key(data.hex(), "score")


def entropy(stream: bytes, replicate: int) -> bytes:
    """Return a replicate's seed: 32 bytes for its generator, and 16 for the global generators."""
    hashed = _EMPTY_HASH.copy()  # which is quicker than making one
    hashed.update(stream + replicate.to_bytes(8, "little"))
    return hashed.digest()


class _HashedSeed(SeedSequence):
    """This `SeedSequence` skips the mixing, which a hash does not need and which costs 20 µs.

    For anything but seeding PCG64, it defers to an ordinary one that is made when first needed.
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
    """Make a new generator from a replicate's `entropy`.

    Resetting an old generator's state instead would leave `spawn` irreproducible.
    """
    return Generator(PCG64(_HashedSeed(bits)))


def seed_globals(bits: bytes) -> None:
    """Seed NumPy's and Python's global generators from a replicate's `entropy`."""
    _seed_numpy(int.from_bytes(bits[32:36], "little"))
    global_random.seed(bits[36:])
