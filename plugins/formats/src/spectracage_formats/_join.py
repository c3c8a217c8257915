"""Matching the rows of another sheet, array or file to the spectra."""

from __future__ import annotations

import re
from collections.abc import Iterator
from operator import ne

import attrs
import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._cells import listing, text
from spectracage_formats._select import by_name, counts_rows, guess_id, is_index_name
from spectracage_formats._table import Table

UNMATCHED = -1


@attrs.frozen(eq=False)
class Join:
    """Rows of ``side`` for blocks of ``main``: by id where both have one, else in their order."""

    main: Table
    side: Table
    main_key: int | None = None
    side_key: int | None = None
    row_of_key: dict[str, int] = attrs.Factory(dict)

    @classmethod
    def of(
        cls, main: Table, side: Table, main_id: int | None, used: list[int], is_given: bool
    ) -> Join:
        """``used`` are the columns wanted of ``side``. ``is_given`` if the user named the id."""
        keys = _key_columns(main, side, main_id, used, is_given)
        if keys is None:
            _require_same_gaps(main, side)
            return cls(main, side)
        main_keys, side_keys = _keys(main.head, keys[0]), _keys(side.head, keys[1])
        values = side.head.iloc[:, used].to_numpy(object)
        row_of_key: dict[str, int] = {}
        for row, key in enumerate(side_keys):
            first = row_of_key.setdefault(key, row) if key else row
            if list(map(text, values[first])) == list(map(text, values[row])):
                continue
            if main_keys == side_keys:  # Repeats, listed alike in both.
                return cls(main, side)
            places = " and ".join(side.where(side.head.index[at]) for at in (first, row))
            raise sc.DataError(
                f"{side.title} gives id {key!r} different values, in {places}. Keep one of them."
            )
        return cls(main, side, *keys, row_of_key)

    def __str__(self) -> str:
        if self.main_key is None or self.side_key is None:
            return f"joined: {self.side.title}, row by row"
        return f"joined: {self.side.title}, by {self.side.label(self.side_key)}"

    def rows(self, block: pd.DataFrame, start: int) -> pd.DataFrame:
        """One row of ``side`` for each row of the block. A blank one has the index UNMATCHED."""
        if self.main_key is None:
            found = np.arange(start, start + len(block))
            found[found >= len(self.side.head)] = UNMATCHED
        else:
            keys = _keys(block, self.main_key)
            found = np.array([self.row_of_key.get(key, UNMATCHED) for key in keys], dtype=int)
        return self.side.head.reindex(np.where(found < 0, UNMATCHED, self.side.head.index[found]))

    def require_complete(self, rows: int, matched: int) -> None:
        if self.main_key is None and rows != len(self.side.head):
            raise sc.DataError(
                f"{self.main.title} has {rows:,} rows and {self.side.title} has "
                f"{len(self.side.head):,}, so they cannot be matched in order. Give both an id "
                "column with the same name, write NA in rows that are empty, or set `transpose` if "
                "each spectrum is a column."
            )
        if self.main_key is not None and not matched:
            ours = listing(_keys(self.main.head, self.main_key), most=3)
            raise sc.DataError(
                f"No id in {self.main.title} ({ours}) is in {self.side.title} "
                f"({listing(self.row_of_key, most=3)}). Name the shared column with `id`, or "
                "remove one table's ids to join them in order."
            )


def _key_columns(
    main: Table, side: Table, main_id: int | None, used: list[int], is_given: bool
) -> tuple[int, int] | None:
    if main.is_array and side.is_array:
        return None
    keys = next(_possible_keys(main, side, main_id, used), None)
    # Two tables that merely number their own rows are joined in order, which needs the same check.
    is_in_order = keys is None or (
        not is_given and counts_rows(main, keys[0]) and counts_rows(side, keys[1])
    )
    if is_in_order and main.has_header and side.has_header:
        _require_same_order(main, side, keys)
    return keys


def _possible_keys(
    main: Table, side: Table, main_id: int | None, used: list[int]
) -> Iterator[tuple[int, int]]:
    """Pairs of columns to join by, the surest first."""
    side_id = guess_id(side, used)
    if main.has_header and side.has_header:
        if main_id is not None and (same := by_name(side, main.columns[main_id])):
            yield main_id, same[0]
        if side_id is not None and (same := by_name(main, side.columns[side_id])):
            yield same[0], side_id
    if main_id is None or _numbers_rows(main, main_id):
        return
    ours = set(_keys(main.head, main_id))
    for column in range(len(side.columns)):
        is_free = column not in used and not counts_rows(side, column)
        if is_free and ours == set(_keys(side.head, column)):
            yield main_id, column
    if side_id is not None and not _numbers_rows(side, side_id):
        yield main_id, side_id


def _numbers_rows(table: Table, column: int) -> bool:
    """Row numbers from 0 would match another column's numbers from 1, one row off."""
    is_unnamed = not table.has_header or is_index_name(table.columns[column])
    return is_unnamed and not table.holds_text(column)


def _require_same_order(main: Table, side: Table, keys: tuple[int, int] | None) -> None:
    for theirs, name in enumerate(side.columns):
        ours = by_name(main, name) if name and not (keys and keys[1] == theirs) else []
        if not ours or (counts_rows(main, ours[0]) and counts_rows(side, theirs)):
            continue
        if any(map(ne, _keys(main.head, ours[0]), _keys(side.head, theirs))):
            raise sc.DataError(
                f"{main.title} and {side.title} both have {name!r}, but not in the same "
                "order. Name the column to join them by with `id`."
            )
        return


def _require_same_gaps(main: Table, side: Table) -> None:
    """Empty rows at different places in the two would shift the rows between those places."""
    ours, theirs = (np.diff(table.head.index) > 1 for table in (main, side))
    if len(ours) == len(theirs) and ours.any() and theirs.any() and (ours != theirs).any():
        raise sc.DataError(
            f"{main.title} and {side.title} have empty rows in different places, so they cannot "
            "be matched in order. Give both an id column with the same name."
        )


def _keys(frame: pd.DataFrame, column: int) -> list[str]:
    """A spreadsheet turns the id 007 into 7, and pandas turns 7 into 7.0."""
    labels = map(text, frame.iloc[:, column])
    return [re.sub(r"^0*(\d+)(\.0)?$", r"\1", label) for label in labels]
