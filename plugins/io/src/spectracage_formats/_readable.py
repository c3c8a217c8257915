"""A table of verdicts as people read it: the answer first, with the digits that mean something."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from spectracage import Array

from spectracage_formats._options import PathLike
from spectracage_formats._write import Column, Frame, parts_of, write_columns

#: They stay where they lead a table.
_LABELS = ("number", "time", "id", "row")
_OUTCOMES = ("accepted", "decision", "reason", "decision_reason", "flags")
_BOUNDS = ("lower", "upper", "joint_lower", "joint_upper")
#: For each error, the values that it is the error of. All are followed by a target's name.
_VALUES_OF = {
    "expected_error": ("prediction", *_BOUNDS, "effect"),
    "fallback_error": ("fallback",),
    "repaired_expected_error": ("repaired_prediction", "repaired_lower", "repaired_upper"),
}


def write_verdicts(frames: Frame | Iterable[Frame], path: PathLike) -> int:
    """Write a table of verdicts, with the id, value, error, verdict, decision and reason first.

    Parameters
    ----------
    frames
        What ``verdict.to_frame()`` or ``verdict.columns()`` gives, with any further columns, or a
        stream of such tables.
    path
        A .csv file has each value to the second digit of its error. A .parquet file has all digits.

    Returns
    -------
    int
        The number of rows.
    """
    parts = map(_answer_first, parts_of(frames))
    is_for_people = Path(path).suffix.lower() == ".csv"
    return write_columns(map(_rounded, parts) if is_for_people else parts, path)


def _targets(names: Collection[Any]) -> Iterator[str]:
    for name in map(str, names):
        target = name.removeprefix("prediction_")
        if target != name and f"expected_error_{target}" in names:
            yield target


def _answer_first(part: list[Column]) -> list[Column]:
    names = dict.fromkeys(column.name for column in part if not column.is_index)

    def of_each_target(*keys: str) -> list[str]:
        return [f"{key}_{target}" for target in _targets(names) for key in keys]

    first = [
        *takewhile(_LABELS.__contains__, names),
        *of_each_target("prediction", "expected_error"),
        *_OUTCOMES,
        *of_each_target("fallback", "fallback_error"),
    ]
    places = {name: place for place, name in enumerate(dict.fromkeys([*first, *names]))}
    return sorted(part, key=lambda column: -1 if column.is_index else places[column.name])


def _rounded(part: list[Column]) -> list[Column]:
    by_name = {column.name: column for column in part}
    errors: dict[str, Array] = {}
    for target in _targets(by_name):
        for error_key, value_keys in _VALUES_OF.items():
            if error := by_name.get(f"{error_key}_{target}"):
                names = (f"{key}_{target}" for key in (error_key, *value_keys))
                errors |= dict.fromkeys(names, error.cells().astype(float))
    return [
        one._replace(values=_to_the_error(one.cells().astype(float), errors[one.name]))
        if one.name in errors
        else one
        for one in part
    ]


def _to_the_error(values: Array, error: Array) -> Array:
    """To the error's second digit. A value whose error is not known keeps all of its own."""
    with np.errstate(all="ignore"):
        decimals = 1 - np.floor(np.log10(error))
        # Under a huge error a value keeps its units, or two digits, so that it is not just 0.
        decimals = np.maximum(decimals, np.minimum(1 - np.floor(np.log10(np.abs(values))), 0))
        scale = 10.0 ** np.abs(decimals)
        fine, coarse = np.round(values * scale) / scale, np.round(values / scale) * scale
        rounded = np.where(decimals > 0, fine, coarse) + 0.0  # no minus zero
    return np.where(np.isfinite(rounded) & np.isfinite(error), rounded, values)
