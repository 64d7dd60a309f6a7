"""Tables for `\\input`, in booktabs style, cut into parts that fit a portrait page."""

import textwrap
from dataclasses import replace

from simstudy.report.content import CellText, Table
from simstudy.report.formats.tex_text import FALLBACK, FALLBACK_DEFINITION, escape

_PAGE_WIDTH = 86  # characters in \footnotesize
_PAGE_LINES = 38
_WIDEST_TEXT = 26


def _lines(text: CellText, width: int) -> list[str]:
    return textwrap.wrap(str(text), width) if len(str(text)) > width else [str(text)]


def _cell(text: CellText, width: int, align: str, anchor: str = "t") -> str:
    lines = [escape(line) for line in _lines(text, width)]
    if len(lines) < 2:
        return "".join(lines)
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{stack}\end{{tabular}}"


def table(content: Table) -> str:
    pages = [
        page for part in content.split(_PAGE_WIDTH, _WIDEST_TEXT, gap=1.5) for page in _pages(part)
    ]
    floats = [_float(page, number, len(pages)) for number, page in enumerate(pages, start=1)]
    # LaTeX can keep only so many floats waiting.
    between = "\\clearpage\n" if sum(len(page.rows) for page in pages) > _PAGE_LINES else ""
    body = between.join(floats)
    definitions = f"{FALLBACK_DEFINITION}%\n" if FALLBACK in body else ""
    return "% Needs \\usepackage{booktabs}\n" + definitions + body


def _pages(part: Table) -> list[Table]:
    tallest = max(len(_lines(cell, _WIDEST_TEXT)) for row in part.rows for cell in row)
    size = max(1, _PAGE_LINES // max(tallest, 1))
    return [replace(part, rows=part.rows[at : at + size]) for at in range(0, len(part.rows), size)]


def _float(page: Table, number: int, parts: int) -> str:
    title = f"{page.title} ({number} of {parts})" if parts > 1 else page.title
    label = f"tab:{page.name}:{number}" if number > 1 else f"tab:{page.name}"
    widths, n_keys = page.widths(_WIDEST_TEXT), len(page.keys)
    aligns = "l" * n_keys + "r" * (len(widths) - n_keys)
    names = page.lowest_headings
    header = [_row([_cell(*one, "b") for one in zip(names, widths, aligns, strict=True)])]
    if page.has_subheadings:
        spans, rules, start = [""] * n_keys, "", n_keys
        for heading, columns in page.groups:
            end = start + len(columns)
            text = _cell(heading, sum(widths[start:end]), "c", "b")
            spans.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{text}}}")
            rules, start = rules + rf"\cmidrule(lr){{{start + 1}-{end}}}", end
        header = [_row(spans), rules, *header]
    body = [
        _row([_cell(cell, _WIDEST_TEXT, align) for cell, align in zip(row, aligns, strict=True)])
        for row in page.sparse_rows
    ]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escape(title)}}}\label{{{label}}}\smallskip",
        rf"\begin{{tabular}}{{{aligns}}}",
        *(r"\toprule", *header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{{escape(page.note)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
