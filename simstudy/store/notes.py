"""Hold what runs have learnt about a study's steps, so that later runs need not learn it again."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Notes:
    """Each finding is filed under a step's code and name, and so lapses when the code changes."""

    unrepeatable: dict[str, list[str]] = field(default_factory=dict)  # outputs
    unexplained: dict[str, list[str]] = field(default_factory=dict)  # outputs that differed once
    unmixed: dict[str, bool] = field(default_factory=dict)  # batched methods that keep rows apart
    timings: dict[str, list[float]] = field(default_factory=dict)  # calls, and their seconds
    # The digest and the numbers of each set-up value, for `status`, which calls no set-up.
    setups: dict[str, list[Any]] = field(default_factory=dict)

    def update(self, later: dict[str, dict[str, Any]]) -> None:
        for kind, findings in later.items():
            getattr(self, kind).update(deepcopy(findings))

    def since(self, earlier: "Notes") -> dict[str, dict[str, Any]]:
        """Return the findings that `earlier` lacks, which are all that a manifest need store."""
        news = {
            kind: {key: one for key, one in own.items() if vars(earlier)[kind].get(key) != one}
            for kind, own in vars(self).items()
        }
        return {kind: own for kind, own in news.items() if own}
