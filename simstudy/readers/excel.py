"""Convert a workbook's sheet to CSV, so that its titles and notes are read as a text file's are."""

import csv
import io
import re
import zipfile
from pathlib import Path

from python_calamine import CalamineWorkbook

from simstudy.readers.limits import refuse_bytes, refuse_shape
from simstudy.readers.table import chosen_sheet

# The last cell of a sheet, which the start of its XML gives as in <dimension ref="A1:C20">.
_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')


def sheet_as_csv(path: Path, content: bytes, sheet: str | None) -> bytes:
    """Convert the named sheet, or the only filled one, keeping row numbers as line numbers."""
    if content.startswith(b"PK"):
        _refuse_large(path, content)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = book.sheet_names
    if sheet is None:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        names = [candidate.name for candidate in sheets if candidate.height] or names
    chosen = book.get_sheet_by_name(chosen_sheet(path, names, sheet), load_merged_cells=True)
    rows = chosen.to_python(skip_empty_area=False)
    # A cell that is merged downwards labels each of its rows. Across, it is only a title.
    for (top, left), (bottom, _) in chosen.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    columns = [map(_spelled, cells) for cells in zip(*rows, strict=True) if set(cells) != {""}]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def _refuse_large(path: Path, content: bytes) -> None:
    """Refuse a huge workbook before loading it, which takes memory for empty cells too."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        refuse_bytes(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                if extent := _EXTENT.search(file.read(4096)):
                    width = 0
                    for letter in extent[1]:  # columns count A to Z, then AA and so on
                        width = 26 * width + (letter - ord("A") + 1)
                    refuse_shape(path, int(extent[2]), width)


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "\t".join(str(cell).splitlines())
