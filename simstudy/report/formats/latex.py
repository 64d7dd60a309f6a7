"""Write LaTeX tables for `\\input`, in booktabs style, each in one float if a page has room."""

import textwrap
from dataclasses import replace
from typing import NamedTuple

from simstudy.report.content import CellText, Table, is_bold, typeset, width_needed
from simstudy.report.formats.tex_text import definitions_for, escape

_WIDEST_TEXT = 26  # characters in a cell, past which its text wraps
_GAP = 1.5  # characters between columns
# A paper that has not loaded graphicx still compiles, with the table upright.
_TURNED = r"\simstudyturned"
_TURNED_DEFINITION = (
    rf"\providecommand{{{_TURNED}}}[1]{{\ifdefined\rotatebox\rotatebox{{90}}"
    r"{\parbox{.95\textheight}{\centering#1}}\else{\let\footnotesize\tiny\let\scriptsize\tiny#1}\fi}"
)


class _Setting(NamedTuple):
    """A setting is a type size and orientation, with the room it gives in the article class."""

    size: str
    width: int  # characters
    lines: int
    is_turned: bool = False


_SETTINGS = [
    _Setting(r"\footnotesize", 86, 42),
    _Setting(r"\scriptsize", 90, 48),
    _Setting(r"\footnotesize", 128, 24, is_turned=True),
    _Setting(r"\scriptsize", 138, 28, is_turned=True),
]


def table(content: Table) -> str:
    """Write a table as LaTeX, in the first setting that needs fewest floats.

    So a table is set smaller or turned on its side before it is cut. A bare one is left whole.
    """
    if content.is_bare:
        body = "\n".join(_tabular(content))
        return f"% Needs \\usepackage{{booktabs}}\n{definitions_for(body)}{body}%\n"
    cuts = {setting: _pages(content, setting) for setting in _SETTINGS}
    setting = min(cuts, key=lambda candidate: len(cuts[candidate]))
    pages = cuts[setting]
    floats = [_float(page, setting, number, len(pages)) for number, page in enumerate(pages, 1)]
    # LaTeX can keep only so many floats waiting, so a long table's are placed one at a time.
    between = "\\clearpage\n" if sum(len(page.rows) for page in pages) > setting.lines else ""
    body = between.join(floats)
    packages, definitions = "booktabs", definitions_for(body)
    if setting.is_turned:
        packages += ",graphicx"
        definitions += f"{_TURNED_DEFINITION}%\n"
    return f"% Needs \\usepackage{{{packages}}}\n{definitions}{body}"


def _pages(content: Table, setting: _Setting) -> list[Table]:
    pages = []
    for part in content.split(setting.width, _WIDEST_TEXT, _GAP):
        tallest = max(len(_lines(cell, _WIDEST_TEXT)) for row in part.rows for cell in row)
        size, rows = max(1, setting.lines // max(tallest, 1)), part.rows
        pages += [replace(part, rows=rows[at : at + size]) for at in range(0, len(rows), size)]
    return pages


def _float(page: Table, setting: _Setting, number: int, parts: int) -> str:
    title = f"{page.title} ({number} of {parts})" if parts > 1 else page.title
    label = f"tab:{page.name}:{number}" if number > 1 else f"tab:{page.name}"
    lines = [
        rf"\caption{{{escape(title)}}}\label{{{label}}}\smallskip",
        rf"{setting.size}\setlength{{\tabcolsep}}{{3pt}}",
        *_tabular(page),
        rf"\par\smallskip\parbox{{\linewidth}}{{{escape(page.note)}}}",
    ]
    if setting.is_turned:
        lines = [f"{_TURNED}{{%", *lines, "}"]
    opening = rf"\begin{{table}}[{'p' if setting.is_turned else 'htbp'}]"
    return "\n".join([opening, r"\centering", *lines, r"\end{table}"]) + "\n"


def _tabular(page: Table) -> list[str]:
    aligns = "l" * len(page.keys) + "r" * len(page.columns)
    body = [
        _row([_cell(cell, _WIDEST_TEXT, align) for cell, align in zip(row, aligns, strict=True)])
        for row in page.sparse_rows
    ]
    return [
        rf"\begin{{tabular}}{{{aligns}}}",
        *(r"\toprule", *_header(page, aligns), r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]


def _header(page: Table, aligns: str) -> list[str]:
    widths, lines = page.widths(_WIDEST_TEXT), []
    for spans in page.upper_headings:
        cells = [""] * len(page.keys)
        for text, start, end in spans:
            width = round(sum(widths[start:end]) + _GAP * (end - start - 1))
            cells.append(rf"\multicolumn{{{end - start}}}{{c}}{{{_cell(text, width, 'c', 'b')}}}")
        lines.append(_row(cells))
        lines.append("".join(rf"\cmidrule(lr){{{start + 1}-{end}}}" for _, start, end in spans))
    lowest = zip(page.lowest_headings, widths, aligns, strict=True)
    return [*lines, _row([_cell(text, width, align, "b") for text, width, align in lowest])]


def _lines(cell: CellText, width: int) -> list[str]:
    text = typeset(cell)
    return textwrap.wrap(text, width_needed(text, width)) if len(text) > width else [text]


def _cell(text: CellText, width: int, align: str, anchor: str = "t") -> str:
    lines = [escape(line) for line in _lines(text, width)]
    lines = [rf"{{\bfseries\boldmath {line}}}" if is_bold(text) else line for line in lines]
    if len(lines) < 2:
        return "".join(lines)
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{stack}\end{{tabular}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
