"""Build a study from a document, and find its unknown keys and its values of the wrong type."""

import copy
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from pydantic import BaseModel, ValidationError

from simstudy.config.amount import Solve, Until
from simstudy.config.claim_keys import Claim
from simstudy.config.document import Document, Place, Problem
from simstudy.config.entries import Entry, Expected, ExpectedValue
from simstudy.config.mapping import read_mapping
from simstudy.config.plot import Plot
from simstudy.config.quoted import Quoted
from simstudy.config.steps import Data, Method, Stage, Step, Storable, is_one_step
from simstudy.config.study import Study
from simstudy.config.type_errors import explained
from simstudy.core.design import is_number
from simstudy.core.errors import InputError, nearest, suggest

Kinds = Mapping[str, type[Entry]]

OPTIONAL_KEYS = [
    field.alias or name for name, field in Study.model_fields.items() if not field.is_required()
]
_PARTS: dict[str, type[BaseModel]] = {
    "data": Data,
    "score": Step,
    "derive": Step,
    "replicates": Until,
    "solve": Solve,
}
_LIKENESS_OF_A_SLIP = 0.75  # that of "dtaa" and "data"
# These replace wrong values, so that the checks can go on and report every mistake at once.
_STAND_INS = {"seed": 0, "replicates": 1, "timeout": None, "title": "", "aim": ""}
_STAND_IN_ENTRY = {"kind": "mean", "of": "seconds"}


def validate(
    document: Document, kinds: Kinds, earlier: list[Problem]
) -> tuple[Study, list[Problem]]:
    """Build the study from a document, and list its mistakes after the `earlier` ones.

    Wrong values are replaced by stand-ins, so that other checks can go on. If that gives no valid
    study, the mistakes are raised.
    """
    content = copy.deepcopy(document.content)
    problems = list(earlier)
    if not isinstance(content, dict):
        message = "a config is a mapping with seed, replicates, data and methods"
        document.refuse([*problems, Problem((), message)])
    for key in OPTIONAL_KEYS:
        if content.get(key, "") is None:  # a heading whose lines are all commented out
            del content[key]
    problems += _unknown_in_study(content)
    problems += _read_expected(content.get("solve"), document, ("solve",))
    for index, given in enumerate(_list_at(content, "report")):
        entry, wrong = _entry(given, kinds, document, ("report", index))
        content["report"][index] = entry or kinds["mean"].model_validate(_STAND_IN_ENTRY)
        problems += wrong
    try:
        return Study.model_validate(content), problems
    except ValidationError as error:
        wrong = list(explained(error, content, ()))
    wrong_keys = {problem.place[0] for problem in wrong}
    content |= {key: value for key, value in _STAND_INS.items() if key in wrong_keys}
    try:
        return Study.model_validate(content), problems + wrong
    except ValidationError:
        document.refuse(problems + wrong)
        raise


def checked_entry(keys: Mapping[str, Any], kinds: Kinds) -> Entry:
    """Build an entry from keyword arguments, or raise their mistakes."""
    document = read_mapping(keys)[0]
    entry, problems = _entry(document.content, kinds, document, ())
    if problems or not entry:
        raise InputError(*(message for _, message in problems))
    return entry


def _list_at(mapping: Any, key: str) -> list[Any]:
    """The list under a key. It is empty if either has the wrong type, which pydantic reports."""
    given = _mapping(mapping).get(key)
    return given if isinstance(given, list) else []


def _mapping(given: Any) -> dict[str, Any]:
    return given if isinstance(given, dict) else {}


def _unknown_in_study(content: dict[str, Any]) -> Iterator[Problem]:
    """Report and remove the unknown keys of every part but the report's entries."""
    yield from _unknown_keys(content, Study, ())
    yield from _unknown_in_steps(content.get("setup"), Storable, ("setup",))
    for name, stage in _mapping(content.get("stages")).items():
        yield from _unknown_in_steps(stage, Stage, ("stages", name))
    for key, model in _PARTS.items():
        yield from _unknown_keys(content.get(key), model, (key,))
    for label, method in _mapping(content.get("methods")).items():
        yield from _unknown_keys(method, Method, ("methods", label))
    for name, quoted in _mapping(content.get("numbers")).items():
        yield from _unknown_keys(quoted, Quoted, ("numbers", name))


def _entry(
    given: Any, kinds: Kinds, document: Document, place: Place
) -> tuple[Entry | None, list[Problem]]:
    if not isinstance(given, dict):
        return None, [Problem(place, "an entry must be a mapping, such as {kind: mean, of: loss}")]
    if "kind" not in given:
        return None, [Problem(place, f'the key "kind" is missing.{suggest("", kinds)}')]
    name = str(given["kind"])
    if name not in kinds:
        return None, [Problem(place, f'unknown kind "{name}".{suggest(name, kinds)}')]
    kind = kinds[name]
    problems = list(_unknown_keys(given, kind, place))
    problems += _read_expected(given, document, place)
    problems += _unknown_keys(given.get("plot"), Plot, (*place, "plot"))
    for index, claim in enumerate(_list_at(given, "claims")):
        problems += _unknown_keys(claim, Claim, (*place, "claims", index))
    try:
        entry = kind.model_validate(given)
    except ValidationError as error:
        return None, problems + list(explained(error, given, place))
    return (None if problems else entry), problems


def _unknown_keys(mapping: Any, model: type[BaseModel], place: Place) -> Iterator[Problem]:
    """Report each unknown key, and remove it from the mapping.

    Its value may move to the key that it resembles, so that a misspelling gives only one error.
    """
    if not isinstance(mapping, dict):
        return
    valid = {field.alias or name: field for name, field in model.model_fields.items()}
    for key in [key for key in mapping if key not in valid]:
        value, meant = mapping.pop(key), nearest(key, valid)
        if model is Study and not _is_misspelling(key, meant):
            cure = f"Remove it, or choose from {', '.join(valid)}"
            yield Problem((key,), f'unknown key "{key}". {cure}')
            continue
        yield Problem((*place, key), f'unknown key "{key}".{suggest(key, valid)}')
        if meant and (valid[meant].is_required() or not issubclass(model, Entry)):
            mapping.setdefault(meant, value)


def _is_misspelling(key: str, meant: str | None) -> bool:
    """Tell a slip from a word that only looks alike, as "include" does beside "exclude"."""
    return SequenceMatcher(None, key.lower(), meant or "").ratio() >= _LIKENESS_OF_A_SLIP


def _unknown_in_steps(given: Any, model: type[Step], place: Place) -> Iterator[Problem]:
    """Report the unknown keys of one step, or of each in a set of named ones."""
    if is_one_step(given):
        yield from _unknown_keys(given, model, place)
        return
    step_keys = {field.alias or name for name, field in model.model_fields.items()}
    for name, step in list(given.items()):
        names_a_function = isinstance(step, str) or "use" in _mapping(step)
        if name in step_keys and not names_a_function:
            cure = f'Write {{use: ..., {name}: ...}} for each step of "{place[-1]}" that needs it'
            yield Problem((*place, name), f'"{name}" must stand beside a "use". {cure}')
            del given[name]
        else:
            yield from _unknown_keys(step, model, (*place, name))


def _read_expected(holder: Any, document: Document, place: Place) -> list[Problem]:
    """Check the keys of an `expected`, and restore its numbers as typed, with trailing zeros."""
    expected = _mapping(holder).get("expected")
    place = (*place, "expected")
    problems = list(_unknown_keys(expected, Expected, place))
    for index, value in enumerate(_list_at(expected, "values")):
        for key in _mapping(value):
            if key not in ExpectedValue.model_fields and is_number(value[key]):
                value[key] = document.numerals.get((*place, "values", index, key), value[key])
    return problems
