"""Tell libraries from the user's code, and say how two sets of them differ."""

import os
import site
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path

PACKAGE = Path(str(resources.files("simstudy")))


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


def differing(at_home: Mapping[str, str], remote: Mapping[str, str]) -> str:
    """Say how a Dask worker's library versions differ from ours, or return "" if they do not."""
    differences = "; ".join(
        f"{name} is {remote.get(name, 'missing')} there and {version} here"
        for name, version in at_home.items()
        if remote.get(name) != version
    )
    return f"a Dask worker's libraries differ: {differences}" if differences else ""
