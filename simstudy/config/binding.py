"""Match each function's parameters with the factors and its step's `with`."""

from collections.abc import Iterator, Mapping, Sequence

from simstudy.config.design_checks import factor_place
from simstudy.config.document import Document, Place, Problem
from simstudy.config.stage_checks import taking_problems
from simstudy.config.steps import SCORE, Role, Step
from simstudy.config.study import Study
from simstudy.core.errors import nearest, suggest
from simstudy.core.signature import Signature

# YAML reads these as text, which Python takes as true.
_LOOKALIKES = {"no": "false", "off": "false", "yes": "true", "on": "true", "None": "null"}


def factors_taken(study: Study, signature: Signature) -> list[str]:
    """List the factors that a function with this signature is given. No stage's level is one."""
    return [
        name for name in study.factor_names if signature.takes(name) and name not in study.stages
    ]


def steps_taken(study: Study, role: Role, signature: Signature) -> list[str]:
    """List the set-ups and stages that a step names as parameters."""
    named = {*study.stages, *(setup.name for setup in study.setups)}
    return [name for name in study.supplied(role) if name in named and name in signature.parameters]


def takes_replicate(role: Role, step: Step, signature: Signature) -> bool:
    """Whether a step gets the replicate's number, which it does only if nothing else fills that."""
    return role.kind != "setup" and "replicate" in signature.required - step.arguments.keys()


def binding_problems(
    study: Study, signatures: Mapping[Role, Signature], document: Document
) -> Iterator[Problem]:
    """Check that every required parameter is filled, and every argument and factor is used.

    `signatures` lacks the steps that failed to load, which have problems of their own.
    """
    for role, step in study.steps.items():
        for name in step.arguments:
            is_a_factor = name in study.factor_names and name not in study.stages
            if is_a_factor and name not in getattr(step, "grid", {}):
                message = f'"{name}" is in both "with" and the factors. Keep one'
                yield Problem((*role.place, "with", name), message)
        if role in signatures:
            yield from _step_problems(study, role, step, signatures[role], document)
    if not study.steps.keys() <= signatures.keys():
        return
    signatures = {role: signatures[role] for role in study.steps}
    parameters = [name for signature in signatures.values() for name in signature.parameters]
    free = [
        name for name in parameters if name not in (*study.supplied(SCORE), *study.factor_names)
    ]
    read = {name for entry in study.report for name in entry.names_read}
    shown = {name for entry in study.report for name in entry.factors_shown}
    taken = {role: steps_taken(study, role, signature) for role, signature in signatures.items()}
    yield from taking_problems(study, taken, free)
    for name in (name for name in study.factor_names if name not in study.stages):
        # A factor that only labels rows is fine, unless it looks like a misspelt parameter.
        is_reported = name in read or (name in shown and not nearest(name, free))
        if not is_reported and not any(signature.takes(name) for signature in signatures.values()):
            message = f'no function takes the factor "{name}".{suggest(name, free)}'
            yield Problem(factor_place(study, name), message)


def _step_problems(
    study: Study, role: Role, step: Step, signature: Signature, document: Document
) -> Iterator[Problem]:
    reserved, grid = (*study.supplied(SCORE), *study.supplied(role)), getattr(step, "grid", {})
    free = [name for name in signature.parameters if name not in reserved]
    for name, value in step.arguments.items():
        at = (*role.place, "grid" if name in grid else "with", name)
        if name in reserved:
            yield Problem(at, f'simstudy supplies "{name}", so "with" cannot')
        elif not signature.takes(name):
            yield Problem(at, f'{step.use} has no parameter "{name}".{suggest(name, free)}')
        elif "str" not in signature.types.get(name, ""):
            yield from _lookalikes(name, value, at, document)
    for name, levels in study.factors.items():
        if signature.types.get(name) == "bool" and isinstance(levels, list):
            for index, level in enumerate(levels):
                yield from _lookalikes(name, level, ("factors", name, index), document)
    if "replicates" in study.supplied(role) and "replicates" not in signature.parameters:
        message = f'with "batch", {step.use} needs the parameter "replicates": how many to draw'
        yield Problem((*role.place, "batch"), message)
    factors = [name for name in study.factor_names if name not in study.stages]
    given = [*study.supplied(role), *factors, *step.arguments]
    given += ["replicate"] if takes_replicate(role, step, signature) else []
    for name in signature.parameters:
        if name in study.stages and name not in given:
            message = f'{role}, {step.use}, cannot take the stage "{name}", which comes after it'
            yield Problem((*role.place, "use"), message)
        elif name in signature.required and name not in given:
            cure = _how_to_fill(name, signature, given, study.supplied(role))
            message = f'nothing fills the parameter "{name}" of {role}, {step.use}.'
            yield Problem((*role.place, "use"), f"{message} {cure}")


def _how_to_fill(
    parameter: str, signature: Signature, given: Sequence[str], supplied: Sequence[str]
) -> str:
    if meant := nearest(parameter, [name for name in given if not signature.takes(name)]):
        return f'Is "{meant}" meant for it?'
    lacks_data = "data" in supplied and "data" not in signature.parameters
    if lacks_data and parameter == signature.parameters[0]:
        return (
            'Parameters are filled by name: rename it "data" if it is for the data, or else make '
            'it a factor or add it to "with"'
        )
    return f'Make it a factor or add it to "with"; simstudy supplies only {", ".join(supplied)}'


def _lookalikes(name: str, value: object, place: Place, document: Document) -> Iterator[Problem]:
    """Refuse an unquoted word such as `no`, which was meant as a boolean or null but is text."""
    if isinstance(value, str) and place in document.unquoted:
        meant = _LOOKALIKES.get(value) or _LOOKALIKES.get(value.lower())
        if meant:
            message = f'"{name}" would get the text "{value}". Write {meant}, or put it in quotes'
            yield Problem(place, message)
