"""The CSV file of a watched folder's verdicts. It is a copy of the log, and is mended from it."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import orjson
import spectracage as sc
from spectracage_formats import write_table, write_verdicts

from spectracage_service._log import Log, Record

_ROWS_AT_ONCE = 2000
_OURS = "FROM verdicts WHERE number > ? AND substr(path, 1, length(?2)) = ?2"


class Stamp(NamedTuple):
    size: int
    modified: int


class EditedError(sc.ConfigError):
    """The table holds something that the log does not, so it must not be written anew."""


class Table:
    """It holds the verdicts on the files whose paths start with ``prefix``."""

    def __init__(self, path: Path, log: Log, prefix: str) -> None:
        self._path, self._log, self._prefix = path, log, prefix
        self._columns: dict[str, None] = {}
        self._up_to = 0
        self._written: Stamp | None = None
        self._is_a_copy: dict[Stamp, bool] = {}  # as it was last seen
        self._require_a_copy()

    def bring_up_to_date(self) -> None:
        """Append what is new. At the start, or if the file or its columns changed, write it all."""
        if is_changed := self._stamp() != self._written:
            self._require_a_copy()
        last, new = self._log.last(), self._columns_after(self._up_to)
        if is_changed or new.keys() - self._columns.keys():
            self._written, self._columns = None, self._columns | new
            if self._columns:
                write_verdicts(self._frames(0, last, [*self._columns]), self._path)
        elif new:
            columns = [*self._columns]
            with TemporaryDirectory() as folder:
                write_verdicts(
                    self._frames(self._up_to, last, columns), part := Path(folder, "part.csv")
                )
                with part.open(encoding="utf-8", newline="") as rows, self._path.open("ab") as file:
                    next(csv.reader(rows))  # the header
                    file.write(rows.read().encode())
        self._up_to, self._written = last, self._stamp()

    def _require_a_copy(self) -> None:
        if (stamp := self._stamp()) not in self._is_a_copy:
            self._is_a_copy = {stamp: not stamp.size or self._is_the_logs_text()}
        if not self._is_a_copy[stamp]:
            raise EditedError(
                f"{self._path} holds rows, columns or values that {self._log.path} does not have "
                "for this folder, and they would be lost. Rename it, and a new table is written "
                "from the log."
            )

    def _is_the_logs_text(self) -> bool:
        """Whether the file is the start of what the log gives. It may lack the latest columns."""
        with self._path.open(encoding="utf-8", errors="replace", newline="") as file:
            try:
                width = len(next(csv.reader(file)))
            except csv.Error:
                return False
        columns = [*self._columns_after(0)]
        return (
            self._starts(write_verdicts, columns)
            or self._starts(write_verdicts, columns[:width])
            or self._starts(write_table, columns[:width])  # as earlier releases wrote it
        )

    def _starts(self, write: Callable[..., int], columns: list[str]) -> bool:
        with TemporaryDirectory() as folder:
            write(self._frames(0, self._log.last(), columns), copy := Path(folder, "copy.csv"))
            with self._path.open("rb") as file, copy.open("rb") as ours:
                blocks = iter(lambda: file.read(2**20), b"")
                return all(block == ours.read(len(block)) for block in blocks)

    def _stamp(self) -> Stamp:
        if not self._path.exists():
            return Stamp(0, 0)
        status = self._path.stat()
        return Stamp(status.st_size, status.st_mtime_ns)

    def _columns_after(self, number: int) -> dict[str, None]:
        records = (record for part in self._parts(number, self._log.last()) for record in part)
        return dict.fromkeys(key for record in records for key in record if key != "findings")

    def _frames(self, after: int, last: int, columns: list[str]) -> Iterator[dict[str, sc.Array]]:
        for part in self._parts(after, last):
            yield {name: np.fromiter((one.get(name) for one in part), object) for name in columns}

    def _parts(self, after: int, last: int) -> Iterator[list[Record]]:
        sql = f"SELECT number, record {_OURS} AND number <= ? ORDER BY number LIMIT ?"
        while rows := self._log.query(sql, after, self._prefix, last, _ROWS_AT_ONCE):
            after = rows[-1][0]
            yield [orjson.loads(record) for _, record in rows]
