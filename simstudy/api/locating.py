"""Find the config, the code and the results folder that a caller means."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.core.errors import InputError, option
from simstudy.pool.guess import likely_imports
from simstudy.pool.launcher import new_launcher
from simstudy.pool.process import Launcher

if TYPE_CHECKING:
    from simstudy.config.load import Config
    from simstudy.graph.code import StudyCode

Location = str | os.PathLike[str]
RESULTS = Path("results")


def results_folder(out: Location | None, name: str) -> Path:
    return Path(out) if out is not None else RESULTS / name


def started_launcher(config: Location | Mapping[str, Any]) -> Launcher:
    """Start the workers' imports, by a quick guess at them, before this process does its own."""
    launcher = new_launcher()
    if isinstance(config, str | os.PathLike):
        launcher.preload(likely_imports(Path(config)))
    return launcher


def code_of(
    config: Location | Mapping[str, Any], launcher: Launcher, **overrides: int | None
) -> "StudyCode":
    """Read a config and its code, and have the launcher start on the code's imports."""
    from simstudy.graph.code import find_code

    code = find_code(read_study(config, **overrides))
    launcher.preload(code.imports)
    return code


def folder_of(path: Path, out: Location | None = None) -> Path:
    """Find the one results folder that a config, a folder or its run.json stands for."""
    found = studies_at(results_folder(out, path.stem) if is_config(path) else path)
    if len(found) > 1:
        raise InputError(f"{path} holds several studies. Name one, such as {found[0]}")
    return found[0]


def is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def studies_at(path: Path) -> list[Path]:
    """The results folder that a path stands for, or all those directly under it."""
    from simstudy.store.record import RECORD
    from simstudy.store.simulation import holds_results

    if path.name == RECORD:
        path = path.parent
    if path.is_file():
        cure = f"to summarise a table, say which column has the {option('estimate')}"
        raise InputError(f"{path}: {cure}")
    found = [path] if holds_results(path) else sorted(filter(holds_results, path.glob("*")))
    if not found:
        cause = "holds no results" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. `simstudy run CONFIG` makes them")
    return found


def read_study(config: Location | Mapping[str, Any], **overrides: int | None) -> "Config":
    """Read a config with its overrides, and any published tables that it names."""
    from simstudy.config.load import read_config
    from simstudy.report.kinds import KINDS

    if not isinstance(config, Mapping):  # a recorded command has `~` for the home folder
        config = os.path.expanduser(config)  # noqa: PTH111 - never raises
    read = read_config(
        config, KINDS, {name: value for name, value in overrides.items() if value is not None}
    )
    holders = [read.study.solve, *read.study.report]
    if not any(holder and holder.expected and holder.expected.file for holder in holders):
        return read
    from simstudy.readers.published.expected import with_published_values

    return with_published_values(read)
