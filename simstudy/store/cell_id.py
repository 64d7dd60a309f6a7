"""What stored rows are known by: what was asked for, the code behind it, and the inputs it read."""

from typing import NamedTuple

# A digest for each definition and declared input, and a version for each library.
Code = dict[str, str]
SETUP_VALUE = "the set-up value"  # its name in a `Code`
# A digest for each file or environment variable that the steps read, or None if it was absent.
Inputs = dict[str, str | None]


class CellId(NamedTuple):
    """Identifies a cell's rows by what was asked for and by the code that computed it."""

    key: str  # digest of the seed, the labels and the arguments
    code: str  # digest of a `Code`
