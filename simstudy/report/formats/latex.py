"""Tables for `\\input`, in booktabs style, cut into parts that fit a portrait page."""

import re
import textwrap
import unicodedata
from dataclasses import replace
from functools import lru_cache

from simstudy.errors import printable
from simstudy.report.content import CellText, Table

_PAGE_WIDTH = 86  # characters in \footnotesize
_PAGE_LINES = 38
_WIDEST_TEXT = 26
_COMMANDS = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # a row's \\ would take them as options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    **{"−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "≠": r"$\ne$", "≈": r"$\approx$"},
    **{"∞": r"$\infty$", "√": r"$\surd$", "′": "$'$"},
}
_NEEDING_T1 = "ĄąĘęĮįŲųǪǫĐđÐðÞþŊŋ«»‹›„‚"
_ACCENTS = {  # in text, and in mathematics
    "\u0302": (r"\^", r"\hat"),
    "\u0303": (r"\~", r"\tilde"),
    "\u0304": (r"\=", r"\bar"),
    "\u0305": (r"\=", r"\bar"),
}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_LATIN_LOOKING = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))


@lru_cache(maxsize=1000)
def _letter(letter: str) -> str:
    if letter in _COMMANDS or letter in _LATIN_LOOKING:
        return (_COMMANDS | _LATIN_LOOKING)[letter]
    if letter in _NEEDING_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {letter}}}"
    if "Ά" <= letter <= "ϵ" or letter == "ℓ":  # variant shapes, and letters with accents
        letter = unicodedata.normalize("NFKD", letter)[0]
        if letter in _LATIN_LOOKING:
            return _LATIN_LOOKING[letter]
    if "Α" <= letter <= "ω" and (greek := _GREEK.fullmatch(unicodedata.name(letter, ""))):
        name = greek[2].replace("LAMDA", "LAMBDA")
        return f"$\\{name.lower() if greek[1] == 'SMALL' else name.title()}$"
    if "₀" <= letter <= "₉":
        return rf"\textsubscript{{{unicodedata.digit(letter)}}}"
    return printable(letter, keep="")


def escape(text: str) -> str:
    parts: list[str] = []
    for letter in unicodedata.normalize("NFC", text):
        if not unicodedata.combining(letter):
            parts.append(_letter(letter))
        elif parts and (accent := _ACCENTS.get(letter)):  # as in β̂
            in_maths = parts[-1].startswith("$")
            parts[-1] = (
                f"${accent[1]}{{{parts[-1][1:-1]}}}$" if in_maths else f"{accent[0]}{{{parts[-1]}}}"
            )
    escaped = "".join(parts).replace("--", "-{}-")
    return re.sub(r"^-(?=\d)", "$-$", escaped)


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
    floats = [
        _float(page, f" ({number} of {len(pages)})" if len(pages) > 1 else "")
        for number, page in enumerate(pages, start=1)
    ]
    # LaTeX can keep only so many floats waiting.
    between = "\\clearpage\n" if sum(len(page.rows) for page in pages) > _PAGE_LINES else ""
    return "% Needs \\usepackage{booktabs}\n" + between.join(floats)


def _pages(part: Table) -> list[Table]:
    tallest = max(len(_lines(cell, _WIDEST_TEXT)) for row in part.rows for cell in row)
    size = max(1, _PAGE_LINES // max(tallest, 1))
    return [replace(part, rows=part.rows[at : at + size]) for at in range(0, len(part.rows), size)]


def _float(page: Table, part: str) -> str:
    widths, n_keys = page.widths(_WIDEST_TEXT), len(page.keys)
    aligns = "l" * n_keys + "r" * (len(widths) - n_keys)
    names = page.keys + [name or heading for heading, own in page.groups for name in own]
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
        for row in page.rows
    ]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escape(page.title + part)}}}\smallskip",
        rf"\begin{{tabular}}{{{aligns}}}",
        *(r"\toprule", *header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{{escape(page.note)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
