"""Random streams, keyed by what they are for and never by when or where they are drawn."""

import hashlib
import json
import random
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

_seed_numpy, _seed_python = np.random.seed, random.seed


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


def data_key(seed: int, arguments: dict[str, Any], defaults: dict[str, Any]) -> bytes:
    return key(seed, without_defaults(_canonical(arguments), _canonical(defaults)))


def method_key(data: bytes, label: str) -> bytes:
    return key(data.hex(), "method", label)


def score_key(data: bytes) -> bytes:
    """Without the label, so that all methods are scored on the same random test points."""
    return key(data.hex(), "score")


def entropy(stream: bytes, replicate: int) -> bytes:
    return hashlib.blake2b(stream + replicate.to_bytes(8, "little"), digest_size=32).digest()


def generator(bits: bytes) -> Generator:
    """A new one each time: resetting an old one's state would leave `spawn` irreproducible."""
    return Generator(PCG64(SeedSequence(np.frombuffer(bits, "<u4", 4))))


def seed_globals(bits: bytes) -> None:
    _seed_numpy(int.from_bytes(bits[16:20], "little"))
    _seed_python(int.from_bytes(bits[20:], "little"))
