"""Check a study's rows against a recomputed sample, and say what follows from a difference."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from simstudy.config.study import DATA, Role
from simstudy.engine.audit import sample
from simstudy.engine.audit.confirm import Cause, Recompute, causes
from simstudy.engine.audit.sample import STATUS, Known
from simstudy.engine.plan import Cell, Plan
from simstudy.engine.tasks import Outcome, Task
from simstudy.errors import InputError, listing
from simstudy.store.rows import SKETCH

_SHARE, _LEAST_SECONDS = 0.01, 1.0  # of the rows' time, for the sample
_CONFIRM_SHARE, _CONFIRM_SECONDS = 0.1, 20.0
_MOST_CELLS = 200  # of a method
_FEWEST_DISCRETE, _MOST_DISCRETE = 24, 200  # rows of a cell


class Untrustworthy(InputError):
    """The study's code gives rows that are not independent or not its seed's."""


@dataclass
class Findings:
    """By method. The data's name among the outputs is `SKETCH`."""

    unrepeatable: dict[str, list[str]] = field(default_factory=dict)
    stale: dict[str, str] = field(default_factory=dict)  # with the reason
    unchecked: list[str] = field(default_factory=list)
    unexplained: list[str] = field(default_factory=list)


class Auditor:
    """`unrepeatable` names, by method, the outputs that earlier audits found not to repeat."""

    def __init__(
        self, plan: Plan, recompute: Recompute, unrepeatable: Mapping[str, list[str]], seed: int
    ) -> None:
        self._plan, self._recompute, self._seed = plan, recompute, seed
        self.unrepeatable = {label: list(names) for label, names in unrepeatable.items()}
        self._had_a_slow_row: set[str] = set()

    def audit(
        self,
        cells: Collection[Cell],
        known: Callable[[Cell], Known],
        rows_seconds: float,
        *,
        stored: bool,
        growing: Collection[str],
        share: float = 1,
    ) -> Findings:
        """Audit the rows of an earlier run if `stored`, and else this one's.

        It spends a `share` of the budget. A method too slow for that still gets a row if it is
        among the `growing`.
        """
        by_method: dict[str, list[Cell]] = defaultdict(list)
        for cell in {cell.id: cell for cell in cells}.values():
            by_method[cell.label].append(cell)
        findings, left = Findings(), share * max(_LEAST_SECONDS, _SHARE * rows_seconds)
        self._seed += 1
        for position, (label, own) in enumerate(by_method.items()):
            if label in findings.stale or SKETCH in self.unrepeatable.get(label, []):
                continue
            ordered = sample.by_coverage(own, self._seed)[:_MOST_CELLS]
            budget = max(left, 0.01) / (len(by_method) - position)
            chosen = list(self._affordable(map(known, ordered), budget, label in growing))
            if chosen:
                confirming = max(_CONFIRM_SECONDS, _CONFIRM_SHARE * rows_seconds)
                left -= self._check(chosen, budget, confirming, stored, findings)
            elif label not in self._had_a_slow_row and any(
                len(known(cell).rows) for cell in ordered[:3]
            ):
                findings.unchecked.append(label)
        return findings

    def _affordable(
        self, cells: Iterator[Known], budget: float, growing: bool
    ) -> Iterator[tuple[Known, int]]:
        """Cells with how many rows to take of each: first a few of many, and then more of each."""
        costs: list[tuple[Known, float]] = []
        slowest, spent = None, 0.0
        for known in filter(lambda known: len(known.rows), cells):
            cost = float(np.median(known.rows.seconds)) * (known.cell.block or 1)
            slowest = slowest or known
            if spent + cost <= budget:
                costs.append((known, cost))
                spent += cost
        if not costs and slowest and growing and slowest.cell.label not in self._had_a_slow_row:
            self._had_a_slow_row.add(slowest.cell.label)
            yield slowest, 1
        for known, cost in costs:
            enough = np.clip(int(known.rows.replicate[-1]) // 20, _FEWEST_DISCRETE, _MOST_DISCRETE)
            room = budget / max(spent, 1e-9) * (known.cell.block or 1) if cost else _MOST_DISCRETE
            yield known, int(max(1, min(enough if known.is_discrete else 3, room)))

    def _check(
        self,
        chosen: list[tuple[Known, int]],
        budget: float,
        confirming: float,
        stored: bool,
        findings: Findings,
    ) -> float:
        """One method's sample, in a process that runs no other. Return the seconds spent."""
        label = chosen[0][0].cell.label
        picks = [(known, known.pick(count)) for known, count in chosen]
        # One row of each cell comes first, in case the budget runs out.
        stretches = [(known, own[:1]) for known, own in picks]
        stretches += [(known, own[1:]) for known, own in picks]
        if picks[0][0].cell.block:
            stretches = picks
        work = [
            (known, task) for known, own in stretches for task in sample.tasks_for(known.cell, own)
        ]
        outcomes = self._recompute([task for _, task in work], budget)
        deadline = monotonic() + confirming
        for position, ((known, _), own) in enumerate(zip(work, outcomes, strict=False)):
            lenient = known.processors != {own[0].processor}
            names, leads = self._differences(known, own, lenient)
            if names and monotonic() < deadline:
                before: list[Task] = [task for _, task in work[: position + 1]]
                found = causes(known, names, leads, before, lenient, self._recompute, confirming)
                self._conclude(label, found, stored, findings)
                if label in findings.stale or label in findings.unexplained:
                    break
        return sum(outcome.seconds for own in outcomes for outcome in own)

    def _differences(
        self, known: Known, outcomes: list[Outcome], lenient: bool
    ) -> tuple[list[str], list[int]]:
        again, skipped = sample.rows_of(outcomes), self.unrepeatable.get(known.cell.label, [])
        everything = dict.fromkeys([SKETCH, STATUS, *known.rows.outputs, *again.outputs])
        names = [] if SKETCH in skipped else [name for name in everything if name not in skipped]
        replicates = again.replicate.tolist()
        (new, is_new), (old, is_old) = (
            sample.table(rows, replicates, names) for rows in (again, known.stored(replicates))
        )
        apart = sample.differ(new, old, sample.slack(known, names, lenient))
        apart = (apart if lenient else apart | sample.differ_finely(new, old)) & is_new & is_old
        differing = [
            name for name, any_row in zip(names, apart.any(axis=0), strict=True) if any_row
        ]
        return differing, np.compress(apart.any(axis=1), replicates).tolist()

    def _conclude(
        self, label: str, found: dict[str, Cause], stored: bool, findings: Findings
    ) -> None:
        of_data, methods = found.pop(SKETCH), self._plan.study.methods
        if of_data is Cause.unseeded:
            findings.unrepeatable = self.unrepeatable = {name: [SKETCH] for name in methods}
            return
        if names := [name for name, cause in found.items() if cause is Cause.unseeded]:
            findings.unrepeatable[label] = self.unrepeatable.setdefault(label, [])
            self.unrepeatable[label] += names
        for cause in (Cause.drawn_on_import, Cause.order, Cause.stored_differ):
            outputs = [name for name in found if found[name] is cause]
            if of_data is not cause and not outputs:
                continue
            if cause is Cause.stored_differ and stored:
                what = "the data" if of_data is cause else listing(outputs, most=3)
                reason = (
                    f"{what} came out differently when recomputed, so an input changed out of sight"
                )
                findings.stale |= dict.fromkeys(methods if of_data is cause else [label], reason)
                return
            role = DATA if of_data is cause else self._plan.study.roles[label]
            raise Untrustworthy(self._accusation(role, outputs, cause))
        if Cause.unknown in found.values():
            findings.unexplained.append(label)

    def _accusation(self, role: Role, outputs: list[str], cause: Cause) -> str:
        step = f"{role}, {self._plan.study.steps[role].use},"
        step += " or its score" if role != DATA and self._plan.study.score else ""
        what = "data" if role == DATA else listing([f'"{name}"' for name in outputs], most=3)
        where = self._plan.code.config.document.where(role.place)
        if cause is Cause.drawn_on_import:
            return (
                f"{where}: {step} gives other {what} in each process, as if something random were "
                "drawn on import and kept. Draw it in a `setup` step, or from a seeded generator"
            )
        return (
            f"{where}: {step} gives other {what} in a new process, so its result depends on what "
            "ran before it. Look for a global, a cache or a default argument that a call fills or "
            "changes, and copy an array before changing it. Make what replicates share in a "
            "`setup` step. If an input changed during the run, run again"
        )


def notices(unrepeatable: Mapping[str, list[str]]) -> list[str]:
    cure = "from an unseeded generator or a clock. The rows are valid, but a rerun gives others."
    if any(SKETCH in names for names in unrepeatable.values()):
        return [f"The data do not repeat: they come {cure}"]
    return [
        f'For the method "{label}", {listing(names, most=4)} does not repeat: it comes {cure}'
        for label, names in unrepeatable.items()
        if names
    ]
