"""Describe a study in the ADEMP form of Morris, White and Crowther (2019)."""

import json
from collections.abc import Mapping

import numpy as np

from simstudy.config.amount import Until
from simstudy.config.steps import Step
from simstudy.config.study import Study
from simstudy.core import digits
from simstudy.core.design import Design, describe, element, level_text, without
from simstudy.core.errors import counted, listing, without_home
from simstudy.report.content import CellText, Facts, Section, Table, Value, plain_columns
from simstudy.report.display import Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats import until
from simstudy.stats.measures import MEASURES, RATIO
from simstudy.store.simulation import Simulation

_ELEMENTS_SHOWN = 12  # of a set-up vector
_ENTRIES_SHOWN = 50
_LONGEST_DESCRIPTION = 600  # characters
_LONGEST_VALUE = 200  # characters, of a level or an argument


def design_of_study(
    simulation: Simulation,
    entries: list[Kind],
    labels: Labels,
    study: Study,
    descriptions: Mapping[str, str],
) -> Section:
    """Describe a study that simstudy ran. `descriptions` has those of its steps, by `use`."""

    def described(step: Step) -> str:
        return _step(step, descriptions.get(step.use, ""))

    design = simulation.without(study.solve.argument) if study.solve else simulation
    data = [f"{counted(len(design.conditions), 'condition')}, {_amount(study)}."]
    data += _factors(design, labels)
    if study.solve:
        low, high = map(level_text, study.solve.between)
        data.append(f"{labels(study.solve.argument)}: searched from {low} to {high}")
    for role, step in study.setups.items():
        named = f"{labels(role.family)} is set" if role.family else "Set"
        data.append(f"{named} up by {described(step)}")
    data.append(described(study.data))
    for role, step in study.stage_steps.items():
        level = f" = {labels(role.label, role.family)}" if role.label else ""
        data.append(f"Stage {labels(role.family)}{level}: {described(step)}")
    data += _shared_data(simulation, labels)
    methods = [
        f"{labels(label, 'method')}: {described(step)}"
        + (f" Only where {labels.of_levels(step.when)}." if step.when else "")
        for label, step in study.methods.items()
    ]
    if study.score:
        methods.append(f"Scored by {described(study.score)}")
    return _section(simulation, entries, labels, study.aim, data, methods)


def design_of_table(simulation: Simulation, entries: list[Kind], labels: Labels) -> Section:
    """Describe rows from elsewhere, of which only the conditions and methods are known."""
    data = [f"{counted(len(simulation.conditions), 'condition')}.", *_factors(simulation, labels)]
    methods = [labels(label, "method") for label in simulation.methods]
    return _section(simulation, entries, labels, "", data, methods)


def _section(
    simulation: Simulation,
    entries: list[Kind],
    labels: Labels,
    aim: str,
    data: list[str],
    methods: list[str],
) -> Section:
    estimands = list(dict.fromkeys(filter(None, (entry.estimand(labels) for entry in entries))))
    targets = ", ".join(dict.fromkeys(labels(name) for entry in entries for name in entry.subjects))
    compared = listing([labels(label, "method") for label in simulation.methods], most=20)
    items = {
        "Aims": [aim or f"Not stated. The study compares {compared}."],
        "Data": data,
        "Estimands": estimands or [f"None is named. The targets are the outputs: {targets}."],
        "Methods": methods,
        "Measures": _measures(entries[:_ENTRIES_SHOWN], labels),
    }
    facts = Facts(items).without_home()
    return Section("Design", [facts, *_setup_table(simulation, labels)])


def _amount(study: Study) -> str:
    replicates = counted(study.replicates, "replicate")
    if isinstance(study.amount, Until):
        targets = ", ".join(
            f"{name} is {digits.given(mcse)}" for name, mcse in study.amount.targets.items()
        )
        goals = [f"the MCSE of {targets}"] if targets else []
        if not study.last_look:
            return f"run until {goals[0]}, up to {replicates}"
        looks = listing([f"{count:,}" for count in until.looks(study.last_look)])
        goals.insert(0, "its claims are settled")
        return f"each run until {' and '.join(goals)}, with looks after {looks} replicates"
    return f"with {replicates} for each search" if study.solve else f"{replicates} of each"


def _factors(design: Design, labels: Labels) -> list[str]:
    lines = []
    for name in design.factors:
        values = design.values.get(name, {})
        texts = [
            f"{labels(level, name)} = {level_text(values[level])[:_LONGEST_VALUE]}"
            if level_text(values.get(level, level)) != level
            else labels(level, name)
            for level in map(level_text, design.levels(name))
        ]
        lines.append(f"{labels(name)}: {listing(texts, most=30)}")
    return lines


def _step(step: Step, description: str) -> str:
    arguments = ", ".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)[:_LONGEST_VALUE]}"
        for name, value in step.arguments.items()
    )
    call = f"{step.use} with {arguments}." if arguments else f"{step.use}."
    description = without_home(description)  # first, since a path that is cut would not be found
    if len(description) > _LONGEST_DESCRIPTION:
        description = description[:_LONGEST_DESCRIPTION].rstrip() + "…"
    elif description and not description.endswith((".", "!", "?")):
        description += "."
    return f"{call} {description}".strip()


def _shared_data(design: Design, labels: Labels) -> list[str]:
    """Say which cells' replicates are the same data sets, so that their errors are correlated."""
    lines = []
    if len(design.methods) > 1:
        lines.append("Within a condition, all methods share each replicate's data set.")
    if len(design.data_of) < 2:  # there is one condition, or the results' format did not say
        return lines
    # Conditions with the same number in `data_of` share their data sets.
    numbered = list(zip(design.data_of, design.conditions, strict=True))
    n_groups = len(set(design.data_of))
    if n_groups == len(numbered):
        return [*lines, "No two conditions share their data sets."]
    if n_groups == 1:
        return [*lines, "All conditions share their data sets."]
    varying = [  # within a group
        name
        for name in design.factors
        if len({(group, level_text(levels[name])) for group, levels in numbered}) > n_groups
    ]
    is_whole_rule = len({describe(without(levels, *varying)) for _, levels in numbered}) == n_groups
    which = "Conditions" if is_whole_rule else "Some conditions"
    names = " or ".join(map(labels.quoted, varying))
    return [*lines, f"{which} that differ only in {names} share their data sets."]


def _measures(entries: list[Kind], labels: Labels) -> list[str]:
    """List each entry's measures, and then say once what each of them means."""
    lines = [
        f"{entry.subject(labels)}: {', '.join(labels(name, 'measure') for name in entry.reported)}."
        for entry in entries
    ]
    meanings = (
        f"{labels(name, 'measure')} is {_meaning(name, entry, labels)}."
        for entry in entries
        for name in entry.reported
    )
    return [*lines, *dict.fromkeys(meanings)]


def _meaning(measure: str, entry: Kind, labels: Labels) -> str:
    for custom in entry.own_measures:
        if custom.name == measure:
            return f"computed from a cell's rows by {custom.use}"
    if measure == "mean" and entry.is_single:
        return "the value on the one data set"
    if measure in MEASURES:
        return MEASURES[measure].meaning
    base = labels.quoted(measure.removesuffix(RATIO), "measure")
    return f"{base} divided by its value with {labels.of_levels(entry.relative_to)}"


def _setup_table(simulation: Simulation, labels: Labels) -> list[Table]:
    """Tabulate the set-up's values, by only those factors that they depend on."""
    rows = [_flattened(values) for values in simulation.setup]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not names:
        return []
    texts = [[digits.plain(row.get(name, np.nan), 6) for name in names] for row in rows]

    def distinct_lines(kept: list[str]) -> list[tuple[str, ...]]:
        """List the table's lines if it had only these factors: their levels, then the values."""
        lines = (
            (*(level_text(levels[name]) for name in kept), *values)
            for levels, values in zip(simulation.conditions, texts, strict=True)
        )
        return list(dict.fromkeys(lines))

    factors = list(simulation.factors)
    for name in simulation.factors:  # drop each factor without which the others fix the values
        others = [other for other in factors if other != name]
        lines = distinct_lines(others)
        if len({line[: len(others)] for line in lines}) == len(lines):
            factors = others
    body: list[list[CellText]] = [
        [*map(labels, line, factors), *map(Value, line[len(factors) :])]
        for line in distinct_lines(factors)
    ]
    columns = plain_columns(*map(labels, names))
    return [Table("setup", "Set-up values", [*map(labels, factors)], columns, body)]


def _flattened(setup: Mapping[str, float | dict[str, float]]) -> dict[str, float]:
    """Name each number of a set-up, taking only the first elements of a vector."""
    numbers = {}
    for name, value in setup.items():
        if isinstance(value, dict):
            for key in list(value)[:_ELEMENTS_SHOWN]:
                numbers[element(name, key)] = value[key]
        else:
            numbers[name] = value
    return numbers
