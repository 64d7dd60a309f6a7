"""`simstudy check`: what a run would do, and how long it would take."""

import math
from contextlib import closing
from pathlib import Path

from simstudy.cli.messages import notify
from simstudy.cli.run import prepare, words
from simstudy.config.binding import factors_taken
from simstudy.config.study import step_name
from simstudy.engine import failures
from simstudy.engine.lane import Lane
from simstudy.engine.plan import Plan, make_job
from simstudy.engine.processes import usable_cores
from simstudy.engine.trial import Trial, run_trial
from simstudy.errors import counted, listing
from simstudy.report import digits
from simstudy.report.content import Cell, Table, plain_groups
from simstudy.report.findings import find
from simstudy.report.formats import terminal
from simstudy.report.wording import MEASURES
from simstudy.store.tally import tally_of

_PERCENTAGES = ("relprec", "relerror")


def check_study(config: Path, replicates: int | None, seed: int | None, mcse: float | None) -> int:
    gathered = prepare(config, seed, replicates)
    study, console = gathered.study, terminal.new_console()
    replay = failures.Replay(study, words(config, seed=seed))
    with closing(Lane(make_job(gathered))) as lane:
        plan = Plan(gathered, lane.load())
        terminal.show_table(_bindings(plan), console)
        trial = run_trial(plan, lane, replay)
    terminal.show_table(_times(trial, plan), console)
    if mcse:
        terminal.show_table(_replicates_needed(trial, plan, mcse), console)
    tally = tally_of(trial.results.cells)
    for paragraph in failures.summary(tally, replay):
        notify(paragraph)
    if trial.unrepeatable:
        notify(
            f"warning: {listing(trial.unrepeatable)} gave other outputs on a second call. Look for "
            "an unseeded generator, such as default_rng(), or for state kept between calls, "
            "there or in the data function."
        )
    if broken := tally.always_failed():
        notify(f"error: {listing(broken)} failed on every replicate of the pilot")
        return 1
    notify(f"{config} is valid.")
    return 0


def _bindings(plan: Plan) -> Table:
    study = plan.study
    rows: list[list[Cell]] = [
        [
            step_name(place).removeprefix("the "),
            step.use,
            ", ".join(factors_taken(study, plan.signatures[place])) or "none",
        ]
        for place, step in study.steps()
    ]
    size = (
        f"{counted(study.n_conditions, 'condition')} × {counted(len(study.methods), 'method')} × "
        f"{counted(study.replicates, 'replicate')} = {counted(study.n_rows, 'row')}."
    )
    title = "Which function gets which factor"
    return Table("bindings", title, ["Step", "Function"], plain_groups("Factors"), rows, size)


def _times(trial: Trial, plan: Plan) -> Table:
    total, cores = sum(trial.seconds.values()), usable_cores()
    rows: list[list[Cell]] = [
        [part, digits.duration(seconds), f"{seconds / total:.0%}"]
        for part, seconds in sorted(trial.seconds.items(), key=lambda item: -item[1])
    ]
    piloted = counted(sum(map(len, trial.results.cells.values())), "row")
    note = (
        f"Estimated time: {digits.duration(total / cores)} on {counted(cores, 'core')}, "
        f"from a pilot of {piloted}."
    )
    unbatched = [label for label, method in plan.study.methods.items() if not method.batch]
    if sum(trial.seconds.get(f"method {label}", 0) for label in unbatched) > 0.8 * total:
        note += " If a method can take many data sets at once, try `batch: true`."
    groups = plain_groups("On one core", "Share")
    return Table("time", "Where the time goes", ["Part"], groups, rows, note)


def _replicates_needed(trial: Trial, plan: Plan, target: float) -> Table:
    rows: list[list[Cell]] = []
    for finding in find(trial.results, plan.study.report):
        for measure, values in finding.values.items():
            estimates = [one.estimate for one in values if one.estimate.mcse >= 0]
            if estimates:
                # A pilot that saw no event does not show that a share has no spread.
                needs = [
                    (one.upper - one.lower) ** 2 / 16
                    if one.is_share and not one.mcse
                    else one.mcse**2
                    for one in estimates
                ]
                most = max(v * one.replicates for v, one in zip(needs, estimates, strict=True))
                needed = max(
                    2,
                    math.ceil(
                        min(most / (target * (100 if measure in _PERCENTAGES else 1)) ** 2, 1e18)
                    ),
                )
                rows.append([finding.entry.name, MEASURES[measure], f"{needed:,}"])
    title = f"Replicates needed for an MCSE of {target:g}"
    note = "In the cell that needs most, with percentages as fractions. These are rough."
    return Table("needed", title, ["Entry", "Measure"], plain_groups("Replicates"), rows, note)
