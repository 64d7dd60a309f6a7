"""Read a column of labels: methods, levels or replicate numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.readers.groups import combined
from simstudy.readers.numbers import EXACT_BELOW, numeric_share
from simstudy.readers.table import InputTable, tidy

_CONTROL = re.compile(r"[\x00-\x1f]")
_MARKUP = re.compile(r"\*\*|</?[a-z][^<>]*>|&nbsp;")
Label = int | float | str


def read_labels(
    table: InputTable, column: int, *, as_text: bool = False, within: Sequence[Any] = ()
) -> tuple[NDArray[np.intp], list[Label]]:
    """Return each row's index among a column's distinct labels, and those labels.

    The labels are sorted, so their order does not depend on that of the rows.

    `within` has the codes of earlier columns that name a method, if this one names its variant. A
    variant may be blank, if it is its method's only one or has as many rows as another.
    """
    cells = pc.if_else(table.columns[column].is_null(), "NA", table.text(column))
    encoded = cells.combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy()
    labels: list[Any] = list(map(tidy, encoded.dictionary.to_pylist()))
    is_blank = np.array([not label for label in labels], bool)[codes]
    families = combined(list(within)) if within else np.zeros_like(codes)
    for family in np.unique(families[is_blank]):
        blanks = np.flatnonzero(is_blank & (families == family))
        others = np.bincount(codes[~is_blank & (families == family)])
        if not within or (others.size and blanks.size not in others):
            raise table.refuse(column, blanks[0], "is empty. Every row needs its own label")
    if not as_text and numeric_share(pa.chunked_array([labels], pa.string())) == 1:
        values = table.numbers(column)[np.unique(codes, return_index=True)[1]].tolist()
        labels = [_as_label(*pair) for pair in zip(labels, values, strict=True)]
    else:
        _refuse_stray_spellings(table, column, codes, labels)
        _refuse_stray_codes(table, column, codes, encoded.dictionary.to_pylist())
    distinct = sorted(set(labels), key=_natural)
    rank = {label: index for index, label in enumerate(distinct)}
    return np.array([rank[label] for label in labels], np.intp)[codes], distinct


def _as_label(text: str, number: float) -> Label:
    """Return a label as a number, unless it marks a gap or is too long for a float."""
    if not abs(number) < EXACT_BELOW:
        return text
    return int(number) if number.is_integer() else number


def _refuse_stray_spellings(table: InputTable, column: int, codes: Any, labels: list[str]) -> None:
    """Refuse labels that nearly match, such as t and T, unless they have equally many rows."""
    rows: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
        rows[label] += count
    usual: dict[str, str] = {}
    for label, count in rows.most_common():
        plain = _MARKUP.sub("", unicodedata.normalize("NFKC", label))
        loose = "".join(plain.casefold().split()).rstrip(".")
        other = usual.setdefault(loose, label)
        if count < rows[other]:
            problem = f'is nearly "{other}". Spell them alike, or more differently'
            raise table.refuse(column, np.argmax(codes == labels.index(label)), problem)


def _refuse_stray_codes(table: InputTable, column: int, codes: Any, texts: list[str]) -> None:
    """Refuse a rare label with a tab or line break, which suggests two cells run together."""
    counts = np.bincount(codes)
    clean = {tidy(text) for text in texts if not _CONTROL.search(text)}
    for code, text in enumerate(texts):
        if tidy(text) not in clean and 2 * counts[code] < counts.max():
            problem = "has a tab or another control character, and few rows. Correct it"
            raise table.refuse(column, np.argmax(codes == code), problem)


def _natural(label: Label) -> tuple[bool, Any, Any]:
    """Give a key that sorts numbers before text, and "m2" before "m10"."""
    if not isinstance(label, str):
        return False, label, label
    return True, re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()), label
