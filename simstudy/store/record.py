"""`run.json`: what was run, with what, and how far it got."""

import json
from pathlib import Path

from pydantic import ValidationError

from simstudy.config.entries import Model
from simstudy.config.study import Study
from simstudy.errors import InputError

FORMAT = 1


class Record(Model):
    format_version: int = FORMAT
    name: str
    config: Study
    command: str
    started: str
    platform: str
    packages: dict[str, str]
    code: dict[str, str]  # digests of the source files
    inputs: dict[str, str | None] = {}  # digests of the other files that the code read
    summaries: dict[str, str] = {}  # by `use`, the first paragraph of each docstring
    outputs: dict[str, list[str]] = {}  # by method
    rows_planned: int
    rows_done: int = 0

    def to_bytes(self) -> bytes:
        return self.model_dump_json(by_alias=True, indent=1).encode() + b"\n"


def refuse_newer(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path}: these results have format version {version}, which is newer than this "
            f"simstudy's {FORMAT}. Upgrade simstudy, or choose another folder"
        )


def read_record(path: Path) -> Record | None:
    """None if the file is missing, damaged or another program's."""
    try:
        content = json.loads(path.read_bytes())
        refuse_newer(content.get("format_version"), path)
        return Record.model_validate(content)
    except (OSError, ValueError, AttributeError, ValidationError):
        return None
