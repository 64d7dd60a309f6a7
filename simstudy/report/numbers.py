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
from simstudy.report.formats.tex_text import definitions_for, escape
from simstudy.report.table_cells import cells_of, limit_texts

# Defined once, however many studies' files a manuscript loads.
_COMMANDS = r"""% \result{NAME} prints a number of this study.
\ifdefined\simstudydefine\else
  \newcommand*{\simstudydefine}[2]{\ifcsname simstudy:\detokenize{#1}\endcsname
    \PackageError{simstudy}{The result \detokenize{#1} is defined twice}{Rename one.}\else
    \expandafter\gdef\csname simstudy:\detokenize{#1}\endcsname{#2}\fi}%
  \newcommand*{\result}[1]{\textup{\ifcsname simstudy:\detokenize{#1}\endcsname
    \csname simstudy:\detokenize{#1}\endcsname\else
    \PackageError{simstudy}{There is no result \detokenize{#1}.\MessageBreak
    numbers.json lists the names. One that covers several cells\MessageBreak
    has no mcse, lower or upper, so narrow its "at"}{}??\fi}}%
\fi
"""


def texts_of(
    numbers: Mapping[str, Quoted], displays: Sequence[Display], is_partial: bool
) -> dict[str, str]:
    """Give each name its text, and its parts such as `name.mcse` theirs.

    A run that is partial may lack some cells of a range, so it has no numbers to quote.
    """
    if is_partial:
        return {}
    by_name = {display.estimates.entry.name: display for display in displays}
    texts: dict[str, str] = {}
    for name, quoted in numbers.items():
        display = by_name[quoted.entry]
        cells = _cells(quoted, display)
        if not cells:
            raise InputError(f'the number "{name}": "{quoted.entry}" has no value in such a cell')
        parts = _of_a_range(cells)
        if len(cells) == 1:
            parts |= _error_parts(display, *cells[0])
        texts |= {name + part: digits.with_minus(text) for part, text in parts.items()}
    return texts


def files_of(texts: Mapping[str, str]) -> dict[str, str]:
    if not texts:
        return {}
    lines = "".join(
        f"\\simstudydefine{{{name}}}{{{escape(text)}}}%\n" for name, text in texts.items()
    )
    return {
        "numbers.tex": _COMMANDS + definitions_for(lines) + lines,
        "numbers.json": json.dumps(texts, indent=1, ensure_ascii=False) + "\n",
    }


def _cells(quoted: Quoted, display: Display) -> list[tuple[Measured, Value]]:
    entry = display.estimates.entry
    chosen = quoted.cells(entry)
    if chosen.measure not in display.measures:
        return []
    cells = cells_of(display.with_entry(hide=[]), chosen.measure, "text")
    # Unlike a claim, a number does not cover a value that lacks one of the factors that it names.
    return [
        (measured, cell)
        for measured, cell in cells
        if chosen.at.keys() <= measured.levels.keys() and chosen.is_about(measured.place)
    ]


def _of_a_range(cells: list[tuple[Measured, Value]]) -> dict[str, str]:
    """Write the least and the greatest value. The range has a † if any cell has, or is empty."""
    known = [
        (measured, cell) for measured, cell in cells if not math.isnan(measured.estimate.value)
    ] or cells
    known.sort(key=lambda pair: pair[0].estimate.value)
    least, most = known[0][1].value, known[-1][1].value
    mark = MARK if len(known) < len(cells) or any(measured.marked for measured, _ in cells) else ""
    whole = least if least == most else f"{least} to {most}"
    counts = sorted(measured.estimate.replicates for measured, _ in cells)
    replicates = " to ".join(f"{count:,}" for count in dict.fromkeys([counts[0], counts[-1]]))
    return {"": whole + mark, ".min": least + mark, ".max": most + mark, ".replicates": replicates}


def _error_parts(display: Display, measured: Measured, cell: Value) -> dict[str, str]:
    if not cell.mcse:
        return {}
    lower, upper = limit_texts(display, measured, cell)
    return {".mcse": cell.mcse, ".lower": lower, ".upper": upper}
