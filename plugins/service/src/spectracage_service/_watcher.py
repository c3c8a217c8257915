"""Judging each file of a folder once, when it is whole.

The folder is polled: instruments often write to network shares, which send no events.
"""

from __future__ import annotations

import glob
import os
import time
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np
import spectracage as sc
from spectracage_formats import files_of

from spectracage_service._apart import Limits
from spectracage_service._inputs import Input, checksum_of, fingerprints, plain
from spectracage_service._judge import Judge, Wishes
from spectracage_service._log import Entry, Record

_LIMITS = Limits(rows=100_000, seconds=300, is_foreign=False)
_PATIENCE = 5  # times as long, for a file that looks cut short
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".lock")
_LITTER = ("thumbs.db", "desktop.ini")


@attrs.define
class _Waiting:
    stamp: str
    since: float
    is_doubted: bool = False


class Watcher:
    """``own`` are files that are no spectra, such as the log and the table."""

    def __init__(
        self, judge: Judge, folder: Path, settle: float, wishes: Wishes, own: Collection[Path]
    ) -> None:
        self._judge, self._folder, self._settle, self._wishes = judge, folder, settle, wishes
        self._root, self._own = root_of(folder), {path.resolve() for path in own}
        self._done: dict[str, str] = dict(judge.log.query("SELECT path, stamp FROM files"))
        self._waiting: dict[Path, _Waiting] = {}
        #: What the log's paths of this folder's files start with.
        self.prefix = plain(os.path.join(self._root.resolve(), ""))  # noqa: PTH118

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def look(self) -> Iterator[list[Record]]:
        """The logged verdicts of each file that has become whole, oldest file first."""
        before, self._waiting, now = self._waiting, {}, time.monotonic()
        for _, path, stamp in sorted(self._changed(), key=lambda found: found[0]):
            is_same = path in before and before[path].stamp == stamp
            self._waiting[path] = before[path] if is_same else _Waiting(stamp, now)
        for path, waiting in list(self._waiting.items()):
            rest = (now - waiting.since) / self._settle
            if rest >= (_PATIENCE if waiting.is_doubted else 1):
                records = self._judged(path, waiting, is_last_try=rest >= _PATIENCE)
                if records is not None:
                    del self._waiting[path]
                    yield records

    def _changed(self) -> Iterator[tuple[int, Path, str]]:
        for path in self._listed():
            if path.suffix.lower() in _UNFINISHED or path.name.lower() in _LITTER:
                continue
            with suppress(OSError):  # it may be gone again
                stamp = _stamp(status := path.stat())
                if self._done.get(self._key(path)) != stamp and path.resolve() not in self._own:
                    yield status.st_mtime_ns, path, stamp

    def _listed(self) -> list[Path]:
        try:
            self._root.stat()
            return files_of(self._folder)
        except OSError as error:  # a share may be away for a while
            said = f"{self._root} cannot be listed for now: {error.strerror}."
            warnings.warn(said, sc.SpectracageWarning, stacklevel=1)
            return []

    def _judged(self, path: Path, waiting: _Waiting, is_last_try: bool) -> list[Record] | None:
        """None if the file has to wait."""
        reader, name, key = self._judge.reader, self._name(path), self._key(path)
        try:
            given = reader.read(path, name, checksum_of(path), _LIMITS)
            waiting.is_doubted = not np.isfinite(given.data.X[-1]).all() or _ends_midline(path)
            if _stamp(path.stat()) != waiting.stamp:
                return None
        except FileNotFoundError:
            return None
        except OSError as error:
            given = reader.refused(name, "", f"{name} cannot be opened: {error.strerror}")
            waiting.is_doubted = True
        rows = self._new_rows(key, given)
        if rows and waiting.is_doubted and not is_last_try:
            return None
        entries = self._judge.entries_of_file(given.rows(rows), name, self._wishes) if rows else []
        return self._logged(key, waiting.stamp, given, entries)

    def _logged(self, key: str, stamp: str, given: Input, entries: list[Entry]) -> list[Record]:
        log = self._judge.log
        with log.transaction():  # so a kill leaves the file either judged and done, or neither
            entries = [] if self._is_known(key, given) else entries  # to another watch, by now
            log.add(self._judge.checksum, entries, key)
            # One that gave no spectrum is tried again at the next start, whose options may suit it.
            if not np.isnan(given.data.X).all():
                log.query("INSERT OR REPLACE INTO files VALUES (?,?,?)", key, stamp, given.checksum)
        self._done[key] = stamp
        return [entry.record for entry in entries]

    def _is_known(self, key: str, given: Input) -> bool:
        sql = "SELECT 1 FROM files WHERE path = ? AND input_sha256 = ?"
        return bool(self._judge.log.query(sql, key, given.checksum))

    def _new_rows(self, key: str, given: Input) -> list[int]:
        """A table that has grown keeps the verdicts on its earlier rows."""
        if self._is_known(key, given):
            return []
        earlier = self._judge.log.query("SELECT spectrum FROM verdicts WHERE path = ?", key)
        judged, rows = Counter(spectrum for (spectrum,) in earlier), []
        for row, spectrum in enumerate(fingerprints(given)):
            judged[spectrum] -= 1
            if judged[spectrum] < 0:
                rows.append(row)
        return rows

    def _name(self, path: Path) -> str:
        return plain(path.relative_to(self._root).as_posix())

    def _key(self, path: Path) -> str:
        return self.prefix + self._name(path)


def root_of(folder: Path) -> Path:
    """The folder itself, or the part of a pattern before its first wildcard."""
    root = folder
    while glob.has_magic(str(root)) and not root.is_dir():
        root = root.parent
    if not root.is_dir():
        raise sc.DataError(f"{root} is not a folder. Give a folder, or a quoted pattern in one.")
    return root


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _ends_midline(path: Path) -> bool:
    """Text whose last number may have lost digits."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 32, 0))
        end = file.read()
    return end.isascii() and end[-1:].isdigit()
