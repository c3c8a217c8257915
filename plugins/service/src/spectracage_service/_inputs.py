"""Spectra that are ready to be judged, and making them from files."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import spectracage as sc

from spectracage_service._apart import Limits, read_apart

Adapt = Callable[[sc.Dataset], sc.Dataset]


@attrs.frozen(eq=False)
class Input:
    """``data`` has the cage's columns, and ``checksum`` is of the bytes that it came from."""

    data: sc.Dataset
    ids: Sequence[str | int]
    checksum: str
    groups: Sequence[str | int] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, rows: list[int]) -> Input:
        groups = None if self.groups is None else [self.groups[row] for row in rows]
        return Input(self.data[rows], [self.ids[row] for row in rows], self.checksum, groups)


@attrs.frozen(eq=False)
class Reader:
    """``keywords`` are those of ``spectracage_formats.read``, and ``adapt`` may resample."""

    cage: sc.Cage
    keywords: Mapping[str, Any] = attrs.field(factory=dict)
    adapt: Adapt | None = None

    def aligned(self, data: sc.Dataset) -> sc.Dataset:
        return self.cage.align(data if self.adapt is None else self.adapt(data))

    def read(self, path: Path, name: str, checksum: str, limits: Limits) -> Input:
        """A file's spectra, or one row that says why it has none."""
        try:
            data = read_apart(path, {"expect": self.cage.feature_names, **self.keywords}, limits)
            ids = [plain(str(one)) for one in np.asarray(data.ids)]
            groups = None if data.groups is None else data.groups.tolist()
            data = self.aligned(data)
        except Exception as error:  # whatever is wrong with one file, the next is still judged
            why = str(error) if isinstance(error, sc.SpectracageError) else repr(error)
            return self.refused(name, checksum, why.replace(str(path), name))
        is_unnamed = ids == [plain(path.name)]
        return Input(data, [name if is_unnamed else f"{name}:{id}" for id in ids], checksum, groups)

    def refused(self, name: str, checksum: str, why: str) -> Input:
        return Input(unreadable_row(self.cage, plain(why).removesuffix(".")), [name], checksum)


def unreadable_row(cage: sc.Cage, why: str) -> sc.Dataset:
    # With a σ, since a cage whose calibration rows had their own takes no row without.
    blank = np.full((1, len(cage.sigma)), np.nan)
    return sc.Dataset(blank, sigma=cage.sigma, unreadable=[why])


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprints(given: Input) -> list[bytes]:
    """A short key for each spectrum. A row that could not be read is known by its file."""
    data = given.data
    faults = [""] * len(data) if data.unreadable is None else data.unreadable.tolist()
    return [
        digest((given.checksum if len(data) == 1 else why).encode() if why else x.tobytes())
        for x, why in zip(data.X, faults, strict=True)
    ]


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def plain(text: str) -> str:
    """Without the lone surrogates that stand for a file name's undecodable bytes."""
    return text.encode(errors="backslashreplace").decode()
