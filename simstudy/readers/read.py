"""Open a table, whatever its format."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, RunError, option
from simstudy.readers import frames, limits
from simstudy.readers.table import InputTable
from simstudy.readers.text import from_text
from simstudy.readers.text_layout import SEPARATORS, WHOLE_LINE

_PACKINGS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_TYPED = {
    b"PAR1": frames.from_parquet,
    b"<stata_dta>": frames.from_stata,
    b"X\n\0": frames.from_r,
    b"RDX": frames.from_r,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: Path,
    decimal: str | None = None,
    *,
    sheet: str | None = None,
    header: int | None = None,
    na: Sequence[str] = (),
    skip_notes: bool = True,
) -> InputTable:
    """Read a text, Excel, Parquet, Stata or R file, which may be compressed.

    `decimal` is "point" or "comma", for numbers that could have either.
    """
    try:
        table = _read(path, _unpacked(path), sheet, header, skip_notes)
    except (InputError, RunError):
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        cause = getattr(error, "strerror", None) or str(error).strip() or "it is damaged"
        raise InputError(f"{path}: cannot read the table: {cause}") from None
    return replace(table, decimal=decimal, na=na)


def _unpacked(path: Path) -> bytes:
    limits.refuse_bytes(path, path.stat().st_size)
    with path.open("rb") as file:
        content = file.read(limits.MAX_BYTES)
    for start, unpack in _PACKINGS.items():
        if content.startswith(start):
            with unpack(io.BytesIO(content)) as file:
                content = file.read(limits.MAX_BYTES + 1)
            limits.refuse_bytes(path, len(content))
    return content


def _read(
    path: Path, content: bytes, sheet: str | None, header: int | None, skip_notes: bool
) -> InputTable:
    if content.startswith(_WORKBOOKS):
        from simstudy.readers.excel import sheet_as_csv

        content = sheet_as_csv(path, content, sheet)
        return from_text(path, content, (",", WHOLE_LINE), header, skip_notes)
    if sheet is not None:
        raise InputError(f"{path}: this is no workbook, so it has no {option('sheet')}")
    typed = next((read for start, read in _TYPED.items() if content.startswith(start)), None)
    if not typed and ".dta" in map(str.lower, path.suffixes[-2:]):  # unmarked before Stata 13
        typed = frames.from_stata
    if not typed:
        return from_text(path, content, SEPARATORS, header, skip_notes)
    if header is not None:
        raise InputError(f"{path}: this format names its columns, so it has no {option('header')}")
    return typed(path, content)
