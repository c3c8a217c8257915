"""The SQLite file that holds every verdict. Threads and processes may share one."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import orjson
import spectracage as sc

from spectracage_service._schema import APPLICATION, STEPS

KEPT_SPECTRA = 100_000
Record = dict[str, Any]

_TIDIED_EVERY = 1000  # verdicts
_AMONG = "number IN (SELECT value FROM json_each(?)) ORDER BY number"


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
        self.last_added = 0  # the latest verdict's number, of those that were added here
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._alone():
            self._db = sqlite3.connect(path, 10, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        """Make the tables, or bring those of an earlier format up to date."""
        with self.transaction():
            [(mark, version)] = self.query(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            )
            if not self.query("SELECT 1 FROM sqlite_master"):
                version = 0
            elif mark != APPLICATION:
                raise LogError(f"{self.path} is not a log of spectracage. Name another.")
            elif version > len(STEPS):
                raise LogError(f"{self.path} is the log of a later release. Upgrade to use it.")
            for number, step in enumerate(STEPS[version:], version + 1):
                for statement in (*step, f"PRAGMA user_version = {number}"):
                    self._db.execute(statement)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")  # a commit waits for the disk

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._alone():
            return self._db.execute(sql, values).fetchall()

    def insert(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._alone():
            self._db.executemany(sql, rows)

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
                self.query(f"PRAGMA user_version = {len(STEPS)}")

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
                source = path, one.spectrum, record.get("decision")
                verdicts.append((number, time, cage, one.checksum, *said, *source))
                if one.sample is not None:
                    samples.append((number, cage, one.sample, one.risks.tobytes()))
                sigma = None if one.sigma is None else one.sigma.tobytes()
                spectra.append((number, one.x.tobytes(), sigma))
            self._db.executemany("INSERT INTO verdicts VALUES (?,?,?,?,?,?,?,?,?,?,?)", verdicts)
            self._db.executemany("INSERT OR IGNORE INTO samples VALUES (?,?,?,?)", samples)
            self._db.executemany("INSERT INTO spectra VALUES (?,?,?)", spectra)
            if last % _TIDIED_EVERY + len(entries) >= _TIDIED_EVERY:
                self._drop_old_spectra()
        self.last_added = last + len(entries)
        return texts

    def _drop_old_spectra(self) -> None:
        """Those with a lab value stay, for an update."""
        with_values = "SELECT verdict FROM events WHERE kind = 'lab-value'"
        sql = f"DELETE FROM spectra WHERE number <= ? AND number NOT IN ({with_values})"
        self.query(sql, self.last() - KEPT_SPECTRA)

    def last(self) -> int:
        """The latest verdict's number, which is also their count."""
        return int(self.query("SELECT max(number) FROM verdicts")[0][0] or 0)

    def records(self, numbers: Sequence[int]) -> dict[int, Record]:
        """Those that there are, oldest first."""
        rows = self.query(f"SELECT number, record FROM verdicts WHERE {_AMONG}", str([*numbers]))
        return {number: orjson.loads(record) for number, record in rows}

    def fingerprints(self, numbers: Sequence[int]) -> dict[int, bytes]:
        sql = f"SELECT number, spectrum FROM verdicts WHERE {_AMONG}"
        return dict(self.query(sql, str([*numbers])))

    def spectrum(self, number: int) -> sc.Dataset | None:
        """That verdict's, if it is still kept."""
        for x, sigma in self.query("SELECT x, sigma FROM spectra WHERE number = ?", number):
            noise = None if sigma is None else np.frombuffer(sigma)[None]
            return sc.Dataset(np.frombuffer(x)[None], sigma=noise)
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
