"""Reading a file of spectra, whole or in chunks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import attrs
import numpy as np
import spectracage as sc

from spectracage_formats import _limits
from spectracage_formats._layout import lay_out
from spectracage_formats._options import Options, PathLike, check
from spectracage_formats._rows import Rows
from spectracage_formats._summary import describe_layout


@attrs.frozen(eq=False, repr=False)
class Reading:
    """A file's ``data``, and a ``summary`` in short lines of what was taken and left out."""

    data: sc.Dataset
    summary: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.summary)


def read(path: PathLike, **options: Unpack[Options]) -> Reading:
    """Read spectra from text, a workbook, Parquet, npy, npz, HDF5 or MATLAB.

    A cell of the spectrum that is blank or no number becomes NaN. With a ``target``, rows that
    lack it or have no spectrum at all are left out; without one, every row is kept. If there is
    no id column, the ids are the rows' places in the file, from 0.

    Parameters
    ----------
    target, features : column or list of columns
        Names, patterns (``"Rrs_*"``), ranges (``"first:last"``, ``"900:1000"``), positions, or
        the name of a whole array. The features are by default the columns named like wavelengths.
    group, id : column
    where : mapping, or ``"column=value"``, or a list of those
        Keep only the rows with these values.
    targets_from : path
        Another file with the targets, joined by id, or in order if the two share no id.
    sigma : number, (features,), path or columns
    axis : (features,) or path
    expect : list of str
        A cage's feature names. Those columns are taken if they are there.
    sheet : str
        The sheet or array with the spectra.
    header : int
        The header's line number, from 1, or 0 if there is none.
    transpose : bool
        Whether each spectrum is a column.
    decimal : "." or ","
    """
    file = Path(path)
    if file.is_file():
        _limits.require_room(_limits.ARRAY_COST * file.stat().st_size, file.name)
    rows = _open(file, options)
    parts = []
    for part in rows:
        parts.append(part)
        _limits.require_room(_limits.ARRAY_COST * 8 * rows.kept * part.X.shape[1], file.name)
    return Reading(_concatenate(parts), _summary(rows, describe_layout(rows.layout)))


def read_chunks(
    path: PathLike, *, rows: int = 10_000, **options: Unpack[Options]
) -> Iterator[Reading]:
    """Read as ``read`` does, ``rows`` at a time; text, Parquet and npy in constant memory.

    Each summary covers what has been read so far, so the last is that of the whole file.
    """
    if rows < 1:
        raise sc.ConfigError(f"`rows` must be at least 1, got {rows}.")
    source = _open(Path(path), options)
    lines = describe_layout(source.layout)
    pending: list[sc.Dataset] = []
    for part in source:
        pending.append(part)
        # Some rows are always held back, so that the last chunk has the final summary.
        if sum(map(len, pending)) > rows:
            data, summary = _concatenate(pending), _summary(source, lines)
            *starts, last = range(0, len(data), rows)
            yield from (Reading(data[start : start + rows], summary) for start in starts)
            pending = [data[last:]]
    yield Reading(_concatenate(pending), _summary(source, lines))


def _open(path: Path, options: Options) -> Rows:
    check(options)
    return Rows(lay_out(path, options), options.get("decimal"))


def _summary(rows: Rows, layout: list[str]) -> tuple[str, ...]:
    main = rows.layout.main
    count = f"{rows.kept:,}" + (f" of {rows.seen:,}" if rows.kept < rows.seen else "")
    return (f"rows: {count} from {main.title}", *layout, *main.notes, *rows.notes())


def _concatenate(parts: list[sc.Dataset]) -> sc.Dataset:
    first = parts[0]
    if len(parts) == 1:
        return first
    names = ["X", "y", "groups", "ids"] + ["sigma"] * (
        first.sigma is not None and first.sigma.ndim == 2
    )
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in names
        if getattr(first, name) is not None
    }
    return attrs.evolve(first, **joined)
