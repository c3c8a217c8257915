"""Matching the rows of another sheet, array or file to the spectra."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from operator import ne

import attrs
import numpy as np
import spectracage as sc

from spectracage_formats._block import Block
from spectracage_formats._cells import is_missing, listing, text
from spectracage_formats._repeats import AS_REPEATS, are_repeats, sample_of, without_suffix
from spectracage_formats._select import by_name, counts_rows, guess_id, is_index_name
from spectracage_formats._summary import Tally
from spectracage_formats._table import Table, positions

UNMATCHED = -1


@attrs.frozen(eq=False)
class Join:
    """Rows of ``side`` for blocks of ``main``: by id where both have one, else in their order."""

    main: Table
    side: Table
    main_key: int | None = None
    side_key: int | None = None
    row_of_key: dict[str, int] = attrs.Factory(dict)
    #: What ``side`` calls an id of ``main``, where that is no file of a folder.
    shortened: Callable[[str], str] = str
    #: The columns that are wanted of ``side``.
    used: list[int] = attrs.Factory(list)
    #: How often each row of ``side``, or UNMATCHED, has been given out.
    given: Counter[int] = attrs.Factory(Counter)

    @classmethod
    def of(
        cls,
        main: Table,
        side: Table,
        main_id: int | None,
        side_id: int | None,
        used: list[int],
        is_given: bool,
    ) -> Join:
        """``used`` are the columns wanted of ``side``. ``is_given`` if the user named the id."""
        side.require_sound(side.head)
        keys = _file_keys(main, side, side_id, used) or _key_columns(
            main, side, main_id, used, is_given
        )
        if keys is None:
            _require_same_gaps(main, side)
            _require_unshuffled(main, side, used)
            return cls(main, side)
        main_keys, side_keys = _keys(main.head, keys[0]), _keys(side.head, keys[1])
        if main.aliases:
            side_keys = list(map(_file_key, side_keys))
        values = side.head.cells(used)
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
        shortened = str if main.aliases else _shortening(main_keys, row_of_key)
        return cls(main, side, *keys, row_of_key, shortened, used)

    def __str__(self) -> str:
        if self.main_key is None or self.side_key is None:
            return f"joined: {self.side.title}, row by row"
        how = AS_REPEATS if self.shortened is sample_of else ""
        return f"joined: {self.side.title}, by {self.side.label(self.side_key)}{how}"

    def rows(self, block: Block, start: int) -> Block:
        """One row of ``side`` for each row of the block. A blank one has the index UNMATCHED."""
        if self.main_key is None:
            found = np.arange(start, start + len(block))
            found[found >= len(self.side.head)] = UNMATCHED
        else:
            found = np.array([*map(self._row_of, block.texts(self.main_key))], dtype=int)
            self.given.update(found.tolist())
        rows = self.side.head[found]
        if (found != UNMATCHED).all():
            return rows
        cells = rows.cells().astype(object)
        cells[found == UNMATCHED] = ""
        return Block(np.where(found == UNMATCHED, UNMATCHED, rows.index), cells)

    def lists(self, names: Iterable[str]) -> bool:
        """Whether ``side`` has a row for any of these files or ids."""
        return not self.row_of_key.keys().isdisjoint(map(_file_key, names))

    def _row_of(self, id: str) -> int:
        names = self.main.aliases.get(id)
        keys = map(_file_key, names) if names else [_key(self.shortened(id))]
        return next((self.row_of_key[key] for key in keys if key in self.row_of_key), UNMATCHED)

    def finish(self, tally: Tally) -> None:
        """After the last row: refuse a join that failed, and name the values that found no row."""
        rows, matched = tally.seen, self.given.keys() - {UNMATCHED}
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
        if spare := self._spare_ids():
            tally.note(f"ids in {self.side.title} with no spectrum", len(spare), map(repr, spare))
            # A sheet may well list more samples. With rows left over on both sides, ids may differ.
            if self.given[UNMATCHED]:
                sc.warn(
                    f"{len(spare):,} of the ids in {self.side.title} match no spectrum, so their "
                    f"values are not used: {listing(spare, most=5)}. Check how they are spelled "
                    f"in {self.main.title}."
                )

    def _spare_ids(self) -> list[str]:
        """The ids in ``side`` that have values, and were never asked for."""
        if self.side_key is None:
            return []
        ids = self.side.head.texts(self.side_key)
        values = self.side.head.cells([column for column in self.used if column != self.side_key])
        rows = [*self.row_of_key.values(), *(row for row, id in enumerate(ids) if not id)]
        spare = (row for row in rows if row not in self.given)
        return [ids[row] for row in spare if not all(map(is_missing, values[row]))]


def _shortening(ids: list[str], listed: dict[str, int]) -> Callable[[str], str]:
    """One way for all ids, so that a row without a value never gets that of a shorter name."""
    ways: list[Callable[[str], str]] = [str, without_suffix]
    for shortened in ways:
        if any(_key(shortened(id)) in listed for id in ids):
            return shortened
    return sample_of if are_repeats(ids, lambda name: _key(name) in listed) else str


def _file_keys(
    main: Table, side: Table, given: int | None, used: list[int]
) -> tuple[int, int] | None:
    """Where the ids are file names: the lab's column that holds most of them, whatever its name."""
    if not main.aliases:
        return None
    names = {_file_key(name) for names in main.aliases.values() for name in names}
    taken = set(used)
    free = [column for column in side.filled if column not in taken or side.holds_text(column)]
    likely = guess_id(side, used)

    def merit(column: int) -> tuple[bool, int, bool]:
        shared = len(names & set(map(_file_key, side.head.texts(column))))
        return column == given, shared, column == likely

    if given is None and not free:
        raise sc.DataError(f"{side.title} needs a column with the names of the files.")
    return 0, max(free if given is None else [given], key=merit)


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
    if main_id is None:
        return
    ours = set(_keys(main.head, main_id))
    if _numbers_rows(main, main_id):
        if side_id is not None and _are_its_ids(main, ours, side, side_id):
            yield main_id, side_id
        return
    for column in sorted(set(range(len(side.columns))).difference(used)):
        if not counts_rows(side, column) and ours == set(_keys(side.head, column)):
            yield main_id, column
    if side_id is not None and not _numbers_rows(side, side_id):
        yield main_id, side_id


def _are_its_ids(main: Table, numbers: set[str], side: Table, side_id: int) -> bool:
    """Whether unnamed numbers, such as a DataFrame's index, are the ids in the other table."""
    theirs = set(_keys(side.head, side_id))
    if _numbers_rows(side, side_id) or "0" in numbers - theirs or numbers.isdisjoint(theirs):
        return False
    if not numbers <= theirs:
        raise sc.DataError(
            f"Only some of the row numbers of {main.title} are ids in {side.title}. If they are "
            f"ids, name their column {side.columns[side_id]!r}; if not, remove it."
        )
    return True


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


def _require_unshuffled(main: Table, side: Table, used: list[int]) -> None:
    """Rows without ids are numbered from 0, so a table with just those ids may mean them."""
    column = guess_id(side, used)
    ids = [] if column is None or side.is_array else _keys(side.head, column)
    if sorted(ids) == sorted(places := positions(len(ids))) and tuple(ids) != places:
        raise sc.DataError(
            f"{side.title} has ids from 0 in another order, and {main.title} has none. Sort it by "
            "them if they number the spectra, or remove them if its rows are in the right order."
        )


def _require_same_gaps(main: Table, side: Table) -> None:
    """Empty rows at different places in the two would shift the rows between those places."""
    ours, theirs = (np.diff(table.head.index) > 1 for table in (main, side))
    if len(ours) == len(theirs) and ours.any() and theirs.any() and (ours != theirs).any():
        raise sc.DataError(
            f"{main.title} and {side.title} have empty rows in different places, so they cannot "
            "be matched in order. Give both an id column with the same name."
        )


def _keys(block: Block, column: int) -> list[str]:
    return list(map(_key, block.texts(column)))


def _key(label: str) -> str:
    """A spreadsheet turns the id 007 into 7, and pandas turns 7 into 7.0."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", label)


def _file_key(name: str) -> str:
    """Windows does not mind case, and writes its own slash."""
    return _key(name.casefold().replace("\\", "/"))
