"""Limit the size of a table, measured after it is unpacked."""

from pathlib import Path

from simstudy.core.errors import InputError

MAX_BYTES = 500_000_000
MAX_COLUMNS = 2000
MAX_CELLS = 200_000_000


def refuse_bytes(path: Path | str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: a table may have at most {MAX_BYTES:,} bytes, once unpacked")


def refuse_shape(path: Path | str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"{path}: a table may have at most {limits}")
