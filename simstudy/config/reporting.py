"""Check that report entries name methods, factors, levels and outputs that exist."""

import math
from collections.abc import Collection

from simstudy.config.document import Document, Place
from simstudy.config.entries import Entry, ExpectedValue, Paired, Performance, Rate
from simstudy.config.printed import Printed
from simstudy.config.study import Study, describe, is_number, level_text
from simstudy.errors import suggest

_SHARES = ("cover", "becover", "power", "win_rate", "p_value")


def check_entries(study: Study, document: Document) -> None:
    names = set()
    for index, entry in enumerate(study.report):
        place = ("report", index)
        if entry.name and entry.name in names:
            document.complain((*place, "name"), f'two entries are named "{entry.name}"')
        names.add(entry.name)
        if isinstance(entry, Paired | Performance) and entry.baseline is not None:
            _check_method(entry.baseline, study, (*place, "baseline"), document)
        if isinstance(entry, Paired) and len(study.methods) == 1:
            document.complain(place, "a paired entry needs a second method to compare")
        if isinstance(entry, Performance) and (entry.lower is None) != (entry.upper is None):
            document.complain(place, 'give both "lower" and "upper", or neither')
        if isinstance(entry, Performance):
            for key, name in entry.outputs.items():
                if name in study.factor_names and not all(map(is_number, study.levels(name))):
                    document.complain((*place, key), f'the factor "{name}" is not numeric')
        if isinstance(entry, Rate):
            _check_rate(entry.over, study, (*place, "over"), document)
        for number, value in enumerate(entry.expected.values if entry.expected else []):
            _check_expected(value, entry, study, (*place, "expected", "values", number), document)


def unknown_outputs(study: Study, outputs: Collection[str]) -> list[tuple[Place, str]]:
    """Each place where an entry names something that is not among `outputs`, and a message."""
    problems: list[tuple[Place, str]] = []
    for index, entry in enumerate(study.report):
        for key, name in entry.outputs.items():
            valid = [*outputs, "seconds", *(study.factor_names if key in ("truth", "df") else [])]
            if name not in valid:
                message = f'no method returns an output called "{name}".{suggest(name, valid)}'
                problems.append((("report", index, key), message))
    return problems


def not_a_share(subject: str, number: Printed) -> str:
    return (
        f"{subject} is a share from 0 to 1, so it cannot be {number}. "
        "Write percentages as fractions: 0.950 for 95.0%"
    )


def _check_method(label: str, study: Study, place: Place, document: Document) -> None:
    if label not in study.methods:
        document.complain(place, f'there is no method "{label}".{suggest(label, study.methods)}')


def _check_factor(name: str, study: Study, place: Place, document: Document) -> bool:
    if name not in study.factor_names:
        message = f'there is no factor "{name}".{suggest(name, study.factor_names)}'
        document.complain(place, message)
    return name in study.factor_names


def _check_rate(over: str, study: Study, place: Place, document: Document) -> None:
    if not _check_factor(over, study, place, document):
        return
    levels, need = study.levels(over), f'a rate over "{over}" needs'
    others = {describe(condition | {over: ""}) for condition in study.conditions}
    if text := [level for level in levels if not is_number(level)]:
        document.complain(place, f'{need} numeric levels, but one is "{level_text(text[0])}"')
    elif bad := [level for level in levels if not 0 < float(level) < math.inf]:
        document.complain(place, f"{need} positive, finite levels, but one is {bad[0]}")
    elif len(levels) < 2:
        document.complain(place, f"{need} at least two levels, but it has a single level")
    elif len(others) == study.n_conditions:
        document.complain(place, f"{need} two levels at which the other factors stay the same")


def _check_expected(
    value: ExpectedValue, entry: Entry, study: Study, place: Place, document: Document
) -> None:
    if not value.measures:
        document.complain(place, f"this value names no measure.{suggest('', entry.measures)}")
    for measure, number in value.measures.items():
        if measure not in entry.measures:
            message = f'this entry has no measure "{measure}".{suggest(measure, entry.measures)}'
            document.complain((*place, measure), message)
        elif measure in _SHARES and not 0 <= number.value <= 1:
            document.complain((*place, measure), not_a_share(f'"{measure}"', number))
    if value.method is not None:
        _check_method(value.method, study, (*place, "method"), document)
        if isinstance(entry, Paired) and value.method == entry.baseline:
            document.complain(place, f'"{value.method}" is the baseline, so it has no such value')
    if isinstance(entry, Rate) and "slope" in value.measures and entry.over in value.at:
        document.complain(place, f'a slope spans all of "{entry.over}": leave it out of "at"')
    known = [_check_factor(name, study, (*place, "at"), document) for name in value.at]
    if all(known) and not any(
        all(level_text(condition[name]) == level_text(level) for name, level in value.at.items())
        for condition in study.conditions
    ):
        document.complain((*place, "at"), f"the study has no condition with {describe(value.at)}")
