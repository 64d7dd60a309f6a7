"""The versions of the libraries behind a set of imports, found without importing them."""

import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from simstudy.store.files import digest

# What a study gets by importing simstudy. Its source counts, since a checkout changes often.
_OWN_FOLDERS, _OWN_LIBRARIES = ("networks", "studies", "trend"), ("numba", "scipy")


def versions(imports: Iterable[str]) -> dict[str, str]:
    """Python, NumPy, which makes the streams, and each import with all that it requires."""
    modules = {name.partition(".")[0] for name in imports} - sys.stdlib_module_names
    found = {"python": platform.python_version()}
    if "simstudy" in modules:
        found["simstudy studies"] = _own_digest()
        modules = (modules - {"simstudy"}).union(_OWN_LIBRARIES)
    waiting = ["numpy", *(name for module in modules for name in _distributions(module))]
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name not in found and (release := _release(name)):
            found[name] = release[0]
            waiting += release[1]
    return dict(sorted(found.items()))


@cache
def _own_digest() -> str:
    package = Path(__file__).parents[1]
    paths = sorted(path for folder in _OWN_FOLDERS for path in (package / folder).glob("*.py"))
    return digest(b"".join(path.read_bytes() for path in paths))[:12]


@cache
def _release(name: str) -> tuple[str, list[str]] | None:
    try:
        fields = metadata.metadata(name)
    except metadata.PackageNotFoundError:
        return None
    required = []
    for line in fields.get_all("Requires-Dist", []):
        try:
            if "extra ==" not in line:
                required.append(Requirement(line).name)
        except InvalidRequirement:
            continue
    return fields["Version"], required


def _distributions(module: str) -> list[str]:
    # The full map reads every installed package's file list, so try the obvious name first.
    return [module] if _release(module) else _by_module().get(module, [])


@cache
def _by_module() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())
