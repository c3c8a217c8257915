"""The SQLite file that holds every verdict. Threads and processes may share one."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import orjson
import spectracage as sc

KEPT_SPECTRA = 1000
Record = dict[str, Any]

_APPLICATION, _VERSION = int.from_bytes(b"cage"), 1
_SCHEMA = (
    # `path` is a watched file's, and `spectrum` tells its old rows from its new ones.
    """CREATE TABLE verdicts (
        number INTEGER PRIMARY KEY, time TEXT, cage_sha256 TEXT, input_sha256 TEXT,
        id, accepted INTEGER, code TEXT, record TEXT, path TEXT, spectrum BLOB)""",
    "CREATE INDEX watched_verdicts ON verdicts (path) WHERE path IS NOT NULL",
    "CREATE TABLE spectra (number INTEGER PRIMARY KEY, x BLOB, sigma BLOB)",
    # What the drift monitor is given: the first verdict on each sample.
    """CREATE TABLE samples (
        number INTEGER PRIMARY KEY, cage_sha256 TEXT, sample BLOB, risks BLOB)""",
    "CREATE UNIQUE INDEX each_sample_once ON samples (sample)",
    """CREATE TABLE monitors (
        number INTEGER PRIMARY KEY, time TEXT, cage_sha256 TEXT, up_to INTEGER, state BLOB)""",
    "CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, input_sha256 TEXT)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {_VERSION}",
)


class LogError(sc.StoreError):
    """The log cannot be read or written, so no verdict may be given."""


@attrs.define(eq=False)
class Entry:
    """One verdict on its way to the log. Without a ``sample`` it is kept from the monitor."""

    record: Record
    checksum: str
    x: sc.Array
    sigma: sc.Array | None
    spectrum: bytes
    sample: bytes | None
    risks: sc.Array


class Log:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self._has_failed = False
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._alone():
            self._db = sqlite3.connect(path, 10, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        with self.transaction():
            if not self.query("SELECT 1 FROM sqlite_master"):
                for statement in _SCHEMA:
                    self._db.execute(statement)
        [stated] = self.query("SELECT * FROM pragma_application_id, pragma_user_version")
        if stated != (_APPLICATION, _VERSION):
            raise LogError(f"{self.path} is not a log that this release wrote. Name another.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")  # a commit waits for the disk

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._alone():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of it is on the disk afterwards, or none. One inside another is part of that."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            try:
                with self._alone(), self._db:
                    self._db.execute("BEGIN IMMEDIATE")
                    yield
            except LogError:
                self._has_failed = True
                raise
            self._has_failed = False

    def require_sound(self) -> None:
        """If the last write failed, try one that changes nothing."""
        if self._has_failed:
            with self.transaction():
                self.add("", [])
                self.query(f"PRAGMA user_version = {_VERSION}")

    def add(self, cage: str, entries: Sequence[Entry], path: str | None = None) -> list[bytes]:
        """Give each record its number, time and checksums, and return them as JSON."""
        with self.transaction():
            last, time = self.last(), now()
            texts, verdicts, samples, spectra = [], [], [], []
            for number, one in enumerate(entries, last + 1):
                record = one.record
                record.update(number=number, time=time, cage_sha256=cage, input_sha256=one.checksum)
                texts.append(text := as_json(record))
                said = record["id"], record["accepted"], record["code"], text.decode()
                verdicts.append((number, time, cage, one.checksum, *said, path, one.spectrum))
                if one.sample is not None:
                    samples.append((number, cage, one.sample, one.risks.tobytes()))
                if number > last + len(entries) - KEPT_SPECTRA:
                    sigma = None if one.sigma is None else one.sigma.tobytes()
                    spectra.append((number, one.x.tobytes(), sigma))
            self._db.executemany("INSERT INTO verdicts VALUES (?,?,?,?,?,?,?,?,?,?)", verdicts)
            self._db.executemany("INSERT OR IGNORE INTO samples VALUES (?,?,?,?)", samples)
            self.query("DELETE FROM spectra WHERE number <= ?", last + len(entries) - KEPT_SPECTRA)
            self._db.executemany("INSERT INTO spectra VALUES (?,?,?)", spectra)
        return texts

    def last(self) -> int:
        """The latest verdict's number, which is also their count."""
        return int(self.query("SELECT max(number) FROM verdicts")[0][0] or 0)

    def latest(self, cage: str, count: int, after: int) -> list[bytes]:
        """That cage's last records as JSON, oldest first."""
        sql = "SELECT record FROM verdicts WHERE number > ? AND cage_sha256 = ?"
        rows = self.query(f"{sql} ORDER BY number DESC LIMIT ?", after, cage, count)
        return [record.encode() for (record,) in reversed(rows)]

    def spectrum(self, cage: str, number: int) -> tuple[Record, sc.Dataset] | None:
        """A recent verdict of that cage, with the spectrum that it is about."""
        sql = "SELECT record, x, sigma FROM spectra JOIN verdicts USING (number)"
        rows = self.query(f"{sql} WHERE number = ? AND cage_sha256 = ?", number, cage)
        for record, x, sigma in rows:
            noise = None if sigma is None else np.frombuffer(sigma)[None]
            return orjson.loads(record), sc.Dataset(np.frombuffer(x)[None], sigma=noise)
        return None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            why = f"The log {self.path.name} cannot be used: {error}."
            raise LogError(f"{why} Check its disk, or name another `log`.") from error


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def as_json(value: object) -> bytes:
    """With null for NaN and infinity."""
    return orjson.dumps(value, default=lambda array: array.tolist())
