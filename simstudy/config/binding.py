"""Match each function's parameters with the factors and its step's `with`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simstudy.config.design import factor_place
from simstudy.config.document import Document, Place
from simstudy.config.study import SUPPLIED, Step, Study, step_name
from simstudy.errors import nearest, suggest

# YAML reads these as text, which Python takes as true.
_LOOKALIKES = {"no": "false", "off": "false", "yes": "true", "on": "true", "None": "null"}


@dataclass(frozen=True)
class Signature:
    """What the runner needs to know of a function, as plain values that can leave a worker."""

    parameters: tuple[str, ...]
    required: frozenset[str]
    defaults: dict[str, Any]  # those that YAML could spell
    types: dict[str, str]  # the name of each annotation, or else of the default's type
    takes_any: bool
    summary: str

    def takes(self, factor: str) -> bool:
        return self.takes_any or factor in self.parameters


def supplied(place: Place) -> tuple[str, ...]:
    """The arguments that the runner can give to the step at `place`."""
    return {"data": SUPPLIED[:1], "methods": SUPPLIED[:2], "score": SUPPLIED}[str(place[0])]


def factors_taken(study: Study, signature: Signature) -> list[str]:
    return [name for name in study.factor_names if signature.takes(name)]


def check_binding(study: Study, signatures: Mapping[Place, Signature], document: Document) -> None:
    """`signatures` lacks the steps that failed to load, whose problems are already noted."""
    steps = list(study.steps())
    for place, step in steps:
        for name in step.arguments:
            if name in study.factor_names:
                message = f'"{name}" is in both "with" and the factors. Keep one'
                document.complain((*place, "with", name), message)
        if place in signatures:
            _check_step(study, place, step, signatures[place], document)
    if len(signatures) < len(steps):
        return
    parameters = [name for one in signatures.values() for name in one.parameters]
    free = [name for name in parameters if name not in (*SUPPLIED, *study.factor_names)]
    for name in study.factor_names:
        if not any(signature.takes(name) for signature in signatures.values()):
            message = f'no function takes the factor "{name}".{suggest(name, free)}'
            document.complain(factor_place(study, name), message)


def _check_step(
    study: Study, place: Place, step: Step, signature: Signature, document: Document
) -> None:
    own = [name for name in signature.parameters if name not in SUPPLIED]
    for name, value in step.arguments.items():
        at = (*place, "with", name)
        if name in SUPPLIED:
            document.complain(at, f'simstudy supplies "{name}", so "with" cannot')
        elif not signature.takes(name):
            document.complain(at, f'{step.use} has no parameter "{name}".{suggest(name, own)}')
        elif "str" not in signature.types.get(name, ""):
            _check_lookalike(name, value, at, document)
    for name, levels in study.factors.items():
        if signature.types.get(name) == "bool" and isinstance(levels, list):
            for index, level in enumerate(levels):
                _check_lookalike(name, level, ("factors", name, index), document)
    given = [*supplied(place), *study.factor_names, *step.arguments]
    for name in signature.parameters:
        if name in signature.required and name not in given:
            unused = nearest(name, [other for other in given if not signature.takes(other)])
            cure = (
                f'Is "{unused}" meant for it?'
                if unused
                else f'Make it a factor or add it to "with"; simstudy supplies only '
                f"{', '.join(supplied(place))}"
            )
            message = f'nothing fills the parameter "{name}" of {step_name(place)}, {step.use}.'
            document.complain((*place, "use"), f"{message} {cure}")


def _check_lookalike(name: str, value: object, place: Place, document: Document) -> None:
    if isinstance(value, str) and place in document.unquoted:
        meant = _LOOKALIKES.get(value) or _LOOKALIKES.get(value.lower())
        if meant:
            message = f'"{name}" would get the text "{value}". Write {meant}, or put it in quotes'
            document.complain(place, message)
