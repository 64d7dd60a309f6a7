"""Put the audit's findings into words."""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.audit.compare import STATUS, Likeness
from simstudy.audit.confirm import GUILTY, Cause
from simstudy.audit.finding import Finding
from simstudy.config.steps import DATA
from simstudy.core.design import describe
from simstudy.core.errors import InputError, counted, listing
from simstudy.core.messages import Target
from simstudy.core.rows import SKETCH, Status
from simstudy.graph.cells import Cell, Graph


class Untrustworthy(InputError):
    """This error says that the study's rows are not independent, or not fixed by its seed."""

    labels: frozenset[str] | None = None  # the methods whose rows it touches, if not all


def what_differs(finding: Finding) -> str:
    return "the data" if SKETCH in finding.causes else listing(list(finding.causes), most=3)


def why_not_the_same(finding: Finding) -> str:
    """Say where and by how much a method's rows differ, or why they show nothing."""
    if not (lead := finding.lead):
        if not finding.n_compared:
            return f'no row of "{finding.label}" could be compared, as none finished in time'
        lack = "too few rows were recomputed to test them" if finding.unseeded else "are timings"
        return f'the outputs of "{finding.label}" do not repeat, and {lack}'
    names, cell = list(finding.causes), cell_name(lead.shuffled.cell)
    if names == [STATUS]:
        column = lead.names.index(STATUS)
        row = int(lead.apart[:, column].argmax())
        then, now = (Status(int(rows[row, column])).name for rows in (lead.stored, lead.again))
        return (
            f"the status differs for {cell}, where replicate {lead.replicates[row]:,} is stored as "
            f'"{then}" and now ends as "{now}"'
        )
    verb = "differs" if set(names) - set(finding.unrepeatable) else "does not repeat, and has moved"
    return f"{what_differs(finding)} {verb} for {cell}, {extent(finding, names)}"


def extent(finding: Finding, names: Sequence[str]) -> str:
    """Say in how many of the recomputed rows those outputs differ, and by how much."""
    n_rows, largest = 0, 0.0
    for compared in finding.sample:
        apart = compared.apart & np.isin(compared.names, names)
        n_rows += int(apart.any(axis=1).sum())
        apart &= ~np.isin(compared.names, [STATUS, SKETCH])
        largest = np.fmax.reduce(
            abs(compared.again[apart] - compared.stored[apart]), initial=largest
        )
    size = f", by up to {largest:.2g}" if largest else ""
    return f"in {n_rows:,} of the method's {counted(finding.n_compared, 'recomputed row')}{size}"


def what_was_tested(finding: Finding) -> list[str]:
    """Say which outputs of a method that holds could not be shown to be the same row by row."""
    groups = {
        "does not repeat, and shows no shift": [
            name for name in finding.unseeded if name in finding.tested
        ],
        "does not repeat, and too few rows were recomputed to test it": [
            name for name in finding.unseeded if name not in (*finding.tested, SKETCH)
        ],
        "seems to be a timing, and was not compared": finding.timings,
    }
    if finding.counts[Likeness.different]:
        moved = {name: None for compared in finding.compared for name in compared.differing}
        names = [name for name in moved if name not in (*finding.unrepeatable, SKETCH)]
        groups[f"differs {extent(finding, names)}, but shows no steady change"] = names
    return [
        f'For "{finding.label}", {listing(names, most=4)} {outcome}.'
        for outcome, names in groups.items()
        if names
    ]


def by_another_file(graph: Graph, finding: Finding, other: Target) -> Untrustworthy:
    """Build the error for rows that change when another step's file is imported."""
    name = other.module or f"the code of {other.function}"
    return _accusation(
        graph,
        finding,
        f"when {name} is imported beside it, so that file changes a setting or a value that they "
        "share. Make the change inside its own function and undo it there, or make it in the data "
        "function's file, where it holds for every method",
    )


def on_the_cluster(graph: Graph, finding: Finding, unlike_home: Sequence[str]) -> Untrustworthy:
    """Build the error for rows that differ between the cluster and this machine."""
    if unlike_home:
        cause = f"The cluster's workers do not share {listing(unlike_home)}"
    else:
        cause = (
            "Something that it reads did not travel, such as a file that a subprocess or compiled "
            "code opens: list that under `inputs`. Or else a call depends on what ran before it"
        )
    return _accusation(graph, finding, f"on the cluster than on this machine. {cause}")


def not_independent(graph: Graph, finding: Finding) -> Untrustworthy:
    """Build the error for rows that depend on draws made on import, or on earlier calls."""
    if Cause.drawn_on_import in finding.causes.values():
        return _accusation(
            graph,
            finding,
            "in each process, as if something random were drawn on import and kept. Draw it in a "
            "`setup` step, or from a seeded generator",
        )
    return _accusation(
        graph,
        finding,
        "in a new process, so its result depends on what ran before it. Look for a global, a cache "
        "or a default argument that a call fills or changes, and copy an array before changing it. "
        "Make what replicates share in a `setup` step. If an input changed during the run, "
        "run again",
    )


def _accusation(graph: Graph, finding: Finding, when_and_why: str) -> Untrustworthy:
    names = [name for name, cause in finding.causes.items() if cause in GUILTY] or [*finding.causes]
    role = DATA if SKETCH in names else graph.study.roles[finding.label]
    step = f"{role}, {graph.study.steps[role].use},"
    if role != DATA and finding.lead:
        roles = finding.lead.shuffled.cell.roles
        step += "".join(f" or {earlier}" for earlier in roles if earlier.kind == "stage")
        if graph.study.score:
            step += " or its score"
    what = "data" if role == DATA else listing([f'"{name}"' for name in names], most=3)
    where = graph.code.config.document.where(role.place)
    error = Untrustworthy(f"{where}: {step} gives other {what} {when_and_why}")
    error.labels = None if role == DATA else frozenset([finding.label])
    return error


def mixing(graph: Graph, label: str, names: Sequence[str]) -> Untrustworthy:
    """Build the error for a batched method whose rows depend on the rest of their block."""
    outputs = listing([f'"{name}"' for name in names], most=3)
    steps = graph.study.steps
    batched = [
        role for role in graph.roles_of(label) if getattr(steps[role], "batch", None) is True
    ]
    suspects = " or ".join(f"{role}, {steps[role].use}," for role in batched)
    error = Untrustworthy(
        f"{graph.code.config.document.where(batched[0].place)}: {suspects} "
        f"gives other {outputs} when the other replicates of its block are replaced. Look for a "
        "mean, a sum or the like that lacks its `axis`. If the dependence is meant, as for a "
        "block's count of iterations, write `batch: coupled`"
    )
    error.labels = frozenset([label])
    return error


def unrepeatable(outputs: Mapping[str, list[str]]) -> list[str]:
    """Word the notices for data or outputs, listed by method, that differ from call to call."""
    cure = (
        "from an unseeded generator or a clock, so a rerun gives other values. For random numbers, "
        'give the function a parameter "rng", and draw from that in place of default_rng().'
    )
    if any(SKETCH in names for names in outputs.values()):
        return [f"The data do not repeat: they come {cure}"]
    return [
        f'For the method "{label}", {listing(names, most=4)} '
        + (f"do not repeat: they come {cure}" if names[1:] else f"does not repeat: it comes {cure}")
        for label, names in outputs.items()
        if names
    ]


def cell_name(cell: Cell) -> str:
    return cell.label + (f" at {describe(cell.levels)}" if cell.levels else "")


def skipped(cells: Sequence[Cell]) -> str:
    names = [f"({cell_name(cell)})" for cell in sorted(cells, key=lambda cell: cell.condition)]
    return f"{counted(len(cells), 'cell')} that it could not afford: {listing(names, most=4)}"
