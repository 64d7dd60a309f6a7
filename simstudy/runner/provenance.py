"""Describe a run well enough for someone else to repeat it."""

import platform
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from simstudy.core.listener import Listener
from simstudy.graph.cells import Graph
from simstudy.graph.code import StudyCode
from simstudy.inputs.names import input_digest, is_source
from simstudy.languages.modules import relative_name
from simstudy.store.files import digest
from simstudy.store.record import Record

_GIT_SECONDS = 5


def describe_run(graph: Graph, out: Path, listener: Listener) -> Record:
    """Build the record of a run's config, command, code and software versions."""
    code, study, path = graph.code, graph.study, graph.code.config.document.path
    return Record(
        name=code.config.name,
        config=study.model_dump(by_alias=True),
        config_path=relative_name(path.resolve(), out.resolve()) if path else None,
        command=listener.command("run", str(path) if path else None, code.config.overrides),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=_commit_of(code),
        platform=f"{platform.system()} {platform.machine()}",
        packages={"simstudy": metadata.version("simstudy")} | graph.fingerprints.versions,
        code={name: digest(text) for name, text in sorted(code.files.items())}
        | {
            name: part
            for step in code.steps.values()
            if not step.target.module
            for name, part in step.sources.parts.items()
        },
        steps={str(role): code.steps[role].digest for role in study.steps},
        own_packages=code.packages,
        named_files=_named_files(code),
        summaries={step.use: graph.signatures[role].summary for role, step in study.steps.items()},
        design=study.design,
        replicates=study.replicates,
        timeout=study.timeout,
        limits=study.limits if any(step.timeout for step in study.steps.values()) else {},
        rows_planned=study.n_rows,
    )


def with_cells(record: Record, graph: Graph, in_rounds: bool, is_a_part: bool) -> Record:
    """Return a copy of the record with the graph's current design and numbers of replicates."""
    layout = {
        "design": graph.design,
        "rows_planned": sum(cell.n_rows for cell in graph.cells),
        "may_grow": in_rounds,
        "counts": [cell.replicates for cell in graph.cells if in_rounds or is_a_part],
        "firsts": [cell.first for cell in graph.cells if is_a_part],
    }
    return record.model_copy(update=layout)


def _commit_of(code: StudyCode) -> str:
    """Name the git commit of the study, with a + if its files differ from that commit's."""
    path = code.config.document.path
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--"]
    names = [name for name in code.files if not name.startswith(("..", "/"))]
    try:
        lines = subprocess.run(
            [*command, *names, path.name if path else "."],
            cwd=code.config.folder,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):  # there is no git, or no repository
        return ""
    commit = lines[0].decode().removeprefix("# branch.oid ")
    is_edited = any(not line.startswith(b"#") for line in lines)
    return "" if commit == "(initial)" else commit[:10] + ("+" if is_edited else "")


def _named_files(code: StudyCode) -> dict[str, str | None]:
    """Digest the files that a set-up names, and the source files that any step names as data.

    The record's `inputs` lack the first, which reach the rows only through the set-up's value, and
    count the comments of the second. A file that was written since the run began is an output.
    """
    folder, names = code.config.folder, set[str]()
    for role in code.config.study.steps:
        step = code.steps[role]
        names |= {
            name for name in step.spelled | step.declared if role.kind == "setup" or is_source(name)
        }
    return {
        name: input_digest(folder, name)
        for name in sorted(names)
        if (folder / name).is_file() and (folder / name).stat().st_mtime < code.gathered_at
    }
