"""Print reports and tables in the terminal."""

from collections.abc import Iterator
from dataclasses import replace

from rich import box
from rich.console import Console, Group, RenderableType
from rich.constrain import Constrain
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from simstudy.core.errors import counted, printable
from simstudy.report.content import CellText, Picture, Report, Table, is_bold

_SCREEN = 40  # lines
_LEAST_FOR_TABLES = 20  # lines, however many the notices take
_WIDEST_TEXT = 40  # characters in a cell, past which its text wraps
_WIDEST_NOTE = 100
_PIPED_WIDTH = 160


def _text(text: object, style: str = "") -> Text:
    """Make text that is free of markup, and of the control codes that a terminal would obey."""
    return Text(printable(str(text), keep=""), style)


def new_console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def show(report: Report) -> None:
    """Print a screenful of the report: its findings, and as many of its main tables as fit."""
    console = new_console()

    def height(*parts: RenderableType) -> int:
        return len(console.render_lines(Group(*parts), pad=False))

    title = _text(report.title, "bold underline")
    notices = [Text(), *map(_text, report.notices)] if report.notices else []
    # Three lines are kept to say where the rest of the report is.
    room = max(_SCREEN - height(title, *notices) - 3, _LEAST_FOR_TABLES)
    console.print(title)
    for line in notices:
        console.print(line, soft_wrap=True)
    tables, shown = list(_main_tables(report)), 0
    for table in tables:
        # Only the first table is cut short. A later one is whole or left out.
        sizes = [len(table.rows)] if shown else range(min(len(table.rows), room), 0, -1)
        layouts = (Group(*_laid_out(table.shortened(n), console)) for n in sizes if n <= room)
        fitting = next((layout for layout in layouts if height(layout) <= room), None)
        if not fitting:
            break
        console.print(fitting)
        room, shown = room - height(fitting), shown + 1
    if rest := sum(isinstance(block, Table) for block in report.blocks) - shown:
        console.print()
        has_figures = any(isinstance(block, Picture) for block in report.blocks)
        figures = "the figures and " if has_figures else ""
        console.print(_text(f"report.html has {figures}{counted(rest, 'more table')}.", "dim"))


def _main_tables(report: Report) -> Iterator[Table]:
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Table) and block.main:
                prefix = "" if block.title.startswith(section.title) else f"{section.title}. "
                yield replace(block, title=prefix + block.title)


def show_table(table: Table, console: Console) -> None:
    console.print(Group(*_laid_out(table, console)))


def _laid_out(table: Table, console: Console) -> Iterator[RenderableType]:
    yield Text()
    yield _text(table.title, "bold")
    for part in table.split(console.width, _WIDEST_TEXT, gap=2):
        columns = [Column(_text(key), overflow="fold") for key in part.keys]
        above = [{span.start: span.text for span in row} for row in part.upper_headings]
        for at, column in enumerate(part.columns, len(part.keys)):
            lines = [*(_text(row.get(at, "")) for row in above), _text(column.headings[-1])]
            heading = Text("\n").join(lines)
            columns.append(
                Column(heading, justify="left" if column.is_prose else "right", overflow="fold")
            )
        for shown, width in zip(columns, part.widths(_WIDEST_TEXT), strict=True):
            shown.max_width = max(2 * width, _WIDEST_TEXT // 2)
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for row in part.sparse_rows:
            grid.add_row(*(_cell(cell, console) for cell in row))
        yield grid
    if table.note:
        note = table.note if console.is_terminal else table.note.replace("In bold", "In brackets")
        yield Constrain(_text(note, "dim"), _WIDEST_NOTE)


def _cell(cell: CellText, console: Console) -> Text:
    """Write a cell. A pipe or a file cannot show bold, so there it is in brackets."""
    if not is_bold(cell):
        return _text(cell)
    return _text(cell, "bold") if console.is_terminal else _text(f"[{cell}]")
