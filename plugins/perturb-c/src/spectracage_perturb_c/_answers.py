"""A slow model's answers, from a file or a table, in the order of the probes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import spectracage as sc

KEY = "probe"
_TEXT = (".csv", ".tsv", ".txt", ".dat")


def as_answers(
    given: Any, probes: int, features: Sequence[str], notes: list[str]
) -> tuple[sc.Array, list[str] | None]:
    """The outputs, ``(probes, outputs)``, and their names if the table has any."""
    names = None
    if isinstance(given, str | os.PathLike):
        given, names = _read(Path(given), notes)
    elif hasattr(given, "iloc"):
        given, names = _from_pandas(given)
    try:
        table = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise sc.DataError(f"The answers must be numbers only: {error}.") from None
    table = table[:, None] if table.ndim == 1 else table
    key = None if table.ndim != 2 or not table.size else _key_column(table, names)
    if key is not None and len(absent := np.setdiff1d(np.arange(probes), table[:, key])):
        raise sc.DataError(
            f"The answers lack probe {absent[0]} ({len(absent):,} in all). Expected one row for "
            f"each of the {probes:,} probes, numbered from 0."
        )
    if table.ndim != 2 or len(table) != probes:
        raise sc.DataError(
            f"Expected one row of answers for each of the {probes:,} probes, "
            f"got shape {table.shape}."
        )
    outputs = [column for column in range(table.shape[1]) if column != key]
    if names is not None:
        # Outputs are often written beside the probes, whose own columns answer nothing.
        echoed = set(map(names.index, features)) if set(features) <= set(names) else set()
        outputs = [c for c in outputs if c not in echoed and names[c].casefold() != KEY]
        names = [names[column] for column in outputs]
    if not outputs:
        raise sc.DataError(
            f"The answers need a column for each output, beside {KEY!r} and any of the probes' own."
        )
    table = table[:, outputs][slice(None) if key is None else table[:, key].argsort()]
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise sc.ModelError(f"The answer to probe {bad[0]} is NaN or infinite ({len(bad)} in all).")
    return table, names


def _key_column(table: sc.Array, names: list[str] | None) -> int | None:
    if names is not None:
        return next((column for column, name in enumerate(names) if name.casefold() == KEY), None)
    return 0 if table.shape[1] > 1 and _numbers_rows(table[:, 0]) else None


def _numbers_rows(values: Any) -> bool:
    return set(values.tolist()) == set(range(len(values)))


def _from_pandas(given: Any) -> tuple[Any, list[str]]:
    frame = given if given.ndim == 2 else given.to_frame("y" if given.name is None else given.name)
    if str(frame.index.name).casefold() == KEY:
        frame = frame.reset_index(allow_duplicates=True)
    # This is what pandas calls an index that it once wrote to a file.
    frame = frame.loc[:, [not str(name).startswith("Unnamed: ") for name in frame.columns]]
    names = [str(name).strip() for name in frame.columns]
    shuffled = _numbers_rows(frame.index) and not frame.index.is_monotonic_increasing
    if shuffled and KEY not in map(str.casefold, names):
        raise sc.DataError(
            f"The answers' index is out of order. If it numbers the probes, name it {KEY!r}. "
            "If the rows are in the order of the probes, pass them as an array."
        )
    return frame, names


def _read(path: Path, notes: list[str]) -> tuple[Any, list[str] | None]:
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
    return _columns(path.name, header, rows, notes)


def _columns(
    file: str, header: list[str], rows: Iterable[tuple[int, list[str]]], notes: list[str]
) -> tuple[sc.Array, list[str]]:
    """The named columns as numbers. One with no digit at all holds remarks, and is left out."""
    numbers: dict[int, list[float]] = {column: [] for column, name in enumerate(header) if name}
    faults: dict[int, tuple[int, str]] = {}
    has_digits = {column for column in numbers if header[column].casefold() == KEY}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise sc.DataError(
                f"{file}, line {line}: expected {len(header)} cells, as in the header, "
                f"got {' | '.join(cells)[:80]!r}."
            )
        for column, values in numbers.items() if any(cells) else ():
            cell = cells[column] if column < len(cells) else ""
            try:
                values.append(float(cell))
            except ValueError:
                faults.setdefault(column, (line, cell))
                if any(map(str.isdigit, cell)):
                    has_digits.add(column)
    for column, (line, cell) in faults.items():
        if numbers.pop(column) or column in has_digits:
            raise sc.DataError(
                f"{file}, line {line}: expected a number with a decimal point in the column "
                f"{header[column]!r}, got {cell[:80]!r}. Correct it, or remove the column if it "
                "is not an output."
            )
        notes.append(f"The column {header[column]!r} of {file} has no numbers, and is left out.")
    return np.transpose(list(numbers.values())), [header[column] for column in numbers]
