"""Tell libraries from the user's code, and find their versions without importing them."""

import os
import platform
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from simstudy.store.files import digest

PACKAGE = Path(str(resources.files("simstudy")))

# What a study gets by importing simstudy. Its source counts, since a checkout changes often.
_OWN_FOLDERS, _OWN_LIBRARIES = ("networks", "studies", "trend"), ("numba", "scipy")


def prefixes(*folders: object) -> tuple[str, ...]:
    """Turn folders into prefixes for `str.startswith`, both as given and with links resolved."""
    forms = (
        form for folder in folders for form in (Path(str(folder)), Path(str(folder)).resolve())
    )
    return tuple({f"{form}{os.sep}" for form in forms})


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib")]
    installed += [*site.getsitepackages(), site.getusersitepackages()]
    return prefixes(*installed, PACKAGE)


def is_library(path: str) -> bool:
    """Whether a file is covered by a library's version, and so needs no digest of its own."""
    # A cluster's modules put further such folders on the search path.
    return path.startswith(_library_folders()) or f"{os.sep}site-packages{os.sep}" in path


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


def differing(at_home: Mapping[str, str], remote: Mapping[str, str]) -> str:
    """Say how a Dask worker's library versions differ from ours, or return "" if they do not."""
    differences = "; ".join(
        f"{name} is {remote.get(name, 'missing')} there and {version} here"
        for name, version in at_home.items()
        if remote.get(name) != version
    )
    return f"a Dask worker's libraries differ: {differences}" if differences else ""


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
