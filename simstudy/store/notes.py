"""Hold what runs have learnt about a study's steps, so that later runs need not learn it again."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Notes:
    """A finding about a step is filed under its code and name, so it lapses with an edit."""

    # The outputs that differ whenever a row is recomputed, and those that differed only once.
    unrepeatable: dict[str, list[str]] = field(default_factory=dict)
    unexplained: dict[str, list[str]] = field(default_factory=dict)
    unmixed: dict[str, bool] = field(default_factory=dict)  # batched methods that keep rows apart
    timings: dict[str, list[float]] = field(default_factory=dict)  # calls, and their seconds
    # The digest and the numbers of each set-up value, for `status`, which calls no set-up.
    setups: dict[str, list[Any]] = field(default_factory=dict)
    written: dict[str, bool] = field(default_factory=dict)  # files that steps wrote, by base name

    def update(self, later: dict[str, dict[str, Any]]) -> None:
        for kind, findings in later.items():
            getattr(self, kind).update(deepcopy(findings))

    def since(self, earlier: "Notes") -> dict[str, dict[str, Any]]:
        """Return the findings that `earlier` lacks, which are all that a manifest need store."""
        news: dict[str, dict[str, Any]] = {}
        for kind, findings in vars(self).items():
            for key, finding in findings.items():
                if getattr(earlier, kind).get(key) != finding:
                    news.setdefault(kind, {})[key] = finding
        return news
