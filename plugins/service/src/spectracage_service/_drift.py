"""A drift monitor that follows the log.

It is a function of the log alone. So a kill loses nothing, and all who share a log see one alarm.
"""

from __future__ import annotations

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs
import numpy as np
import spectracage as sc

from spectracage_service._inputs import unreadable_row
from spectracage_service._log import Log, now

_SAVED_EVERY = 5000  # verdicts; a restart goes through those since the last save again


class Drift:
    def __init__(self, cage: sc.Cage, checksum: str, log: Log) -> None:
        self._cage, self._checksum, self._log = cage, checksum, log
        self._lock = threading.Lock()
        self._blank = cage.assess(unreadable_row(cage, "none"))
        self._monitor = sc.DriftMonitor()
        self._number = self._up_to = self._saved_up_to = 0

    def start(self, false_alarm: float | None, anew: bool) -> None:
        """Go on with the cage's monitor, if the log has one and no new one is asked for."""
        if anew or self._current() is None:
            monitor = (
                self._cage.monitor() if false_alarm is None else self._cage.monitor(false_alarm)
            )
            row = now(), self._checksum, self._log.last(), _packed(monitor)
            self._log.query("INSERT INTO monitors VALUES (NULL,?,?,?,?)", *row)
        if false_alarm not in (None, level := self.status()["false_alarm"]):
            raise sc.ConfigError(
                f"{self._log.path} watches at a false-alarm probability of {level:g}, which cannot "
                "change midway. Leave out `false_alarm`, or add `new_monitor`."
            )

    def status(self) -> dict[str, Any]:
        """After all that the log now holds."""
        with self._lock:
            monitor = self._caught_up()
            names = ("alarm", "alarm_at", "samples", "evidence", "false_alarm", "moved")
            return {name: getattr(monitor, name) for name in names} | {"sentence": str(monitor)}

    def _current(self) -> int | None:
        sql = "SELECT max(number) FROM monitors WHERE cage_sha256 = ?"
        number: int | None = self._log.query(sql, self._checksum)[0][0]
        return number

    def _caught_up(self) -> sc.DriftMonitor:
        if (number := self._current() or 0) != self._number:
            sql = "SELECT up_to, state FROM monitors WHERE number = ?"
            [(up_to, state)] = self._log.query(sql, number)
            self._monitor, self._number = _unpacked(state), number
            self._up_to = self._saved_up_to = up_to
        sql = "SELECT number, risks FROM samples WHERE number > ? AND cage_sha256 = ?"
        if rows := self._log.query(f"{sql} ORDER BY number", self._up_to, self._checksum):
            risk, *each = np.frombuffer(b"".join(row[1] for row in rows)).reshape(len(rows), -1).T
            risks = dict(zip(self._blank.indicator_risks, each, strict=True))
            self._monitor.update(attrs.evolve(self._blank, risk=risk, indicator_risks=risks))
            self._up_to = rows[-1][0]
        if self._up_to >= self._saved_up_to + _SAVED_EVERY:
            sql = "UPDATE monitors SET up_to = ?, state = ? WHERE number = ?"
            self._log.query(sql, self._up_to, _packed(self._monitor), self._number)
            self._saved_up_to = self._up_to
        return self._monitor


def _packed(monitor: sc.DriftMonitor) -> bytes:
    with TemporaryDirectory() as folder:
        monitor.save(path := Path(folder, "monitor"))
        return path.read_bytes()


def _unpacked(state: bytes) -> sc.DriftMonitor:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "monitor")).write_bytes(state)
        return sc.DriftMonitor.load(path)
