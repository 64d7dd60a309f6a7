"""Ask a run to go over its rows once more."""

from collections.abc import Collection, Mapping


class ComputeAgain(Exception):
    """Raised during a run when some of the rows that it computed cannot stand.

    `reasons` says why, for each method whose new rows are to be set aside. The methods in `mended`
    have only their failed rows computed again.
    """

    def __init__(self, reasons: Mapping[str, str], mended: Collection[str] = ()) -> None:
        self.reasons, self.mended = dict(reasons), set(mended)
