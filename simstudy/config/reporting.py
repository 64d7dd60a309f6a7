"""Check that report entries name methods, factors, levels and outputs that exist."""

from collections.abc import Collection, Iterator

from simstudy.config.document import Problem, under
from simstudy.config.entries import Entry, ExpectedValue, unknown
from simstudy.config.study import Study
from simstudy.design import ESTIMAND, Design, describe, fits
from simstudy.errors import suggest
from simstudy.stats.measures import MEASURES, not_a_share


def entry_problems(study: Study) -> Iterator[Problem]:
    names = set()
    for index, entry in enumerate(study.report):
        place = ("report", index)
        if entry.name and entry.name in names:
            yield Problem((*place, "name"), f'two entries are named "{entry.name}"')
        names.add(entry.name)
        yield from under(place, entry.problems(study.design))
        for number, value in enumerate(entry.expected.values if entry.expected else []):
            problems = _expected_problems(value, entry, study.design)
            yield from under((*place, "expected", "values", number), problems)


def unknown_outputs(
    study: Study, outputs: Collection[str], constants: Collection[str]
) -> list[Problem]:
    """Each place where an entry names something that is not an output or a set-up value."""
    problems = []
    for index, entry in enumerate(study.report):
        for key, name in entry.outputs.items():
            others = [*study.factor_names, *constants] if key in entry.factor_keys else []
            valid = [*outputs, "seconds", *others]
            if name not in valid:
                what = "there is no factor, set-up value or" if others else "no method returns an"
                message = f'{what} output called "{name}".{suggest(name, valid)}'
                problems.append(Problem(("report", index, key), message))
    return problems


def _expected_problems(value: ExpectedValue, entry: Entry, design: Design) -> Iterator[Problem]:
    if not value.measures:
        yield Problem((), f"this value names no measure.{suggest('', entry.offered)}")
    for measure, number in value.measures.items():
        if measure not in entry.offered:
            message = f'this entry has no measure "{measure}".{suggest(measure, entry.offered)}'
            yield Problem((measure,), message)
        elif MEASURES[measure].is_share and not 0 <= number.value <= 1:
            yield Problem((measure,), not_a_share(f'"{measure}"', number))
    if value.method is not None:
        yield from unknown("method", value.method, design.methods, "method")
    yield from entry.expected_problems(value)
    at = {
        name: level
        for name, level in value.at.items()
        if name != ESTIMAND or name in design.factors
    }
    strangers = [one for name in at for one in unknown("factor", name, design.factors, "at")]
    yield from strangers
    if not strangers and not any(fits(condition, at) for condition in design.conditions):
        yield Problem(("at",), f"the study has no condition with {describe(at)}")
