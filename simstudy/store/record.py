"""Define and read `run.json`, which says what was run, with what, and how far it got."""

import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from simstudy.core.design import Design, describe
from simstudy.core.errors import InputError, without_home
from simstudy.core.rows import Limits
from simstudy.store import access

FORMAT = 3
RECORD = "run.json"
_ABBREVIATED = "abbreviated"  # lists the texts in which `~` stands for the home folder


class Record(BaseModel):
    """Describes one run, as `run.json` stores it.

    `config` is kept for the report and for the reader. The store needs none of it.
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)

    format_version: int = FORMAT
    name: str
    config: dict[str, Any]
    command: str
    started: str
    commit: str = ""  # of the git repository that holds the study
    platform: str
    packages: dict[str, str]
    code: dict[str, str]  # digests of the source files
    inputs: dict[str, str | None] = {}  # digests of the other files that the code read
    # The next three let `report` tell an edit that matters from one that does not.
    steps: dict[str, str] = {}  # a digest of the code that counts for each
    own_packages: dict[str, str] = {}  # where they lie, from the study's folder
    named_files: dict[str, str | None] = {}  # digests of the set-up's data, and of scripts
    config_path: str | None = None  # from the results folder; None for a mapping
    processors: list[str] = []
    notices: list[str] = []  # what the audit found
    checks: list[str] = []  # the stale rows that were kept, and the cells that were not audited
    summaries: dict[str, str] = {}  # by `use`, the first paragraph of each docstring
    outputs: dict[str, list[str]] = {}  # by method
    categorical: list[str] = []  # the outputs that are a text or a set
    # Each distinct set of vectors, with their estimands.
    vectors: list[dict[str, tuple[str, ...]]] = []
    vectors_of: list[int] = []  # for each cell, the position of its set in `vectors`
    design: Design
    replicates: int
    counts: list[int] = []  # the replicates of each cell, where they differ
    firsts: list[int] = []  # for a job of an array, where its replicates of each cell start
    may_grow: bool = False  # a later round may add rows
    timeout: float | None
    limits: dict[str, Limits] = {}  # by method, in case a step has a timeout of its own
    # For each step but the methods: its mean for one replicate, and that times its calls.
    step_seconds: dict[str, tuple[float, float]] = {}
    rows_planned: int
    rows_done: int = 0
    is_live: bool = Field(False, exclude=True)  # its rows are read from the log, and may be partial

    def limits_of(self, label: str) -> Limits:
        return self.limits.get(label) or {"": self.timeout or math.inf}

    @property
    def replicates_by_cell(self) -> list[int]:
        return self.counts or [self.replicates for _ in self.design.cell_keys()]

    @property
    def vectors_by_cell(self) -> dict[tuple[int, str], dict[str, tuple[str, ...]]]:
        """Each cell's vector outputs with their estimands. It is empty if no cell has any."""
        vectors = (self.vectors[position] for position in self.vectors_of)
        return dict(zip(self.design.cell_keys(), vectors, strict=False))

    @property
    def cell_names(self) -> list[tuple[str, str]]:
        """Each cell's condition in words, and its method, by which another run can find it."""
        names = list(map(describe, self.design.conditions))
        return [(names[number], label) for number, label in self.design.cell_keys()]

    @property
    def overrides(self) -> dict[str, int]:
        """The seed and the number of replicates, where the run's command overrode its config."""
        pattern = r"(?:[ ]--|, )(seed|replicates)[ =]"
        return {key: self.config[key] for key in re.findall(pattern, self.command)}

    def to_bytes(self) -> bytes:
        """Write the record with the home folder as `~`, which `read_record` spells out again.

        Levels and methods' labels stay as they are, since the rows are filed under them.
        """
        conditions = self.design.conditions
        levels = {str(level) for condition in conditions for level in condition.values()}
        kept, abbreviated = levels | set(self.design.methods), set()

        def abbreviate(text: str) -> str:
            if text in kept or (short := without_home(text)) == text:
                return text
            abbreviated.add(short)
            return short

        content = _with_texts(json.loads(self.model_dump_json()), abbreviate)
        if abbreviated:
            content[_ABBREVIATED] = sorted(abbreviated)
        return json.dumps(content, indent=1, ensure_ascii=False).encode() + b"\n"


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Copy a JSON value with each of its texts changed, keys included."""
    if isinstance(value, dict):
        return {change(key): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _with_home(content: dict[str, Any]) -> Any:
    """Spell out the home folder in the texts in which `to_bytes` abbreviated it."""
    home = os.path.expanduser("~")  # noqa: PTH111 - never raises
    spelled = {
        text: re.sub(r"(?<![\w~])~(?=[/\\]|$)", lambda _: home, text)
        for text in content.pop(_ABBREVIATED)
    }
    return _with_texts(content, lambda text: spelled.get(text, text))


def refuse_newer(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path}: these results have format version {version}, which is newer than this "
            f"simstudy's {FORMAT}. Upgrade simstudy, or choose another folder"
        )


def read_record(path: Path, migrate: Callable[[Any], Any] | None = None) -> Record | None:
    """Read a record, or return None if the file is missing, damaged or another program's."""
    try:
        content = json.loads(access.read(path))
        refuse_newer(content.get("format_version"), path)
        if _ABBREVIATED in content:
            content = _with_home(content)
        return Record.model_validate(migrate(content) if migrate else content)
    except (OSError, ValueError, AttributeError, LookupError, TypeError, ValidationError):
        return None
