"""Gather the estimates that a figure can show into its subject, with a block for each measure."""

import math
from collections.abc import Sequence
from typing import Any

from simstudy.analysis.estimator import Measured
from simstudy.core.design import OUTPUT, level_text
from simstudy.report.display import Display, with_unit
from simstudy.report.figures.scales import Line, number_text
from simstudy.report.figures.subject import (
    METHOD,
    MOST_BLOCKS,
    MOST_METHODS,
    Block,
    Subject,
    key_of,
)
from simstudy.report.figures.thinning import first_note
from simstudy.report.table_cells import by_output

_INFINITE = 1e300  # an axis that reaches further overflows
_WIDE_RANGE = 30  # the ratio of the greatest value to the least, past which a scale is logarithmic


def main_subject(display: Display, is_a_search: bool) -> Subject | None:
    """Gather the entry's main measures, or return None if they have nothing to draw.

    A search is drawn even if it has no solution.
    """
    main = [name for name in display.main if display.measures[name].properties.has_mcse]
    is_solved = any(math.isfinite(measured.estimate.value) for measured in display.estimates)
    return subject_of(display, main or display.main, with_undefined=is_a_search and not is_solved)


def subject_of(
    display: Display, measures: Sequence[str], with_undefined: bool = False
) -> Subject | None:
    """Gather those of the measures that have anything to draw, or return None if none has.

    `with_undefined` keeps estimates that are not finite, such as a search's with no solution.
    """
    found = _drawable(display, measures, with_undefined)
    if not found:
        return None
    present = {measured.method for values in found.values() for measured in values}
    methods = [label for label in display.estimates.methods if label in present][:MOST_METHODS]

    # The blocks must have the same factors, and a slope has one fewer than a mean.
    (_, first_output), first_values = next(iter(found.items()))
    factors = list(first_values[0].levels)
    is_alone = len({measure for measure, _ in found}) == 1
    blocks: list[Block] = []
    for (measure, output), values in found.items():
        shown = [measured for measured in values if measured.method in methods]
        if shown and list(values[0].levels) == factors and len(blocks) < MOST_BLOCKS:
            blocks.append(_block(display, measure, output, shown, is_alone))
    if first_output:  # the outputs make blocks, so they are no factor within one
        factors = [name for name in factors if name != OUTPUT]

    by_number = {
        measured.condition: measured.levels for block in blocks for measured in block.values
    }
    conditions = {key_of(by_number[at], factors): by_number[at] for at in sorted(by_number)}
    levels: dict[str, list[Any]] = {METHOD: methods}
    for name in factors:
        used = {level_text(condition[name]) for condition in conditions.values()}
        designed = display.estimates.design.levels(name)
        levels[name] = [level for level in designed if level_text(level) in used]

    left_out = first_note(len(methods), len(present), "methods")
    left_out += first_note(len(blocks), len(found), f"{display.dimension.lower()}s")
    values = display.values(*measures)
    infinite = [measured for measured in values if abs(measured.estimate.value) >= _INFINITE]
    return Subject(display, blocks, methods, list(conditions.values()), levels, left_out, infinite)


def _drawable(
    display: Display, measures: Sequence[str], with_undefined: bool
) -> dict[tuple[str, str], list[Measured]]:
    """Group the values to draw by measure and output. Outputs along an axis stay in one group."""
    plot = display.estimates.entry.plot
    is_output_an_axis = OUTPUT in (plot.x, plot.y, plot.color)
    found = {}
    for measure in measures:
        groups = {"": display.values(measure)} if is_output_an_axis else by_output(display, measure)
        for output, values in groups.items():
            if not with_undefined:
                values = [
                    measured for measured in values if abs(measured.estimate.value) < _INFINITE
                ]
            if values:
                found[measure, output] = values
    return found


def _block(
    display: Display, measure: str, output: str, values: list[Measured], is_alone: bool
) -> Block:
    """Label and scale one measure of one output. `is_alone` says that no other measure is drawn."""
    shown, entry = display.measures[measure], display.estimates.entry
    scale = display.scale_of(values[0])
    label = shown.axis if is_alone else shown.title
    if output:
        label = with_unit(display.labels(output), entry, output)
        if not is_alone:
            label += f": {shown.title}"
    lines = []
    if shown.nominal is not None:
        unit = "%" if measure in entry.percent else ""
        number = f" ({number_text(scale * shown.nominal)}{unit})" if shown.nominal else ""
        lines.append(Line(scale * shown.nominal, shown.nominal_label + number))
    numbers = [measured.estimate.value for measured in values] + [line.at / scale for line in lines]
    is_share = any(measured.is_share for measured in values)
    is_wide = _WIDE_RANGE * min(numbers) < max(numbers) and not is_share
    is_log = min(numbers) > 0 and (is_wide if entry.plot.log is None else entry.plot.log)
    return Block(label, output or entry.output, values, scale, lines, is_log)
