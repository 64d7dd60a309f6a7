"""Name and digest what a study learnt from the file system and the environment.

That is a file's content, whether a file is present, the names of one kind in a folder, or the value
of an environment variable.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from simstudy.languages.table import LANGUAGES
from simstudy.store.files import REPORT, TREND, digest, file_digest

PRESENCE, LISTING = "presence: ", "listing: "  # these stand before the path in an input's name
VARIABLE = "variable: "  # and this before a variable's name, which "=" and a salt may follow
RESULTS = "results"  # the folder in which results folders are made by default
ALL, FOLDERS = "*", "*/"  # kinds of entry in a listing, beside those such as *.csv


def input_name(path: str | Path, folder: Path, top: str = "") -> str:
    """Name a file relative to the study's folder, so that a project can be moved or copied.

    Outside `top`, by default the outermost folder around the study, it is absolute.
    """
    is_near = Path(path).is_relative_to(top or Path(*folder.parts[:2]))
    return Path(os.path.relpath(path, folder)).as_posix() if is_near else str(path)


class Parts(NamedTuple):
    """The parts of an input's name, such as "listing: ", "data" and "*.csv"."""

    prefix: str  # empty for a file's content
    path: str
    kind: str = ""  # of the entries in a listing


def split(name: str) -> Parts:
    if name.startswith(LISTING):
        path, _, kind = name.removeprefix(LISTING).rpartition("/*")
        return Parts(LISTING, path, f"*{kind}")
    prefix = next(filter(name.startswith, (PRESENCE, VARIABLE)), "")
    return Parts(prefix, name.removeprefix(prefix))


def joined(prefix: str, path: str, kind: str = "") -> str:
    """Build an input's name from the parts that `split` gives."""
    return prefix + path + (f"/{kind}" if kind else "")


def salted(name: str, salt: str) -> str:
    """Give a variable's name that salt in place of any other, or none if `salt` is empty.

    A variable may hold a secret, so its value is digested together with a salt. The salt is stored
    in the name, from which a later run can make the same digest.
    """
    if not name.startswith(VARIABLE):
        return name
    return name.partition("=")[0] + (f"={salt}" if salt else "")


def variable_digest(name: str, environment: Mapping[str, str]) -> str:
    value = environment.get(salted(name, "").removeprefix(VARIABLE))
    return digest(ascii([name, value]).encode())


def in_words(name: str) -> str:
    if name.startswith(VARIABLE):
        return salted(name, "").replace(VARIABLE, "the environment variable ")
    return name.replace(PRESENCE, "the presence of ").replace(LISTING, "the list of ")


def input_digest(folder: Path, name: str) -> str | None:
    """Digest an input as it is now. A missing file gives None."""
    prefix, relative, kind = split(name)
    path = Path(os.path.normpath(folder / relative))
    if prefix == VARIABLE:
        return variable_digest(name, os.environ)
    if prefix == LISTING:
        return listing_digest(entries(path), kind)
    if prefix == PRESENCE:
        return "present" if os.path.exists(path) else None  # noqa: PTH110 - never raises
    if os.path.isdir(path):  # noqa: PTH112 - a data set in several files
        digests = [
            (file.relative_to(path), file_digest(file)) for file in input_paths(folder, name)
        ]
        return digest(repr(digests).encode())
    if (found := file_digest(path)) and (language := LANGUAGES.get(path.suffix.lower())):
        return digest(language.part("essence")(path.read_bytes()))
    return found


def input_paths(folder: Path, name: str) -> list[Path]:
    """List the paths that another machine needs in order to see the same input."""
    prefix, relative, kind = split(name)
    path = Path(os.path.normpath(folder / relative))
    if prefix == VARIABLE:
        return []
    if prefix == LISTING:
        return [path, *(path / entry for entry in of_kind(entries(path), kind))]
    return [path] if prefix or not path.is_dir() else sorted(path.rglob("*"))


def entries(folder: Path) -> list[str]:
    """The names in a folder that may be data, with a slash after each folder's."""
    try:
        with os.scandir(folder) as found:
            names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in found]
    except (OSError, ValueError):
        return []
    return sorted(
        name
        for name in names
        if not name.startswith((".", "__"))
        and not (name[-1] == "/" and _is_left_out(folder / name))
    )


def is_not_data(folder: Path) -> bool:
    """Whether a folder is an environment or a results folder, to judge by what it holds."""

    def has(name: str) -> bool:
        return os.path.exists(folder / name)  # noqa: PTH110 - never raises

    if folder.name in ("renv", "node_modules") or has("pyvenv.cfg") or has("conda-meta"):
        return True
    if has(".cache/lock") or (has("run.json") and has("replicates.parquet")):
        return True
    if has("shards") and any(folder.glob("shards/[0-9]*-of-*[0-9]/")):
        return True
    # Elsewhere, a report may have been written beside the data that it describes.
    return folder.parent.name == RESULTS and (has(REPORT) or has(TREND))


def _is_left_out(folder: Path) -> bool:
    """A run makes `results` itself, so a listing has it only if it holds something else too."""
    return is_not_data(folder) or (folder.name == RESULTS and not entries(folder))


def kind_of(entry: str) -> str:
    return FOLDERS if entry.endswith("/") else f"*{Path(entry).suffix or '.'}"


def of_kind(names: list[str], kind: str) -> list[str]:
    return [name for name in names if kind in (ALL, kind_of(name))]


def listing_digest(names: list[str], kind: str) -> str:
    return digest(b"\0".join(map(os.fsencode, of_kind(names, kind))))


def is_source(name: str) -> bool:
    """Whether a file is code, whose comments and layout do not count."""
    return Path(name).suffix.lower() in LANGUAGES
