"""Find the versions of a study's libraries without importing them.

Workers do not import this module, since its own imports would slow their start.
"""

import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from simstudy.languages.libraries import PACKAGE
from simstudy.store.files import digest

# What a study gets by importing simstudy. Its source counts, since a checkout changes often.
_OWN_FOLDERS, _OWN_LIBRARIES = ("networks", "studies", "trend"), ("numba", "scipy")


def versions(imports: Iterable[str]) -> dict[str, str]:
    """Find the versions of Python, NumPy, and each import with all that it requires.

    NumPy always counts, because it makes the random streams.
    """
    modules = {name.partition(".")[0] for name in imports} - sys.stdlib_module_names
    found = {"python": platform.python_version()}
    release_of = cache(_release)  # for this call alone: a notebook may install between two runs
    if "simstudy" in modules:
        found["simstudy studies"] = _own_digest()
        modules = (modules - {"simstudy"}).union(_OWN_LIBRARIES)
    # The full map reads every installed package's file list, so try the obvious name first.
    by_module = cache(metadata.packages_distributions)
    waiting = ["numpy"]
    for module in modules:
        waiting += [module] if release_of(module) else by_module().get(module, [])
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name not in found and (release := release_of(name)):
            found[name] = release.version
            waiting += release.requirements
    return dict(sorted(found.items()))


@cache
def _own_digest() -> str:
    paths = sorted(path for folder in _OWN_FOLDERS for path in (PACKAGE / folder).glob("*.py"))
    return digest(b"".join(path.read_bytes() for path in paths))[:12]


class _Release(NamedTuple):
    version: str
    requirements: list[str]


def _release(name: str) -> _Release | None:
    """An installed distribution's version and requirements, or None if it is not installed."""
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
    fields, required = distribution.metadata, []
    for line in fields.get_all("Requires-Dist", []):
        try:
            if "extra ==" not in line:
                required.append(Requirement(line).name)
        except InvalidRequirement:
            continue
    version = fields["Version"]
    if distribution.read_text("direct_url.json"):  # the user's own, which may change at one version
        lines = (distribution.read_text("RECORD") or "").splitlines()
        if sources := sorted(filter(_is_a_source, lines)):
            version += "+" + digest("".join(sources).encode())[:8]
    return _Release(version, required)


def _is_a_source(line: str) -> bool:
    """Whether a line of RECORD has a checksum of the package's code, not of its installation."""
    return ",sha" in line and ".dist-info/" not in line and not line.startswith(("..", "__"))
