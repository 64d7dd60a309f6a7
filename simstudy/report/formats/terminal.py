"""The main tables, for the terminal."""

from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from simstudy.errors import printable
from simstudy.report.content import Report, Table

_MOST_ROWS = 72
_WIDEST_TEXT = 40
_PIPED_WIDTH = 160


def _text(text: object, style: str = "") -> Text:
    """Free of markup, and of the control codes that a terminal would obey."""
    return Text(printable(str(text), keep=""), style)


def new_console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def show(report: Report) -> None:
    console = new_console()
    console.print(_text(report.title, "bold underline"))
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Table) and block.main:
                prefix = "" if block.title.startswith(section.title) else f"{section.title}. "
                titled = replace(block, title=prefix + block.title)
                show_table(titled.shortened(_MOST_ROWS), console)
    for notice in report.notices:
        console.print()
        console.print(_text(notice, "bold"), soft_wrap=True)


def show_table(table: Table, console: Console) -> None:
    console.print()
    console.print(_text(table.title, "bold"))
    for part in table.split(console.width, _WIDEST_TEXT, gap=2):
        columns = [Column(_text(key), overflow="fold") for key in part.keys]
        for heading, names in part.groups:
            for position, name in enumerate(names):
                lines = [_text(heading if position == 0 else ""), *[_text(name)] * bool(name)]
                columns.append(Column(Text("\n").join(lines), justify="right", overflow="fold"))
        for column, width in zip(columns, part.widths(_WIDEST_TEXT), strict=True):
            column.max_width = max(2 * width, _WIDEST_TEXT // 2)
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for row in part.rows:
            grid.add_row(*map(_text, row))
        console.print(grid)
    if table.note:
        console.print(_text(table.note, "dim"), width=min(console.width, 100))
