"""A slow model's answers, from a file or a table, in the order of the probes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import spectracage as sc

KEY = "probe"
_TEXT = (".csv", ".tsv", ".txt", ".dat")


def as_answers(given: Any, probes: int) -> tuple[sc.Array, list[str] | None]:
    """The outputs, ``(probes, outputs)``, and their names if the table has any."""
    names = None
    if isinstance(given, str | os.PathLike):
        given, names = _read(Path(given))
    elif hasattr(given, "columns"):
        given = given.reset_index() if str(given.index.name).casefold() == KEY else given
        names = [str(name).strip() for name in given.columns]
    try:
        table = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise sc.DataError(f"The answers must be numbers only: {error}.") from None
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or len(table) != probes:
        raise sc.DataError(
            f"Expected one row of answers for each of the {probes:,} probes, "
            f"got shape {table.shape}."
        )
    if names is not None and KEY in (folded := [name.casefold() for name in names]):
        keys = table[:, folded.index(KEY)]
        if len(absent := np.setdiff1d(np.arange(probes), keys)):
            raise sc.DataError(f"The answers lack probe {absent[0]}, of 0 to {probes - 1}.")
        outputs = [column for column, name in enumerate(folded) if name != KEY]
        table, names = table[np.argsort(keys)][:, outputs], [names[column] for column in outputs]
    if not table.size:
        raise sc.DataError(f"The answers need a column for each output beside {KEY!r}.")
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise sc.ModelError(f"The answer to probe {bad[0]} is NaN or infinite ({len(bad)} in all).")
    return table, names


def _read(path: Path) -> tuple[Any, list[str] | None]:
    if not path.is_file():
        raise sc.DataError(f"There is no file of answers at {path}.")
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path, mmap_mode="r", allow_pickle=False), None
        except (ValueError, EOFError) as error:
            raise sc.DataError(f"{path.name} is not a plain numpy array: {error}") from None
    if path.suffix.lower() not in _TEXT:
        raise sc.DataError(f"Expected answers in a .npy or .csv file, got {path.name}.")
    lines = sc.hooks().hook.spectracage_read(path=path)
    if lines is None:
        raise sc.PluginError(
            f"No installed plugin reads {path.name}. Save the answers as .npy, or from the "
            "checkout run: pip install ./plugins/formats"
        )
    rows = ((number, [cell.strip() for cell in cells]) for number, cells in enumerate(lines, 1))
    header = next(
        (cells for _, cells in rows if KEY in map(str.casefold, cells) and cells[1:]), None
    )
    if header is None:
        raise sc.DataError(
            f"{path.name} needs a header with the column {KEY!r}, as in probes.csv, and one column "
            "for each output."
        )
    named = [column for column, name in enumerate(header) if name]
    table = []
    for number, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise ValueError
            if any(cells):
                table.append([float(cells[column]) for column in named])
        except (ValueError, IndexError):
            raise sc.DataError(
                f"{path.name}, line {number}: expected {len(named)} numbers with decimal points, "
                f"got {' | '.join(cells)[:80]!r}."
            ) from None
    return table, [header[column] for column in named]
