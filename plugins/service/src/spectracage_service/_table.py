"""The CSV file of a watched folder's verdicts. It is a copy of the log, and is mended from it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import pandas as pd
import spectracage as sc
from spectracage_formats import write_table

from spectracage_service._log import Log, Record

_ROWS_AT_ONCE = 5000
_OURS = "FROM verdicts WHERE number > ? AND substr(path, 1, length(?2)) = ?2"


class Table:
    """It holds the verdicts on the files whose paths start with ``prefix``."""

    def __init__(self, path: Path, log: Log, prefix: str) -> None:
        self._path, self._log, self._prefix = path, log, prefix
        self._columns: dict[str, None] = {}
        self._up_to, self._size = 0, -1
        if self._size_now() and not self._is_a_copy():
            raise sc.ConfigError(
                f"{path} holds rows that {log.path} does not have for this folder, and they would "
                "be lost. Move it away, or choose another name."
            )

    def bring_up_to_date(self) -> None:
        """Append what is new. At the start, or if the file or its columns changed, write it all."""
        last, new = self._log.last(), self._columns_after(self._up_to)
        if new.keys() - self._columns.keys() or self._size_now() != self._size:
            self._size, self._columns = -1, self._columns | new
            if self._columns:
                write_table(self._frames(0, last), self._path)
        elif new:
            with TemporaryDirectory() as folder:
                write_table(self._frames(self._up_to, last), part := Path(folder, "part.csv"))
                write_table(
                    pd.DataFrame(columns=[*self._columns]), head := Path(folder, "head.csv")
                )
                with self._path.open("ab") as file:
                    file.write(part.read_bytes()[head.stat().st_size :])
        self._up_to, self._size = last, self._size_now()

    def _is_a_copy(self) -> bool:
        """Whether its first row is the log's."""
        first = self._log.query(f"SELECT time {_OURS} ORDER BY number LIMIT 1", 0, self._prefix)
        with self._path.open("rb") as file:
            return bool(first) and first[0][0].encode() in file.read(2**20)

    def _size_now(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _columns_after(self, number: int) -> dict[str, None]:
        records = (record for part in self._parts(number, self._log.last()) for record in part)
        return dict.fromkeys(key for record in records for key in record if key != "findings")

    def _frames(self, after: int, last: int) -> Iterator[pd.DataFrame]:
        for part in self._parts(after, last):
            yield pd.DataFrame(part, columns=[*self._columns], dtype=object)

    def _parts(self, after: int, last: int) -> Iterator[list[Record]]:
        sql = f"SELECT number, record {_OURS} AND number <= ? ORDER BY number LIMIT ?"
        while rows := self._log.query(sql, after, self._prefix, last, _ROWS_AT_ONCE):
            after = rows[-1][0]
            yield [orjson.loads(record) for _, record in rows]
