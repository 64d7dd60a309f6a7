"""Check a document's keys and types, in the user's words."""

from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from simstudy.config.document import Document, Place
from simstudy.config.entries import KINDS, Expected, ExpectedValue
from simstudy.config.study import Method, Step, Study, is_number
from simstudy.errors import nearest, suggest

_STAND_INS = {"seed": 0, "replicates": 1, "timeout": None, "title": "", "aim": ""}
_WANTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a mapping, such as {name: value}",
    "model_type": "a mapping, such as {name: value}",
    "model_attributes_type": "a mapping, such as {kind: mean, of: loss}",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "literal_error": "{expected}",
}


def validate(document: Document) -> Study:
    """The study, with its mistakes noted in `document` and patched so that checks can go on."""
    content = document.content
    if not isinstance(content, dict):
        document.complain((), "a config is a mapping with seed, replicates, data and methods")
        document.stop_if_wrong()
    _drop_empty_sections(content)
    _check_keys(document, content, Study, ())
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        places = {_place(details): details for details in reversed(error.errors())}
    for place, details in reversed(places.items()):
        document.complain(place, _explain(place, details))
        if place[0] in _STAND_INS:
            content[place[0]] = _STAND_INS[str(place[0])]
        elif place[0] == "report" and len(place) > 1:
            content["report"][place[1]] = {"kind": "mean", "of": "seconds"}
    try:
        return Study.model_validate(content)
    except ValidationError:
        document.stop_if_wrong()
        raise


def _drop_empty_sections(content: dict[str, Any]) -> None:
    """A heading whose lines are all commented out means no section."""
    for key in ("title", "aim", "factors", "conditions", "inputs", "report"):
        if key in content and content[key] is None:
            del content[key]


def _check_keys(document: Document, mapping: Any, model: type[BaseModel], place: Place) -> None:
    """Report unknown keys, and rename each to its likely meaning so that it fails only once."""
    if not isinstance(mapping, dict):
        return
    valid = [field.alias or name for name, field in model.model_fields.items()]
    for key in [key for key in mapping if key not in valid]:
        document.complain((*place, key), f'unknown key "{key}".{suggest(key, valid)}')
        value, meant = mapping.pop(key), nearest(key, valid)
        if meant and meant not in mapping:
            mapping[meant] = value
            document.lines[(*place, meant)] = document.line((*place, key))
    if model is Expected and isinstance(values := mapping.get("values"), list):
        for index, value in enumerate(values):
            _restore_numerals(document, value, (*place, "values", index))
    if model is not Study:
        _check_keys(document, mapping.get("expected"), Expected, (*place, "expected"))
        return
    for key in ("data", "score"):
        _check_keys(document, mapping.get(key), Step, (key,))
    if isinstance(methods := mapping.get("methods"), dict):
        for label, method in methods.items():
            _check_keys(document, method, Method, ("methods", label))
    if isinstance(entries := mapping.get("report"), list):
        for index, entry in enumerate(entries):
            if isinstance(entry, dict) and (kind := KINDS.get(str(entry.get("kind")))):
                _check_keys(document, entry, kind, ("report", index))


def _restore_numerals(document: Document, value: Any, place: Place) -> None:
    """Give an expected value's measures their typed text, whose trailing zeros count."""
    for key in value if isinstance(value, dict) else ():
        if key not in ExpectedValue.model_fields and is_number(value[key]):
            value[key] = document.numerals.get((*place, key), value[key])


def _place(details: ErrorDetails) -> Place:
    """Pydantic's location, less the steps that name a member of a union."""
    place = details["loc"]
    if place[0] == "report" and len(place) > 2:
        place = (*place[:2], *place[3:])
        return place[:3] if place[2:3] in (("truth",), ("df",)) else place
    return place


def _explain(place: Place, details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    key = next(step for step in reversed(place) if isinstance(step, str))
    subject = f'"{key}"' if key == place[-1] else f'each item of "{key}"'
    if kind == "missing":
        return f'the key "{key}" is missing'
    if kind == "union_tag_not_found":
        return f'the key "kind" is missing.{suggest("", KINDS)}'
    if kind == "union_tag_invalid":
        return f'unknown kind "{given["kind"]}".{suggest(given["kind"], KINDS)}'
    if kind == "too_short":
        return f"{subject} is empty"
    if kind not in _WANTED:
        return f"{subject}: {details['msg']}"
    wanted = _WANTED[kind].format(**details.get("ctx", {}))
    if isinstance(given, bool):
        return f"{subject} must be {wanted}, not {str(given).lower()}"
    return f"{subject} must be {wanted}, not {'empty' if given is None else repr(given)[:60]}"
