"""A table of cells, which may be too long to hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import attrs
import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats import _limits
from spectracage_formats._cells import Notation, fold, is_missing, is_number, text
from spectracage_formats._wavelengths import Family, families


@attrs.frozen(eq=False, slots=False)
class Table:
    """Named columns, and blocks of rows whose index is the row's number in the user's file.

    All that is decided about a table is decided on its first block, ``head``.
    """

    name: str
    title: str
    columns: tuple[str, ...]
    head: pd.DataFrame
    rest: Iterator[pd.DataFrame] = attrs.Factory(lambda: iter(()))
    place: str = "row {} (from 0)"
    has_header: bool = True
    is_array: bool = False
    notes: list[str] = attrs.Factory(list)

    def blocks(self) -> Iterator[pd.DataFrame]:
        """Every block, once."""
        return chain([self.head], self.rest)

    def whole(self) -> Table:
        """The same table, with all its rows in ``head``."""
        blocks, size = [], 0
        for block in self.blocks():
            each = 2 * _limits.CELL_BYTES if is_untyped(block) else 8 * _limits.ARRAY_COST
            size += each * block.size
            _limits.require_room(size, self.title)
            blocks.append(block)
        return attrs.evolve(self, head=pd.concat(blocks)) if len(blocks) > 1 else self

    def where(self, row: int, column: int | None = None) -> str:
        place = self.place.format(row)
        return place if column is None else f"{place}, {self.label(column)}"

    def label(self, column: int) -> str:
        name = self.columns[column]
        return repr(name) if name and self.has_header else f"column {column}"

    @property
    def is_detail(self) -> bool:
        """A MATLAB struct is full of vectors, such as dates, that no message need list."""
        return self.is_array and len(self.columns) == 1 and "/" in self.name

    @cached_property
    def by_folded_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.columns):
            columns.setdefault(fold(name), []).append(column)
        return columns

    @cached_property
    def families(self) -> list[Family]:
        return families(self.columns) if self.has_header else []

    @cached_property
    def sample(self) -> sc.Array:
        """Some twenty thousand cells, from rows spread over the head."""
        step = max(1, len(self.head) // max(5, 20_000 // len(self.columns)))
        return self.head.iloc[::step].to_numpy(object)

    @cached_property
    def notation(self) -> Notation:
        return Notation.of(self.sample.flat)

    def is_blank(self, column: int) -> bool:
        is_named = self.has_header and self.columns[column]
        return not is_named and not any(map(text, self.head.iloc[:, column]))

    def holds_text(self, column: int) -> bool:
        filled = [cell for cell in self.sample[:50, column] if not is_missing(cell)]
        return 2 * sum(map(is_number, filled)) < len(filled)


def numbered(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The frames with rows numbered on from 0. An index that says more becomes a column."""
    start = 0
    for frame in frames:
        if frame.index.name is not None or frame.index.dtype.kind not in "iu":
            frame = frame.reset_index(names=frame.index.name or "id", allow_duplicates=True)
        yield frame.set_axis(np.arange(start, start + len(frame)))
        start += len(frame)


def is_untyped(block: pd.DataFrame) -> bool:
    """Whether every cell is a Python object, as those of text files and sheets are."""
    return set(block.dtypes) == {np.dtype(object)}


def positions(width: int) -> tuple[str, ...]:
    """Names for the columns of a table that has no header."""
    return tuple(map(str, range(width)))
