"""Name and digest the data files and listings that a study depends on."""

import glob
import os
from pathlib import Path

from simstudy.store.files import digest, file_digest


def input_name(path: Path, folder: Path) -> str:
    """Relative inside the study's folder, so that the folder can move, and absolute elsewhere."""
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


def input_digest(folder: Path, name: str) -> str | None:
    """Of a file's content, or of the names in a listing."""
    if not _is_listing(folder, name):
        return file_digest(folder / name)
    return digest(b"\0".join(os.fsencode(path.name) for path in input_paths(folder, name)))


def input_paths(folder: Path, name: str) -> list[Path]:
    if not _is_listing(folder, name):
        return [folder / name]
    pattern = glob.escape(name) + "*" if name.endswith("/") else name
    found = glob.glob(pattern, root_dir=folder)  # noqa: PTH207 - may be absolute
    paths = [folder / one for one in sorted(found) if not Path(one).name.startswith("__")]
    # A pattern such as * would also see the results folder come into being.
    return paths if name.endswith("/") else [path for path in paths if path.is_file()]


def _is_listing(folder: Path, name: str) -> bool:
    """A folder, which ends with a slash, or a glob pattern."""
    return name.endswith("/") or (bool(set(name) & set("*?")) and not (folder / name).exists())
