"""Describe a step's code without running it, in any language."""

from dataclasses import dataclass, field
from pathlib import Path

from simstudy.core.errors import InputError

ORDER = "the order of the statements"  # the name of one of the `parts`


@dataclass(frozen=True)
class Outline:
    """Describes a step's code apart from where it stands. The defaults claim nothing."""

    function: str = ""  # the name, among the `parts`, of the step's own definition
    function_digest: str = ""  # which leaves out that name, unless something uses it
    wiring: str = ""  # a digest of all that counts, without paths, or "" if they may matter
    passed_on: set[str] = field(default_factory=set)  # the parts that only import the user's own
    on_import: str = ""  # a digest of what its files do on import, which other steps may feel
    # The mutable globals that it reaches, each with its label in the wiring. None means any.
    state: dict[str, str] | None = None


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
    outline: Outline = field(default_factory=Outline)


def read_source(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
