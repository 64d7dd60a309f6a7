"""Check a study's stages and named set-ups: their names, and how they take each other."""

import keyword
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from simstudy.config.document import Problem
from simstudy.config.keys import unknown
from simstudy.config.steps import Role
from simstudy.config.study import Study
from simstudy.core.design import level_text
from simstudy.core.errors import listing

_SUPPLIED = ("rng", "data", "result", "replicate", "replicates")


def naming_problems(study: Study) -> Iterator[Problem]:
    """Check that a step can take each stage and set-up by its name, and by that alone."""
    listed = {name for row in study.listed for name in row} - study.alternatives.keys()
    factors = {*study.factors, *listed, *([study.solve.argument] if study.solve else [])}
    setups = [role.name for role in study.setups]
    named = [("setup", role.family) for role in study.setups if role.family]
    for key, name in [*named, *(("stages", name) for name in study.stages)]:
        if not name.isidentifier() or keyword.iskeyword(name):
            cause = "is no name that a parameter can have. Use letters, digits and underscores"
        elif name in _SUPPLIED:
            cause = "is an argument that simstudy supplies. Choose another name"
        elif name in factors:
            cause = "is also a factor. Rename one"
        elif key == "stages" and name in setups:
            cause = "is also a set-up. Rename one"
        else:
            continue
        yield Problem((key, name), f'"{name}" {cause}')
    for name, labels in study.alternatives.items():
        for label in labels:
            if not label.strip():
                yield Problem(("stages", name, label), "an alternative needs a name")
        for index, row in enumerate(study.listed):
            if name in row:
                noun = f'alternative of "{name}" called'
                yield from unknown(noun, level_text(row[name]), labels, "conditions", index, name)


def taking_problems(
    study: Study, taken: Mapping[Role, list[str]], free: list[str]
) -> Iterator[Problem]:
    """Check that every stage is taken, and that no step needs itself.

    `taken` has the steps that each step takes, and `free` the parameters that nothing fills.
    """
    needs: dict[str, set[str]] = {}
    for role, names in taken.items():
        needs.setdefault(role.name, set()).update(names)
    for name in study.stages:
        if not any(name in names for names in needs.values()):
            cure = "Make it a parameter of a method"
            if free:
                cure += f", or name it as one that nothing fills: {listing(sorted(set(free)))}"
            yield Problem(("stages", name), f'no step takes the stage "{name}". {cure}')
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        names = error.args[1][::-1]
        role = next(role for role in taken if role.name == names[0] and names[1] in taken[role])
        circle = ", which takes ".join(f'"{name}"' for name in names[1:])
        yield Problem(role.place, f'"{names[0]}" takes {circle}. No step can need its own value')
