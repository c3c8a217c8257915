"""Assessing a stream in parts, each of which is kept on disk until the whole is done.

A part is named by a digest of the cage and of the part's own numbers. So a run finds the parts that
an interrupted one finished, and can never take one that came from another cage or other spectra.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any, Self

import attrs
import spectracage as sc

from spectracage_cli._kit.console import say

_KIND, _VERSION = "verdict-part", 2
_LABELS = ("ids", "groups")  # these come from the input each time, and may be any objects


class Parts:
    """The parts of the output ``out``. ``makers`` are the files of the cage and its model.

    They only ever save time. So another run on the same output may take or remove any of them.
    """

    def __init__(self, out: Path, makers: Iterable[Path], rows: int) -> None:
        self.folder = out.resolve().with_name(f".{out.name}.parts")
        self.reused_rows = 0
        self._rows = rows
        self._maker = hashlib.sha256()
        for path in makers:
            with path.open("rb") as file:
                self._maker.update(hashlib.file_digest(file, "sha256").digest())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or not any(self.folder.glob("[0-9]*.part")):
            shutil.rmtree(self.folder, ignore_errors=True)
        elif not isinstance(error, sc.DataError):
            say(f"The finished parts are kept in {self.folder}. Run the same command to go on.")

    def assess(
        self, cage: sc.Cage, chunks: Iterable[sc.Dataset], workers: Any
    ) -> Iterator[tuple[sc.Dataset, sc.Verdict]]:
        """Each chunk with its verdict, in order."""
        waiting: deque[tuple[Path, sc.Dataset, sc.Verdict | None]] = deque()

        def unfinished() -> Iterator[sc.Dataset | None]:
            for place, chunk in enumerate(chunks):
                path = self._path(place, chunk)
                waiting.append((path, chunk, kept := _load(path, chunk)))
                yield chunk if kept is None else None  # None keeps a finished part's place in line

        for fresh in sc.parallel_map(_assess, cage, unfinished(), workers):
            path, chunk, kept = waiting.popleft()
            if fresh is not None:
                if len(chunk) >= self._rows:  # a short part is the last, and often the only one
                    _save(fresh, path)
                yield chunk, fresh
            elif kept is not None:
                self.reused_rows += len(chunk)
                yield chunk, kept

    def _path(self, place: int, chunk: sc.Dataset) -> Path:
        digest = self._maker.copy()
        digest.update(repr((chunk.feature_names, chunk.axis_unit, chunk.quantity)).encode())
        for values in (chunk.X, chunk.sigma, chunk.axis, chunk.covariance, chunk.unreadable):
            digest.update(b"-" if values is None else b"%a%b" % (values.shape, values.tobytes()))
        return self.folder / f"{place}-{digest.hexdigest()}.part"


def _assess(cage: sc.Cage, chunk: sc.Dataset | None) -> sc.Verdict | None:
    return None if chunk is None else cage.assess(chunk)


def _save(verdict: sc.Verdict, path: Path) -> None:
    fields = attrs.asdict(verdict, recurse=False, filter=attrs.filters.exclude(*_LABELS))
    fields["findings"] = json.dumps([[*map(attrs.astuple, row)] for row in verdict.findings])
    with suppress(sc.StoreError, OSError):  # a part that is not saved only costs the resuming
        sc.write_archive(path, _KIND, _VERSION, {"verdict": fields})


def _load(path: Path, chunk: sc.Dataset) -> sc.Verdict | None:
    try:
        fields = sc.read_archive(path, _KIND, _VERSION)["verdict"]
    except (sc.StoreError, OSError):  # missing or damaged
        return None
    rows = json.loads(fields["findings"])
    fields["findings"] = tuple(tuple(starmap(sc.Finding, row)) for row in rows)
    fields["target_names"] = tuple(fields["target_names"])
    return sc.Verdict(**fields, ids=chunk.ids, groups=chunk.groups)
