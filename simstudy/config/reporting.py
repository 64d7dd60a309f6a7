"""Check that report entries name methods, factors, levels and outputs that exist."""

from collections.abc import Collection, Iterator, Sequence

from simstudy.config.document import Problem, under
from simstudy.config.entries import Entry, ExpectedValue, is_of_family, unknown
from simstudy.config.levels import choice_problems
from simstudy.design import ESTIMAND, Design, describe, fits, level_text
from simstudy.errors import suggest
from simstudy.stats.measures import MEASURES, not_a_share


def entry_problems(entries: Sequence[Entry], design: Design) -> Iterator[Problem]:
    names = set()
    for index, entry in enumerate(entries):
        place = ("report", index)
        if entry.name and entry.name in names:
            yield Problem((*place, "name"), f'two entries are named "{entry.name}"')
        names.add(entry.name)
        yield from under(place, [*entry.problems(design), *_shape_problems(entry, design)])
        for number, value in enumerate(entry.expected.values if entry.expected else []):
            problems = _expected_problems(value, entry, design)
            yield from under((*place, "expected", "values", number), problems)


def solution_problems(value: ExpectedValue, design: Design) -> Iterator[Problem]:
    return _expected_problems(value, Entry(kind="solve", measures=["solution", "smallest"]), design)


def _shape_problems(entry: Entry, design: Design) -> Iterator[Problem]:
    """Of the keys that every kind of entry has."""
    if entry.expected and not (entry.expected.values or entry.expected.file):
        yield Problem(("expected",), '"expected" needs "values" or a "file"')
    for index, measure in enumerate(entry.measures):
        if isinstance(measure, str) and measure not in entry.offered:
            needs = MEASURES[measure].needs if measure in MEASURES else ()
            cure = f" It needs: {', '.join(needs)}." if needs else suggest(measure, entry.offered)
            yield Problem(("measures", index), f'this entry has no measure "{measure}".{cure}')
        elif entry.reported.index(name := entry.reported[index]) < index:
            yield Problem(("measures", index), f'the measure "{name}" is listed twice')
    for name in entry.percent:
        yield from unknown("measure", name, entry.reported, "percent")
    levels = {name: design.levels(name) for name in design.factors}
    factors = list(dict.fromkeys([*levels, ESTIMAND]))
    chosen = {
        name: given
        for name, given in entry.where.items()
        if name in levels or name not in (ESTIMAND, "method")
    }
    yield from choice_problems(chosen, levels, ("where",))
    given = entry.where.get("method", [])
    for name in map(level_text, given if isinstance(given, list) else [given]):
        if not any(is_of_family(label, name) for label in design.methods):
            yield from unknown("method", name, design.methods, "where", "method")
    for name in entry.average_over:
        yield from unknown("factor", name, factors, "average_over")
    left = [*(name for name in factors if name not in entry.average_over), "method"]
    for key, names, valid in [
        ("rows", entry.rows, [*left, "measure"]),
        ("columns", entry.columns, [*left, "measure"]),
        ("plot", filter(None, [entry.plot.x]), left),
        ("plot", entry.plot.panels, [*left, "measure"]),  # each measure has its panels anyway
    ]:
        for name in names or []:
            yield from unknown("factor", name, valid, key)
    both = [*(entry.rows or []), *(entry.columns or [])]
    for name in {name for name in both if both.count(name) > 1}:
        yield Problem(("columns",), f'"{name}" stands twice in "rows" and "columns"')


def unknown_outputs(
    entries: Sequence[Entry], outputs: Collection[str], constants: Collection[str]
) -> list[Problem]:
    """Each place where an entry names neither an output nor a constant, such as a factor."""
    problems = []
    for index, entry in enumerate(entries):
        for key, name in entry.outputs.items():
            others = constants if key in entry.factor_keys else []
            valid = [*outputs, "seconds", *others]
            if name not in valid:
                what = "there is no factor, set-up value or" if others else "no method returns an"
                message = f'{what} output called "{name}".{suggest(name, valid)}'
                problems.append(Problem(("report", index, key), message))
    return problems


def _expected_problems(value: ExpectedValue, entry: Entry, design: Design) -> Iterator[Problem]:
    if not value.measures:
        yield Problem((), f"this value names no measure.{suggest('', entry.reported)}")
    for measure, number in value.measures.items():
        if measure not in entry.reported:
            message = f'this entry has no measure "{measure}".{suggest(measure, entry.reported)}'
            yield Problem((measure,), message)
        elif (
            measure in entry.built_in and MEASURES[measure].is_share and not 0 <= number.value <= 1
        ):
            yield Problem((measure,), not_a_share(f'"{measure}"', number))
    if value.method is not None:
        yield from unknown("method", value.method, design.methods, "method")
    yield from entry.expected_problems(value)
    for name in set(value.at) & set(entry.average_over):
        yield Problem(("at",), f'the entry averages over "{name}": leave it out of "at"')
    at = {
        name: level
        for name, level in value.at.items()
        if name != ESTIMAND or name in design.factors
    }
    strangers = [one for name in at for one in unknown("factor", name, design.factors, "at")]
    yield from strangers
    if not strangers and not any(fits(condition, at) for condition in design.conditions):
        yield Problem(("at",), f"the study has no condition with {describe(at)}")
