"""Build the tables that `simstudy check` prints."""

import math
from collections.abc import Mapping

import numpy as np

from simstudy.analysis.estimates import estimates_of
from simstudy.analysis.kinds import entries_for
from simstudy.analysis.needed import replicates_needed as needed_for
from simstudy.config.amount import Until
from simstudy.config.steps import Role
from simstudy.config.study import Study
from simstudy.core import digits
from simstudy.core.errors import counted, duration, listing
from simstudy.report.content import CellText, Table, plain_columns
from simstudy.report.kinds import KINDS
from simstudy.stats.measures import MEASURES
from simstudy.store.simulation import Simulation

# In seconds. Below this, most of a call to NumPy or SciPy is spent before it meets the data.
_SHORT_CALL = 0.002
_WORTH_SAVING = 5.0  # seconds in all, below which `batch` is not suggested


def bindings(study: Study, taken: Mapping[Role, list[str]]) -> Table:
    """Tabulate the factors, set-ups and stages of each function, and note the study's size."""
    rows: list[list[CellText]] = [
        [str(role).removeprefix("the "), step.use, ", ".join(taken[role]) or "none"]
        for role, step in study.steps.items()
    ]
    # The design lists each search twice, once at each end of its range.
    per_curve = 2 if study.solve else 1
    most = "at most " if isinstance(study.amount, Until) else ""
    size = (
        f"{counted(len(study.design.conditions) // per_curve, 'condition')} × "
        f"{counted(len(study.methods), 'method')} × "
        f"{most}{counted(study.replicates, 'replicate')}: {most}{counted(study.n_rows, 'row')}."
    )
    title = "What each function takes"
    return Table("bindings", title, ["Step", "Function"], plain_columns("Takes"), rows, size)


def times(
    study: Study,
    pilot: Simulation,
    seconds: Mapping[str, float],
    cores: int,
    worth_storing: Mapping[str, float],
) -> Table:
    """Tabulate the estimated run time of each part of the study, and suggest how to save some."""
    total = sum(seconds.values())
    rows: list[list[CellText]] = [
        [part, duration(spent), f"{spent / total:.0%}"]
        for part, spent in sorted(seconds.items(), key=lambda item: -item[1])
    ]
    note = (
        f"Estimated time: {duration(total / cores)} on {counted(cores, 'core')}, "
        f"from a pilot of {counted(sum(map(len, pilot.cells.values())), 'row')}."
    )
    if quick := _worth_batching(study, pilot, seconds):
        calls = listing([f"{label} ({duration(spent)})" for label, spent in quick.items()])
        note += (
            f" Most of the time goes on many short calls, of {calls}. If those can take many data "
            "sets at once, as with `axis=-1` in NumPy and SciPy, `batch: true` would be faster."
        )
    for step, size in worth_storing.items():
        disk = f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{math.ceil(size / 1e6)} MB"
        note += (
            f" `store: true` on {step} would save its time in later runs, for about {disk} of disk."
        )
    columns = plain_columns("On one core", "Share")
    return Table("time", "Where the time goes", ["Part"], columns, rows, note)


def _worth_batching(
    study: Study, pilot: Simulation, seconds: Mapping[str, float]
) -> dict[str, float]:
    """Give a call's seconds for each method with short calls, if they are most of a long run."""
    quick: dict[str, float] = {}
    for label, method in study.methods.items():
        calls = [rows.seconds for (_, called), rows in pilot.cells.items() if called == label]
        typical = float(np.median(np.concatenate(calls))) if calls else math.inf
        if typical < _SHORT_CALL and not method.batch:
            quick[label] = typical
    spent = sum(seconds.get(f"method {label}", 0) for label in quick)
    return quick if spent > max(_WORTH_SAVING, sum(seconds.values()) / 2) else {}


def replicates_needed(study: Study, pilot: Simulation, target: float) -> Table:
    """Tabulate how many replicates each measure needs for an MCSE of `target`, from the pilot."""
    rows: list[list[CellText]] = []
    for entry in entries_for(study.report, pilot, KINDS):
        if not entry.built_in:
            continue
        plain = entry.model_copy(update={"measures": entry.built_in, "best": [], "relative_to": {}})
        for measure, values in estimates_of(plain, pilot, {}).values.items():
            if needed := needed_for(values, target):
                rows.append([entry.name, MEASURES[measure].title, f"{needed:,}"])
    title = f"Replicates needed for an MCSE of {digits.given(target)}"
    note = (
        "In the cell that needs most. The MCSE of a share is a fraction, and that of a measure "
        "in % is in percentage points. These are rough: to be sure "
        "of a target, write `replicates: {until: {MEASURE: MCSE}, max: MOST}`."
    )
    return Table("needed", title, ["Entry", "Measure"], plain_columns("Replicates"), rows, note)
