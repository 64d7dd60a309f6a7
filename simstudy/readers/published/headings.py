"""Read a published table's rows of headings, of which there is one for each name in `columns`.

    ,25,,50,
    method,bias,cover,bias,cover
    OLS,0.01,0.94,0.00,0.95

Here the second line is the anchor, since "method" names what labels the rows. The lines next to it
are headings too, as far as they are neither data nor a title. The third column's headings are "25"
and "cover", which `levels_in` reads as n = 25 and the measure `cover`.
"""

import itertools
from pathlib import Path

from simstudy.core.design import ESTIMAND
from simstudy.core.errors import InputError
from simstudy.readers.published.names import Names
from simstudy.readers.read import read_table
from simstudy.readers.table import InputTable

_LEFTMOST = 6  # the columns in which a heading of the rows' labels is looked for


def read_with_headings(path: Path, names: Names) -> tuple[InputTable, list[list[str]]]:
    """Read a table, and return it with each column's headings from the top down."""
    table = read_table(path)
    width = len(table.names)
    rows = [  # an upper row of headings may lack its last, empty cells
        (line, [*map(str.strip, row), *[""] * (width - len(row))])
        for line, row in table.top
        if len(row) == width or (len(row) < width and not row[0])
    ]
    # The anchor is the first row that names something by which the rows are labelled.
    down_the_side = [name for name in names.dimensions if name not in (names.entry.columns or ())]
    anchors = (
        at
        for at, (_, row) in enumerate(rows)
        if any(names.matches(text, down_the_side) for text in row[:_LEFTMOST])
    )
    if (anchor := next(anchors, None)) is None:
        return table, [[name] for name in table.names]
    titles = rows[anchor][1]
    side = [at for at, text in enumerate(titles) if names.matches(text, [*down_the_side, "scale"])]

    def is_heading(at: int) -> bool:
        """Tell a row of headings from data, which has a label, and from the table's title."""
        row = rows[at][1]
        labels = [row[column] for column in side if row[column] not in ("", titles[column])]
        if not all(names.matches(label, names.dimensions) for label in labels):
            return False
        if at > anchor or ESTIMAND in (names.entry.columns or ()):
            return True
        return any(
            _dimensions_of(text, names, []) or names.matches(text, names.dimensions)
            for text in row
            if text
        )

    above = list(itertools.takewhile(is_heading, reversed(range(anchor))))
    below = list(itertools.takewhile(is_heading, range(anchor + 1, len(rows))))
    block = [rows[at] for at in (*reversed(above), anchor, *below)]
    if len(block) > 1 or titles != table.names:
        table = read_table(path, header=block[-1][0])
    headings: list[list[str]] = []
    left = [""] * len(block)
    for at, texts in enumerate(zip(*(row for _, row in block), strict=True)):
        if at in side or len(block) == 1:
            headings.append([titles[at]])
        else:  # a blank heading repeats the one to its left
            left = [text or earlier for text, earlier in zip(texts, left, strict=True)]
            filled = [text for text in left if text]
            has_cells = any(table.text(at).to_pylist())
            headings.append(filled if filled and has_cells else [""])
    return table, headings


def levels_in(headings: list[str], names: Names, keys: list[str], line: str) -> dict[str, str]:
    """Return the level of each dimension that a column's headings name.

    `keys` are the dimensions that label the rows instead.
    """
    across = [name for name in names.entry.columns or () if name not in keys]
    texts = []  # each heading that names a level, with its dimension if the row above says that
    announced = ""
    for text in headings:  # a row such as "Sample size" only says what the next one holds
        found = [] if _dimensions_of(text, names, keys) else names.matches(text, names.dimensions)
        if not found:
            texts.append((text, announced))
        announced = found[0] if found else ""
    levels: dict[str, str] = {}
    for position, (text, dimension) in enumerate(texts):
        having = [name for name in _dimensions_of(text, names, keys) if name not in levels]
        if not dimension and len(texts) == len(across):  # the rows may follow the entry's `columns`
            is_elsewhere = having and across[position] not in (*having, ESTIMAND)
            dimension = "" if is_elsewhere else across[position]
        if not dimension and len(having) != 1:
            problem = (
                f'could be a level of "{having[0]}" or "{having[1]}"'
                if having
                else "is no level, method or measure"
            )
            raise InputError(
                f'{line}: the heading "{text}" {problem}. Give the entry "columns", and '
                "the file a row of headings for each"
            )
        dimension = dimension or having[0]
        levels[dimension] = names.level(dimension, text, line)
    return levels


def _dimensions_of(text: str, names: Names, keys: list[str]) -> list[str]:
    """List the dimensions of which the text names a level, as "25" or as "n = 25"."""
    free = [name for name in names.dimensions if name not in keys]
    having = [name for name in free if names.has(name, text)]
    if not having and "=" in text:
        return names.matches(text.partition("=")[0], free)
    return having
