"""Write the report as a Word document, whose tables can be edited and pasted into a paper."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH as Align
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from docx.table import _Cell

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

_TEXT_WIDTH, _TEXT_HEIGHT = Inches(6.5), Inches(8)
_GAP = 2.5  # letters between columns
_WIDEST_TEXT = 30  # letters in a cell, past which its text wraps
_MOST_UNBROKEN = 30  # rows of a table that stays on one page
_POINTS = 9  # the type size of cells, notes and commands
_SPACE_AROUND = {"Cell": 1, "Heading Cell": 1, "Note": 6, "Command": 6}  # points, by style


class _Setting(NamedTuple):
    """A setting is a table's type size in points, and whether its page is in landscape."""

    points: float
    is_landscape: bool = False

    @property
    def width(self) -> int:
        return Inches(9) if self.is_landscape else _TEXT_WIDTH

    @property
    def letter(self) -> int:
        """The width of an average letter."""
        return Pt(self.points * 5 / 9)


_SETTINGS = [
    _Setting(points, is_landscape) for is_landscape in (False, True) for points in (_POINTS, 7.5)
]


def document(report: Report) -> bytes:
    """Return the report as the bytes of a .docx file."""
    paper = _blank(_text(report.title))
    paper.add_heading(_text(report.title), 0)
    for notice in report.notices:
        paper.add_paragraph().add_run(_text(notice), "Strong")
    for section in report.sections:
        paper.add_heading(_text(section.title), 1)
        for block in section.blocks + section.folded:
            _add(paper, block)
    dated, undated = io.BytesIO(), io.BytesIO()
    paper.save(dated)
    with zipfile.ZipFile(dated) as parts, zipfile.ZipFile(undated, "w") as copy:
        for name in parts.namelist():  # so that the same report gives the same bytes
            copy.writestr(zipfile.ZipInfo(name), parts.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()


def _text(text: object) -> str:
    return printable(str(text))  # XML cannot hold control codes


def _blank(title: str) -> Document:
    paper = docx.Document()
    about = paper.core_properties
    about.title, about.author, about.comments = title[:255], "", ""
    paper.sections[0].left_margin = paper.sections[0].right_margin = Inches(1)
    for name, space in _SPACE_AROUND.items():
        style = paper.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.size = Pt(_POINTS)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(space)
        style.paragraph_format.line_spacing = 1
    paper.styles["Heading Cell"].font.bold = True
    paper.styles["Heading Cell"].paragraph_format.keep_with_next = True
    paper.styles["Command"].font.name = "Courier New"
    paper.styles["Caption"].font.color.rgb = RGBColor(0, 0, 0)
    return paper


def _add(paper: Document, block: Block) -> None:
    if isinstance(block, Table):
        _add_fitted(paper, block.shortened(MOST_ROWS))
    elif isinstance(block, Picture):
        picture = paper.add_picture(io.BytesIO(block.png))
        shrink = min(1, _TEXT_WIDTH / picture.width, _TEXT_HEIGHT / picture.height)
        picture.width, picture.height = int(picture.width * shrink), int(picture.height * shrink)
        paper.paragraphs[-1].paragraph_format.keep_with_next = True
        paper.add_paragraph(_text(block.caption), "Note")
    elif isinstance(block, Facts):
        for term, lines in block.items.items():
            paper.add_heading(_text(term), 3)
            for line in lines:
                paper.add_paragraph(_text(line), "List Bullet")
    elif isinstance(block, Command):
        paper.add_paragraph(_text(block.text), "Command")
    else:
        paper.add_paragraph(_text(block))


def _add_fitted(paper: Document, table: Table) -> None:
    """Add a table, setting a wide one smaller or in landscape before cutting it."""
    cuts = {
        setting: list(table.split(setting.width / setting.letter, _WIDEST_TEXT, _GAP))
        for setting in _SETTINGS
    }
    setting = min(cuts, key=lambda candidate: len(cuts[candidate]))
    if setting.is_landscape:
        _turn_page(paper, WD_ORIENT.LANDSCAPE)
    for part in cuts[setting]:
        caption = paper.add_paragraph(_text(table.title), "Caption").paragraph_format
        caption.keep_with_next, caption.space_after = True, Pt(4)
        _add_table(paper, part, setting)
        paper.add_paragraph(_text(table.note), "Note")
    if setting.is_landscape:
        _turn_page(paper, WD_ORIENT.PORTRAIT)


def _turn_page(paper: Document, orientation: WD_ORIENT) -> None:
    section = paper.add_section()
    section.orientation = orientation
    section.page_width, section.page_height = section.page_height, section.page_width


def _add_table(paper: Document, table: Table, setting: _Setting) -> None:
    """Add a table with rules at top and bottom and under the headings, which repeat by page."""
    n_keys = len(table.keys)
    widths = [needed + _GAP for needed in table.widths(_WIDEST_TEXT)]
    grid = paper.add_table(0, len(widths))
    grid.autofit = False
    letter = min(1.2 * setting.letter, setting.width / sum(widths))  # wider, if there is room
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = int(width * letter)
    heading_style, cell_style = (paper.styles[name].style_id for name in ("Heading Cell", "Cell"))

    def fill(cell: _Cell, text: CellText, style: str, align: Align) -> None:
        paragraph = cell.paragraphs[0]
        paragraph._p.style = style  # by its id, since looking up a name in each cell is slow
        paragraph.alignment = align
        if len(table.rows) <= _MOST_UNBROKEN:
            paragraph.paragraph_format.keep_with_next = True
        run = paragraph.add_run(_text(typeset(text)))
        if is_bold(text):
            run.bold = True
        if setting.points != _POINTS:
            run.font.size = Pt(setting.points)

    def new_row(*properties: str) -> tuple[_Cell, ...]:
        row = grid.add_row()
        row._tr.get_or_add_trPr().extend(map(_element, properties))
        return row.cells

    def fill_row(cells: Sequence[_Cell], texts: Sequence[CellText], style: str) -> None:
        for index, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            fill(cell, text, style, Align.LEFT if index < n_keys else Align.RIGHT)

    for spans in table.upper_headings:
        cells = new_row("cantSplit", "tblHeader")
        fill_row(cells[:n_keys], [""] * n_keys, heading_style)
        for heading, start, end in spans:
            merged = cells[start].merge(cells[end - 1])
            fill(merged, heading, heading_style, Align.CENTER)
            merged._tc.get_or_add_tcPr().append(_rules("tcBorders", 2, "bottom"))
    cells = new_row("cantSplit", "tblHeader")
    fill_row(cells, table.lowest_headings, heading_style)
    for cell in cells:
        cell._tc.get_or_add_tcPr().append(_rules("tcBorders", 4, "bottom"))
    for texts in table.sparse_rows:
        fill_row(new_row("cantSplit"), texts, cell_style)
    grid._tbl.tblPr.find(qn("w:tblLayout")).addprevious(_rules("tblBorders", 8, "top", "bottom"))


def _rules(tag: str, eighths_of_a_point: int, *sides: str) -> Any:
    borders = _element(tag)
    borders.extend(_element(side, val="single", sz=str(eighths_of_a_point)) for side in sides)
    return borders


def _element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): text for name, text in attributes.items()})
