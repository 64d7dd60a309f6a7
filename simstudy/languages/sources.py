"""Describe a step's code without running it, in any language."""

from dataclasses import dataclass, field
from pathlib import Path

from simstudy.core.errors import InputError

ORDER = "the order of the statements"  # the name of one of the `parts`


@dataclass(frozen=True)
class Sources:
    """Holds what is known of one step's code.

    `parts`, `libraries` and `strings` cover only the code that counts for the step.
    """

    parts: dict[str, str]  # a digest for each definition, and for the rest of each file
    libraries: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)  # all that it loads, by their names
    imports: set[str] = field(default_factory=set)  # the libraries of those, counted or not
    defined: set[str] = field(default_factory=set)  # their top-level names, counted or not
    loads_by_name: bool = False  # as `import_module` does, so that it may load any file


def read_source(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
