"""Say beforehand what a run would reuse and compute."""

import re
from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

from simstudy.api.locating import Location, code_of, results_folder, started_launcher
from simstudy.core.listener import Listener

if TYPE_CHECKING:
    import pandas as pd


class MethodStatus(NamedTuple):
    method: str
    reused: int
    stale: int
    missing: int
    seconds: float
    reason: str


def status(
    config: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    listener: Listener | None = None,
) -> "pd.DataFrame":
    """Show the plan that `run` would follow. It calls no step, and changes nothing.

    Set-up values are taken to be unchanged. Where unchanged data may spare rows, the figures are
    upper bounds.

    Parameters
    ----------
    config, out, replicates, seed
        As for `run`.
    listener
        Hears the plan in a sentence, and any advice. Default: it goes to stderr.

    Returns
    -------
    pandas.DataFrame
        A row for each `method`, with its numbers of `reused`, `stale` and `missing` rows, the
        `seconds` of work left on one core (NaN without stored times), and the `reason` that rows
        are stale.

    Examples
    --------
    >>> simstudy.status("ttest.yaml").seconds.sum()
    """
    import pandas as pd

    listener = listener or Listener()
    methods, sentences = planned(config, out, replicates, seed, listener)
    for sentence in sentences:
        listener.notify(sentence)
    return pd.DataFrame(methods)


def planned(
    config: Location | Mapping[str, Any],
    out: Location | None,
    replicates: int | None,
    seed: int | None,
    listener: Listener,
) -> tuple[list[MethodStatus], list[str]]:
    """Return each method's part of the plan, and the sentences that a run would open with."""
    with closing(started_launcher(config)) as launcher:
        code = code_of(config, launcher, seed=seed, replicates=replicates)

        from simstudy.graph.loading import started
        from simstudy.runner.plan import NEW
        from simstudy.workflow.planning import forecast

        with started(code, launcher, listener.notify, 1) as (graph, _):
            plan, remarks = forecast(graph, results_folder(out, code.config.name), listener)
    methods = []
    for label, seconds in plan.seconds_left().items():
        reasons = plan.reasons[label].copy()
        n_missing = reasons.pop(NEW, 0)
        why = "; ".join(
            re.sub("^that", "they", reason).removeprefix("stale because ") for reason in reasons
        )
        methods.append(
            MethodStatus(label, plan.reused[label], reasons.total(), n_missing, seconds, why)
        )
    return methods, [plan.summary(fresh=False), *remarks]
