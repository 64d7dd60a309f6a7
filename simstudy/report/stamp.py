"""Note beside a report who wrote it and from what, so that `verify` can explain a difference."""

import json
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from simstudy.store.files import digest

STAMP = ".report-source.json"


class Stamp(NamedTuple):
    """A stamp identifies the simstudy that wrote a report, and the rows and entries in it."""

    simstudy: str
    sources: str

    def to_bytes(self) -> bytes:
        return json.dumps(self._asdict()).encode() + b"\n"

    @classmethod
    def read(cls, folder: Path) -> "Stamp":
        """Read a folder's stamp, which is blank if it has none."""
        try:
            return cls(**json.loads((folder / STAMP).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls("", "")


@cache
def this_simstudy() -> str:
    """The version with a digest of the source, since wording changes between releases too."""
    package = Path(__file__).parents[1]
    paths = sorted([*package.rglob("*.py"), *package.rglob("*.jinja")], key=Path.as_posix)
    source = b"".join(path.read_bytes() for path in paths).replace(b"\r\n", b"\n")
    return f"{metadata.version('simstudy')} {digest(source)}"
