"""Store what users' own functions made of the rows: new columns, and their own measures."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simstudy.core.errors import Notify
from simstudy.store import access, columns, files

DERIVED = "derived.parquet"


@dataclass(frozen=True)
class Derived:
    """Holds the derived columns and users' own measures that `derived.parquet` stores.

    `columns` are in the order of `replicates.parquet`. `code` has a digest for each function.
    """

    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    measures: dict[str, dict[str, Any]] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path, rows: Path, notify: Notify) -> None:
        """Store these with a digest of the file `rows`. If there are none, remove the old file."""
        content = {}
        if self.code:
            header = {
                "rows": files.stored_digest(rows),
                "measures": self.measures,
                "code": self.code,
            }
            arrays = list(map(columns.numbers, self.columns.values()))
            table = pa.Table.from_arrays(
                arrays, list(self.columns), metadata={"simstudy": json.dumps(header)}
            )
            sink = io.BytesIO()
            pq.write_table(table, sink, write_page_checksum=True)
            content[DERIVED] = sink.getvalue()
        files.publish(folder, content, notify, files.DERIVED)

    @classmethod
    def read(cls, folder: Path, rows: Path | None) -> "Derived":
        """Read what was derived. It is empty if `rows` is given, and is not the file behind it."""
        try:
            with (
                access.reading(folder / DERIVED),
                pq.ParquetFile(folder / DERIVED, page_checksum_verification=True) as file,
            ):
                table, header = file.read(), json.loads(file.metadata.metadata[b"simstudy"])
        except (OSError, KeyError, TypeError, ValueError, pa.ArrowException):
            return cls()
        if rows and header["rows"] != files.stored_digest(rows):
            return cls()
        found = {name: columns.to_numpy(table[name]) for name in table.column_names}
        return cls(found, header["measures"], header["code"])
