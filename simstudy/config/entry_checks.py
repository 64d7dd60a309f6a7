"""Check that report entries name methods, factors, levels and outputs that exist."""

from collections.abc import Collection, Iterator, Sequence

from simstudy.config.arithmetic import LONGEST, arithmetic_in
from simstudy.config.conclusion_checks import conclusion_problems, method_problems
from simstudy.config.document import Problem, under
from simstudy.config.entries import Entry, ExpectedValue
from simstudy.config.keys import as_list, too_large, unknown
from simstudy.config.levels import choice_problems
from simstudy.config.plot import NO_FIGURE, WITH_NEEDS
from simstudy.config.printed import is_power_of_ten
from simstudy.core.design import ESTIMAND, OUTPUT, Design, describe, fits, level_text
from simstudy.core.errors import listing, nearest, suggest
from simstudy.stats.measures import MEASURES, RATIO, not_a_share


def entry_problems(entries: Sequence[Entry], design: Design) -> Iterator[Problem]:
    """Find the mistakes in a config's `report`."""
    names = set()
    for index, entry in enumerate(entries):
        if entry.name and entry.name in names:
            yield Problem(("report", index, "name"), f'two entries are named "{entry.name}"')
        names.add(entry.name)
        yield from under(("report", index), problems_of(entry, design))


def problems_of(entry: Entry, design: Design) -> Iterator[Problem]:
    """Find the mistakes in one entry. Their places are relative to the entry."""
    yield from entry.problems(design)
    if len(entry.subjects) > 1 and OUTPUT in design.factors:
        message = f'with several outputs, the factor "{OUTPUT}" needs another name'
        yield Problem(("of",), message)
        return
    design = design_of(entry, design)
    problems = [*_measure_problems(entry), *_layout_problems(entry, design), *_plot_problems(entry)]
    yield from problems or conclusion_problems(entry, design)
    if expected := entry.expected:
        if not (expected.values or expected.file):
            yield Problem(("expected",), '"expected" needs "values" or a "file"')
        if expected.partial and not expected.file:
            yield Problem(("expected", "partial"), '"partial" is for a "file"')
        for number, value in enumerate(expected.values):
            yield from under(
                ("expected", "values", number), _expected_problems(value, entry, design)
            )


def design_of(entry: Entry, design: Design) -> Design:
    """Give the design as the entry sees it, as far as that is known before there are rows."""
    design = design.without(*entry.spans) if entry.spans else design
    if len(entry.subjects) == 1:
        return design
    conditions = [row | {OUTPUT: name} for row in design.conditions for name in entry.subjects]
    factors = [*design.factors, OUTPUT]
    return Design(factors, conditions, design.methods, when=design.when, values=design.values)


def _measure_problems(entry: Entry) -> Iterator[Problem]:
    for index, measure in enumerate(entry.measures):
        name = entry.asked[index]
        if isinstance(measure, str) and name not in (*entry.offered, *entry.ratios):
            cure = _cure_for_measure(name, entry)
            yield Problem(("measures", index), f'this entry has no measure "{name}".{cure}')
        elif name in entry.asked[:index]:
            yield Problem(("measures", index), f'the measure "{name}" is listed twice')
    for name in {name for name in entry.subjects if entry.subjects.count(name) > 1}:
        yield Problem(("of",), f'the output "{name}" is listed twice')
    yield from _scale_problems(entry)


def _cure_for_measure(name: str, entry: Entry) -> str:
    if name.endswith(RATIO):
        return ' A ratio needs "relative_to", and a measure that is a size.'
    if name in MEASURES and MEASURES[name].needs:
        return f" It needs: {', '.join(MEASURES[name].needs)}."
    return suggest(name, entry.offered)


def _scale_problems(entry: Entry) -> Iterator[Problem]:
    """Check the keys that say how numbers are shown: `percent`, `scale` and `digits`."""
    outputs = entry.subjects if len(entry.subjects) > 1 else []
    noun = "measure or output" if outputs else "measure"
    digits = entry.digits if isinstance(entry.digits, dict) else {}
    for key, names in [("percent", entry.percent), ("scale", entry.scale), ("digits", digits)]:
        for name in names:
            yield from unknown(noun, name, [*entry.reported, *outputs], key)
    scaled = {*entry.percent, *entry.scale}
    if scaled & set(outputs) and (scaled - set(outputs) or OUTPUT in entry.plot.factors):
        message = (
            "an output that is scaled cannot also have a scaled measure, or share a plot's axis"
        )
        yield Problem(("scale" if entry.scale else "percent",), message)
    for name, scale in entry.scale.items():
        if name in entry.percent:
            yield Problem(("scale", name), f'"{name}" is in both "scale" and "percent". Keep one')
        elif not is_power_of_ten(scale):
            yield Problem(("scale", name), "a scale is a power of ten, such as 100 or 0.001")


def _layout_problems(entry: Entry, design: Design) -> Iterator[Problem]:
    levels = {name: design.levels(name) for name in design.factors}
    factors = list(dict.fromkeys([*levels, ESTIMAND]))
    chosen = {
        name: given
        for name, given in entry.where.items()
        if name in levels or name not in (ESTIMAND, "method")
    }
    yield from choice_problems(chosen, levels, ("where",))
    methods = map(level_text, as_list(entry.where.get("method", [])))
    yield from under(("where", "method"), method_problems(methods, design))
    for name in entry.average_over:
        yield from unknown("factor", name, factors, "average_over")
    left = [*(name for name in factors if name not in entry.average_over), "method"]
    for key, names, valid in [
        ("rows", entry.rows, [*left, "measure"]),
        ("columns", entry.columns, [*left, "measure"]),
        ("plot", entry.plot.factors, left),
        ("plot", entry.plot.panels, [*left, "measure"]),  # each measure has its panels anyway
    ]:
        for name in names or []:
            yield from unknown("factor", name, valid, key)
    both = [*(entry.rows or []), *(entry.columns or [])]
    for name in {name for name in both if both.count(name) > 1}:
        yield Problem(("columns",), f'"{name}" stands twice in "rows" and "columns"')


def _plot_problems(entry: Entry) -> Iterator[Problem]:
    yield from under(("plot",), entry.plot.problems())
    if entry.plot.type not in (None, NO_FIGURE, *entry.plot_types):
        cure = ' For "scatter", name an output as "x".' if entry.plot.type == "scatter" else ""
        if meant := nearest(entry.plot.type, entry.plot_types):
            cure += f' Did you mean "{meant}"?'
        suited = listing([name for name in entry.plot_types if name not in WITH_NEEDS], most=20)
        yield Problem(
            ("plot", "type"),
            f'this entry has no plot of the type "{entry.plot.type}". These types suit '
            f"it: {suited}.{cure}",
        )


def unknown_outputs(
    entries: Sequence[Entry], outputs: Collection[str], constants: Collection[str]
) -> list[Problem]:
    """Find where an entry names neither an output nor a constant, such as a factor."""
    problems = []
    for index, entry in enumerate(entries):
        problems += [
            Problem(("report", index, "plot"), _no_such_output(name, [*outputs], False))
            for name in entry.plot.outputs
            if name not in (*outputs, "seconds")
        ]
        for key, text in entry.outputs.items():
            takes_constants = key in entry.factor_keys
            valid = [*outputs, "seconds", *(constants if takes_constants else [])]
            names: Sequence[str] = entry.subjects if key == entry.subject_key else [text]
            if takes_constants and text not in valid and (arithmetic := arithmetic_in(text)):
                names = arithmetic.names
            problems += [
                Problem(("report", index, key), _no_such_output(name, valid, takes_constants))
                for name in names
                if name not in valid
            ]
    return problems


def _no_such_output(name: str, valid: list[str], takes_constants: bool) -> str:
    if not takes_constants:
        return f'no method returns an output called "{name}".{suggest(name, valid)}'
    cure = suggest(name, valid)
    if set(name) & set("+*/^(%"):
        cure = (
            " Arithmetic has only numbers, names, brackets, + - * / and **, in at most "
            f"{LONGEST} characters."
        )
    return f'there is no factor, set-up value or output called "{name}".{cure}'


def _expected_problems(value: ExpectedValue, entry: Entry, design: Design) -> Iterator[Problem]:
    if not value.measures:
        yield Problem((), f"this value names no measure.{suggest('', entry.reported)}")
    for measure, number in value.measures.items():
        if measure not in entry.reported:
            message = f'this entry has no measure "{measure}".{suggest(measure, entry.reported)}'
            yield Problem((measure,), message)
        elif (
            measure in entry.built_in
            and measure in MEASURES
            and MEASURES[measure].is_share
            and not 0 <= number.value <= 1
        ):
            yield Problem((measure,), not_a_share(f'"{measure}"', number))
    yield from too_large(number.value for number in value.measures.values())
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
    unknown_factors = [
        problem for name in at for problem in unknown("factor", name, design.factors, "at")
    ]
    yield from unknown_factors
    if not unknown_factors and not any(fits(condition, at) for condition in design.conditions):
        yield Problem(("at",), f"the study has no condition with {describe(at)}")
