"""Carry library settings that change results from a script or a notebook to the workers."""

import importlib
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

LibrarySettings = dict[str, dict[str, Any]]  # by distribution

_OF_JAX = (
    *("jax_enable_x64", "jax_default_matmul_precision", "jax_platforms", "jax_disable_jit"),
    *("jax_default_prng_impl", "jax_threefry_partitionable", "jax_random_seed_offset"),
    *("jax_numpy_dtype_promotion", "jax_numpy_rank_promotion", "jax_debug_nans", "jax_debug_infs"),
)
_ONLY_FOR_DISPLAY = ("display", "print_changed_only")  # of scikit-learn's


class _Library(NamedTuple):
    """Says how to read and write one library's settings."""

    module: str
    read: Callable[[Any], dict[str, Any]]
    write: Callable[[Any, str, Any], object]


_LIBRARIES = {
    "jax": _Library(
        "jax",
        lambda jax: {key: value for key, value in jax.config.values.items() if key in _OF_JAX},
        lambda jax, key, value: jax.config.update(key, value),
    ),
    "scikit-learn": _Library(
        "sklearn",
        lambda sklearn: {
            key: value
            for key, value in sklearn.get_config().items()
            if key not in _ONLY_FOR_DISPLAY
        },
        lambda sklearn, key, value: sklearn.set_config(**{key: value}),
    ),
    "torch": _Library(
        "torch",
        lambda torch: {"dtype": str(torch.get_default_dtype()).removeprefix("torch.")},
        lambda torch, _, value: torch.set_default_dtype(getattr(torch, value)),
    ),
}


def of_this_process(imports: Collection[str]) -> LibrarySettings:
    """Read the settings of the loaded libraries that those imports use or require."""
    from simstudy.languages.releases import versions

    loaded = {
        name: library for name, library in _LIBRARIES.items() if library.module in sys.modules
    }
    used = versions(imports) if loaded else {}
    return {
        name: library.read(sys.modules[library.module])
        for name, library in loaded.items()
        if name in used
    }


def apply(settings: Mapping[str, Mapping[str, Any]]) -> None:
    """Give a worker's libraries the settings that `of_this_process` read."""
    for name, values in settings.items():
        library = _LIBRARIES[name]
        module = importlib.import_module(library.module)
        for key, value in values.items():
            if library.read(module)[key] != value:
                library.write(module, key, value)
