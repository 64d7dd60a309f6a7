"""Decide which stale rows an unchanged value may spare, and which values are worth a digest.

If an edited stage gives the same value as before, the methods after it need not be called again.
Their rows are then said to be spared. To tell that, each row keeps a digest of such values.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from simstudy.config.steps import Role
from simstudy.core.rows import Rows
from simstudy.core.tasks import Call, Earlier, Timing
from simstudy.graph.cells import SCORES_FILES, Cell, Graph, setup_part, spelling_part
from simstudy.store.cell_id import SETUP_VALUE, Code
from simstudy.worker.sparing import digest_column

# A digest is not worth taking if the later steps need less than this, plus so much for each byte.
_LEAST_SECONDS, _SECONDS_A_BYTE = 1e-3, 50e-9
_DIGESTED = ("data", "stage")


def may_spare(graph: Graph, cell: Cell, old: Code) -> bool:
    """Say whether the `old` code's rows stand wherever the edited steps' values are unchanged."""
    edited, sparing = _edited_and_sparing(graph, cell, old)
    is_before_the_end = all(
        role.kind in _DIGESTED and str(role) != cell.end.name for role in edited
    )
    return bool(edited) and is_before_the_end and edited <= sparing


def unedited(graph: Graph, cell: Cell, old: Code) -> set[Role]:
    return set(cell.roles) - _edited_and_sparing(graph, cell, old)[0]


def as_earlier(graph: Graph, cell: Cell, old: Code, rows: Rows) -> Earlier | None:
    """Prepare stale rows for a worker, with only those digests that can vouch for them."""
    edited, sparing = (set(map(str, roles)) for roles in _edited_and_sparing(graph, cell, old))
    outputs, has_a_digest = dict(rows.outputs), False
    for call in cell.end.chain:
        names = {earlier.name for earlier in call.chain}
        if not names <= sparing:
            outputs.pop(digest_column(call), None)
        elif names & edited and digest_column(call) in outputs:
            has_a_digest = True
    if not (has_a_digest and len(rows)):
        return None
    calls = frozenset(call for call in cell.end.chain if call.name in edited)
    return Earlier(replace(rows, outputs=outputs), calls)


def worth_digesting(calls: Iterable[Call], timings: Mapping[str, Timing]) -> dict[Call, float]:
    """Give the most bytes of each call's value that the time of the later calls is worth."""
    later: dict[Call, float] = defaultdict(float)
    for call in calls:
        for earlier in call.chain[:-1]:
            later[earlier] += timings[call.name].mean if call.name in timings else math.inf
    return {
        call: (seconds - _LEAST_SECONDS) / _SECONDS_A_BYTE
        for call, seconds in later.items()
        if call.kind in _DIGESTED and seconds > _LEAST_SECONDS
    }


def _edited_and_sparing(graph: Graph, cell: Cell, old: Code) -> tuple[set[Role], set[Role]]:
    """Find the steps edited since `old`, and those that affect others only by their values."""
    fingerprints = graph.fingerprints
    new = fingerprints.codes[cell.id.code]
    beside_the_steps = [key for key in old | new if key.startswith((SETUP_VALUE, SCORES_FILES))]
    if any(old.get(key) != new.get(key) for key in beside_the_steps):
        return set(cell.roles), set()
    setups = [role for role in graph.study.setups if setup_part(role) in new]
    edited = set(cell.roles) - fingerprints.unchanged_steps(old, new, [*setups, *cell.roles])
    edited |= {
        role for role in cell.roles if old.get(spelling_part(role)) != new.get(spelling_part(role))
    }
    return edited, fingerprints.sparing_steps(old, new, cell.roles)
