"""Write the report as GitHub-flavoured Markdown."""

import re

from simstudy.core.errors import printable
from simstudy.report.content import (
    Block,
    CellText,
    Command,
    Facts,
    Picture,
    Report,
    Table,
    is_bold,
    typeset,
)
from simstudy.report.formats.html import MOST_ROWS

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# Besides inline markup: what starts a list or a rule, and what GitHub would turn into a link.
_MARKUP = re.compile(r"[\\`*_\[\]|$#~<>&@]|^[-+=](?!\d)|:(?=//)|(?<=www)\.")


def _escape(text: object) -> str:
    one_line = " ".join(printable(str(text)).split())
    escaped = _MARKUP.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), one_line)
    return re.sub(r"^(\d+)([.)]) ", r"\1\\\2 ", escaped)


def page(report: Report) -> str:
    parts = [f"# {_escape(report.title)}", *(f"> {_escape(text)}" for text in report.notices)]
    for section in report.sections:
        parts += [f"## {_escape(section.title)}", *map(_block, section.blocks)]
        if section.folded:
            opening = f"<details>\n<summary>{section.folded_title}</summary>"
            parts += [opening, *map(_block, section.folded), "</details>"]
    return "\n\n".join(parts) + "\n"


def _block(block: Block) -> str:
    if isinstance(block, Table):
        return _table(block.shortened(MOST_ROWS))
    if isinstance(block, Picture):
        return f"![{block.name}](figures/{block.name}.png)\n\n{_escape(block.caption)}"
    if isinstance(block, Command):
        return "\n".join(f"    {line}" for line in block.text.splitlines())
    if isinstance(block, Facts):
        return "\n".join(
            "\n  - ".join([f"- **{term}**", *map(_escape, lines)])
            for term, lines in block.items.items()
        )
    return _escape(block)


def _cell(cell: CellText) -> str:
    text = _escape(typeset(cell))
    return f"**{text}**" if is_bold(cell) else text


def _table(table: Table) -> str:
    headings = list(map(_escape, table.flat_headings))
    rule = ["---" if index < len(table.keys) else "---:" for index in range(len(headings))]
    rows = [headings, rule, *(map(_cell, row) for row in table.sparse_rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{_escape(table.title)}**\n\n{grid}\n\n{_escape(table.note)}".rstrip()
