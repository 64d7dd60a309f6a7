"""Check an entry's `best`, `relative_to` and `claims`, before any row is computed."""

from collections.abc import Iterable, Iterator

from simstudy.config.claim_keys import Claim
from simstudy.config.document import Problem, under
from simstudy.config.entries import Entry
from simstudy.config.keys import unknown
from simstudy.config.levels import choice_problems
from simstudy.core.design import ESTIMAND, Design, is_of_family, level_text
from simstudy.stats.measures import MEASURES, RATIO, not_a_share


def conclusion_problems(entry: Entry, design: Design) -> Iterator[Problem]:
    """Check that the entry's `best`, `relative_to` and `claims` can be computed."""
    bounds = [bound for claim in entry.claims for _, bound in claim.bounds(design.methods)]
    names_a_rival = any(isinstance(bound, str) for bound in bounds)
    if entry.spans and (entry.best or entry.relative_to or names_a_rival):
        yield Problem(
            (), "the solutions of a search can be compared with numbers, but not with each other"
        )
        return
    yield from under(("best",), _best_problems(entry))
    if entry.best_among and not entry.best:
        yield Problem(
            ("best_among",), '"best_among" lists the rivals for "best", so it needs "best"'
        )
    yield from under(("best_among",), method_problems(entry.best_among, design))
    yield from under(("relative_to",), _reference_problems(entry, design))
    for index, claim in enumerate(entry.claims):
        problems = list(_claim_problems(claim, entry, design))
        if not problems and not covers_a_cell(claim, entry, design):
            problems = [Problem((), "this claim covers no cell of the entry")]
        yield from under(("claims", index), problems)


def _best_problems(entry: Entry) -> Iterator[Problem]:
    if entry.better and not entry.best and not entry.compared_with:
        yield Problem((), '"better" gives the direction for "best", so it needs "best"')
    for name in entry.best:
        if name not in entry.reported:
            yield from _unreported(name, entry)
        elif name == "power" and name in entry.built_in:
            yield Problem(
                (),
                'a test that rejects too often always wins on "power". Use '
                '"adjusted_power", which needs "null_at"',
            )
        elif name in entry.built_in and (name == "modelse" or not MEASURES[name].has_mcse):
            yield Problem((), f'no value of "{name}" is the best one')
        elif entry.aim_of(name) is None:
            yield Problem(
                (),
                f'say which values of "{name}" are better, with "better: lower" or '
                '"better: higher"',
            )


def _unreported(measure: str, entry: Entry) -> Iterator[Problem]:
    if measure in entry.offered and measure not in entry.reported:
        yield Problem((), f'the entry does not report "{measure}". Add it to "measures"')
    else:
        yield from unknown("measure", measure, entry.reported)


def _level_problems(choice: dict[str, object], entry: Entry, design: Design) -> Iterator[Problem]:
    """Check the levels that `relative_to` or `at` names. Only the rows can confirm estimands."""
    levels = {name: design.levels(name) for name in design.factors}
    known = {name: given for name, given in choice.items() if name != ESTIMAND or name in levels}
    if "method" in choice:
        levels["method"] = [*design.methods]
    yield from choice_problems(known, levels, ())
    for name in choice.keys() & set(entry.average_over):
        yield Problem(
            (name,), f'the entry averages over "{name}", so its values have no level of it'
        )


def _reference_problems(entry: Entry, design: Design) -> Iterator[Problem]:
    yield from _level_problems(
        {name: [level] for name, level in entry.relative_to.items()}, entry, design
    )
    if entry.relative_to and not entry.ratios:
        yield Problem(
            (),
            "none of the entry's measures is a size, such as a spread, a width or a "
            "mean, so none has a ratio",
        )


def method_problems(names: Iterable[str], design: Design) -> Iterator[Problem]:
    for name in names:
        if not any(is_of_family(label, name) for label in design.methods):
            yield from unknown("method", name, design.methods)


def selection_problems(claim: Claim, entry: Entry, design: Design) -> Iterator[Problem]:
    """Check the keys that choose some of an entry's cells: `measure`, `method` and `at`."""
    yield from under(("measure",), _unreported(claim.measure, entry))
    yield from under(("method",), method_problems(claim.method, design))
    if "method" in claim.at:
        yield Problem(("at", "method"), 'name the method beside "at", and not in it')
    yield from under(("at",), _level_problems(claim.at, entry, design))
    for name in claim.at.keys() & entry.spanned_by(claim.measure):
        yield Problem(
            ("at", name), f'"{claim.measure}" spans all of "{name}": leave it out of "at"'
        )


def _claim_problems(claim: Claim, entry: Entry, design: Design) -> Iterator[Problem]:
    yield from selection_problems(claim, entry, design)
    is_built_in = claim.measure in entry.built_in and claim.measure in MEASURES
    measure = MEASURES[claim.measure if is_built_in else "mean"]  # any other is checked as a mean
    if not measure.has_mcse:
        yield Problem(
            ("measure",), f'"{claim.measure}" has no MCSE, so a claim about it cannot be tested'
        )
    bounds = list(claim.bounds(design.methods))
    numbers = {side: bound for side, bound in bounds if not isinstance(bound, str)}
    if claim.between and (len(claim.between) != 2 or len(bounds) != 2):
        yield Problem(("between",), '"between" takes two numbers, and no "above" or "below"')
    elif not bounds:
        yield Problem((), 'a claim needs "above", "below" or "between"')
    elif len(numbers) == 2 and numbers["above"] >= numbers["below"]:
        yield Problem((), "the lower bound must be less than the upper one")
    for side, bound in bounds:
        if isinstance(bound, str):
            yield from _rival_problems(bound, side, claim, design)
        elif measure.is_share and not 0 <= bound <= 1:
            yield Problem((), not_a_share(f'"{claim.measure}"', level_text(bound)))


def _rival_problems(rival: str, side: str, claim: Claim, design: Design) -> Iterator[Problem]:
    """A claim's rival must be a method. Two levels of a factor are compared by their ratio."""
    for factor in design.factors:
        if rival not in design.methods and rival in map(level_text, design.levels(factor)):
            cure = (
                f"To compare with it, give the entry `relative_to: {{{factor}: {rival}}}`, and "
                f'claim that "{claim.measure.removesuffix(RATIO)}{RATIO}" is {side} 1'
            )
            yield Problem((side,), f'"{rival}" is a level of "{factor}", and no method. {cure}')
            return
    yield from unknown("method", rival, design.methods, side)


def covers_a_cell(claim: Claim, entry: Entry, design: Design) -> bool:
    """Whether the entry shows any cell that the claim is about, and its rivals' beside it."""
    shown = [label for label in design.methods if entry.keeps({"method": label})]
    if claim.measure in MEASURES and MEASURES[claim.measure].family == "pairs":
        shown = [label for label in shown if label != entry.compared_with]
    rivals = [bound for _, bound in claim.bounds(design.methods) if isinstance(bound, str)]
    return set(rivals) <= set(shown) and any(
        entry.keeps(levels)
        and claim.is_about(levels | {"method": label})
        and all(design.applies(number, method) for method in (label, *rivals))
        for number, levels in enumerate(design.conditions)
        for label in shown
    )
