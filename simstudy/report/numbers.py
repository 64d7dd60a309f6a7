"""Write the estimates that a manuscript quotes, with the digits that their tables give them."""

import json
import math
from collections.abc import Mapping, Sequence

from simstudy.analysis.estimator import Measured
from simstudy.config.quoted import Quoted
from simstudy.core import digits
from simstudy.core.errors import InputError
from simstudy.report.content import MARK, Value
from simstudy.report.display import Display
from simstudy.report.formats.tex_text import FALLBACK, FALLBACK_DEFINITION, escape
from simstudy.report.table_cells import cells_of

# Defined once, however many studies' files a manuscript loads.
_COMMANDS = r"""% \result{NAME} prints a number of this study.
\ifdefined\simstudydefine\else
  \newcommand*{\simstudydefine}[2]{\ifcsname simstudy:\detokenize{#1}\endcsname
    \PackageError{simstudy}{The result \detokenize{#1} is defined twice}{Rename one.}\else
    \expandafter\gdef\csname simstudy:\detokenize{#1}\endcsname{#2}\fi}%
  \newcommand*{\result}[1]{\textup{\ifcsname simstudy:\detokenize{#1}\endcsname
    \csname simstudy:\detokenize{#1}\endcsname\else
    \PackageError{simstudy}{There is no result \detokenize{#1}}{See numbers.json.}??\fi}}%
\fi
"""


def texts_of(
    numbers: Mapping[str, Quoted], displays: Sequence[Display], is_partial: bool
) -> dict[str, str]:
    """Give each name its text, and its parts such as `name.mcse` theirs.

    A run that is partial may lack some cells of a range, so it has no numbers to quote.
    """
    by_name, texts = {one.estimates.entry.name: one for one in displays}, dict[str, str]()
    for name, quoted in () if is_partial else numbers.items():
        display = by_name[quoted.entry]
        if not (cells := _cells(quoted, display)):
            raise InputError(f'the number "{name}": "{quoted.entry}" has no value in such a cell')
        parts = _of_a_range(cells) | (_of_one(display, *cells[0]) if len(cells) == 1 else {})
        texts |= {name + part: digits.with_minus(text) for part, text in parts.items()}
    return texts


def files_of(texts: Mapping[str, str]) -> dict[str, str]:
    if not texts:
        return {}
    lines = "".join(
        f"\\simstudydefine{{{name}}}{{{escape(text)}}}%\n" for name, text in texts.items()
    )
    fallback = f"{FALLBACK_DEFINITION}%\n" if FALLBACK in lines else ""
    return {
        "numbers.tex": _COMMANDS + fallback + lines,
        "numbers.json": json.dumps(texts, indent=1, ensure_ascii=False) + "\n",
    }


def _cells(quoted: Quoted, display: Display) -> list[tuple[Measured, Value]]:
    entry = display.estimates.entry
    chosen = quoted.cells(entry)
    if chosen.measure not in display.measures:
        return []
    cells = cells_of(display.with_entry(hide=[]), chosen.measure, "text")
    # An estimand that the entry lacks chooses nothing, although a claim would pass over it.
    return [
        (one, cell)
        for one, cell in cells
        if chosen.at.keys() <= one.levels.keys() and chosen.is_about(one.place)
    ]


def _of_a_range(cells: list[tuple[Measured, Value]]) -> dict[str, str]:
    """Write the least and the greatest value. The range has a † if any cell has, or is empty."""
    known = [(one, cell) for one, cell in cells if not math.isnan(one.estimate.value)] or cells
    known.sort(key=lambda pair: pair[0].estimate.value)
    least, most = known[0][1].value, known[-1][1].value
    mark = MARK if len(known) < len(cells) or any(one.marked for one, _ in cells) else ""
    whole = least if least == most else f"{least} to {most}"
    counts = sorted(one.estimate.replicates for one, _ in cells)
    replicates = " to ".join(f"{count:,}" for count in dict.fromkeys([counts[0], counts[-1]]))
    return {"": whole + mark, ".min": least + mark, ".max": most + mark, ".replicates": replicates}


def _of_one(display: Display, one: Measured, cell: Value) -> dict[str, str]:
    if not cell.mcse:
        return {}
    scale, limits = display.scale_of(one), (one.estimate.lower, one.estimate.upper)
    lower, upper = (digits.like(scale * limit, cell.value) for limit in limits)
    return {".mcse": cell.mcse, ".lower": lower, ".upper": upper}
