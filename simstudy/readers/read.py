"""Open a table, whatever its format."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError, option
from simstudy.readers import frames, limits
from simstudy.readers.table import InputTable
from simstudy.readers.text import from_text
from simstudy.readers.text_layout import SEPARATORS, WHOLE_LINE

# A file's format is known by its first bytes.
_PACKINGS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls
_R_OBJECT, _R_WORKSPACE = b"X\n\0", b"RDX"


def read_table(
    path: Path,
    decimal: str | None = None,
    *,
    sheet: str | None = None,
    header: int | None = None,
    na: Sequence[str] = (),
) -> InputTable:
    """Read a text, Excel, Parquet, Stata or R file, which may be compressed.

    `decimal` is "point" or "comma", for numbers that could have either.
    """
    try:
        table = _read(path, _unpacked(path), sheet, header)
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


def _read(path: Path, content: bytes, sheet: str | None, header: int | None) -> InputTable:
    if content.startswith(_WORKBOOKS):
        from simstudy.readers.excel import sheet_as_csv

        return from_text(path, sheet_as_csv(path, content, sheet), (",", WHOLE_LINE), header)
    if sheet is not None and not content.startswith(_R_WORKSPACE):
        raise InputError(f"{path}: this is no workbook, so it has no {option('sheet')}")
    is_r = content.startswith((_R_OBJECT, _R_WORKSPACE))
    # Stata's files are unmarked before its version 13.
    is_stata = content.startswith(b"<stata_dta>") or ".dta" in map(str.lower, path.suffixes[-2:])
    if not (is_r or is_stata or content.startswith(b"PAR1")):
        return from_text(path, content, SEPARATORS, header)
    if header is not None:
        raise InputError(f"{path}: this format names its columns, so it has no {option('header')}")
    if is_r:
        from simstudy.readers.rds import frame_of

        return frames.read_frame(frame_of(path, content, sheet), path)
    return frames.from_stata(path, content) if is_stata else frames.from_parquet(path, content)
