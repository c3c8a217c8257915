"""A table of cells, which may be too long to hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, SupportsIndex

import attrs
import numpy as np
import spectracage as sc

from spectracage_formats import _limits
from spectracage_formats._block import Block
from spectracage_formats._cells import Notation, fold, is_ambiguous, is_number, is_word, text
from spectracage_formats._wavelengths import FEW, Family, families, names_errors

_ROW_CURE = (
    "The file may be cut off. If not, write NA for a missing value, and quote text that holds the "
    "separator."
)


@attrs.frozen(eq=False, slots=False)
class Table:
    """Named columns, and blocks of rows. All that is decided is decided on the first, ``head``.

    Attributes
    ----------
    name, title, file
        The sheet's or array's name, if it has one; what messages call the table; its file's name.
    place
        How messages give a row's number. If empty, they give its first cell.
    decimal, spelled
        The decimal mark that the user gave; and some cells as typed, which may show it.
    above, units
        The rows above the header, and the row of units below it.
    axis, unit, quantity
        Each column's wavelength (NaN for none) and what is measured, where more than the
        columns' names says so.
    values_name
        The column of a long table that the spectra were gathered from.
    aliases
        Where the ids are file names: what else a lab sheet may call each.
    """

    name: str
    title: str
    columns: tuple[str, ...]
    head: Block
    rest: Iterator[Block] = attrs.Factory(lambda: iter(()))
    place: str = "row {} (from 0)"
    file: str = ""
    has_header: bool = True
    is_array: bool = False
    is_hidden: bool = False
    decimal: str | None = None
    spelled: Sequence[Any] = ()
    above: Sequence[Sequence[str]] = ()
    units: Sequence[str] = ()
    axis: sc.Array | None = None
    unit: str | None = None
    quantity: str | None = None
    values_name: str = ""
    aliases: dict[str, list[str]] = attrs.Factory(dict)
    notes: list[str] = attrs.Factory(list)

    def blocks(self) -> Iterator[Block]:
        """Every block, once."""
        return chain([self.head], self.rest)

    def whole(self) -> Table:
        """The same table, with all its rows in ``head``."""
        blocks, size = [], 0
        for block in self.blocks():
            each = (
                2 * _limits.CELL_BYTES if block.matrix.dtype == object else 8 * _limits.ARRAY_COST
            )
            size += each * block.matrix.size + _limits.CELL_BYTES * len(block) * len(block.apart)
            _limits.require_room(size, self.title)
            blocks.append(block)
        return attrs.evolve(self, head=Block.joined(blocks)) if len(blocks) > 1 else self

    def numbers(self, columns: Sequence[int], block: Block | None = None) -> sc.Array:
        """(rows, columns) of the block, by default the head. NaN where a cell is no number."""
        block = self.head if block is None else block
        if (dtype := block.matrix.dtype).kind in "mMc":
            raise sc.DataError(f"{self.title} must hold real numbers, got {dtype}.")
        values = block.numbers(columns, self.notation)
        if self.notation.decimal is None and block.has_text and np.isnan(values).any():
            cells = block.cells(columns)
            for row, place in np.argwhere(np.isnan(values)):
                if is_ambiguous(cells[row, place]):
                    raise sc.DataError(
                        f"{self.title}, {self.quote(block, row, columns[place])}. Set `decimal` "
                        "to ',' if that is a decimal comma, or to '.' if it marks thousands."
                    )
        return values

    def require_sound(self, block: Block) -> None:
        for row in np.flatnonzero(block.is_broken)[:1]:
            cure = _ROW_CURE if self.place else "Mend the file, or take it out."
            raise sc.DataError(f"{self.title}: {block.faults[row]}. {cure}")

    def name_row(self, block: Block, row: SupportsIndex) -> str:
        return self.where(block.index[int(row)]) if self.place else block[[row]].texts(0)[0]

    def where(self, row: int, column: int | None = None) -> str:
        place = self.place.format(row)
        return place if column is None else f"{place}, {self.label(column)}"

    def quote(self, block: Block, row: SupportsIndex, column: int) -> str:
        cell = block[[row]].texts(column)[0][:40]
        return f"{self.where(block.index[int(row)], column)} is {repr(cell) if cell else 'blank'}"

    def label(self, column: int) -> str:
        name = self.columns[column]
        return repr(name) if name and self.has_header else f"column {column}"

    def heading(self, column: int) -> str:
        """The column's name with its unit, or nothing if there is no header."""
        name = self.columns[column] if self.has_header else ""
        return f"{name} {self.units[column]}".strip() if self.units else name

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
        if self.axis is None or not (on_axis := np.isfinite(self.axis)).any():
            return families(self.columns) if self.has_header else []
        spectrum = Family("*", np.flatnonzero(on_axis).tolist(), self.axis[on_axis], self.unit)
        others = families(["" if on else n for n, on in zip(self.columns, on_axis, strict=True)])
        return [spectrum, *(family for family in others if names_errors(family.pattern))]

    @cached_property
    def long_run(self) -> frozenset[int]:
        """The numbered columns that are too many to be anything but a spectrum."""
        columns = self.families[0].columns if self.families else []
        return frozenset(columns if len(columns) > FEW else ())

    @cached_property
    def filled(self) -> list[int]:
        """The columns with a name, or with more cells than a remark or two would fill."""
        named = self.columns if self.has_header else [""] * len(self.columns)
        return [column for column, name in enumerate(named) if name or self._is_filled(column)]

    def _is_filled(self, column: int) -> bool:
        if not self.has_header:
            return any(map(text, self.head.column(column)))
        cells = self.head[:1000].texts(column)
        return sum(map(bool, cells)) > len(cells) // 10

    @cached_property
    def sample(self) -> sc.Array:
        """Some ten thousand cells, from rows spread over the head."""
        step = max(1, len(self.head) // min(100, max(5, 10_000 // len(self.columns))))
        return self.head[::step].cells()

    @cached_property
    def notation(self) -> Notation:
        if self.decimal or not self.head.has_text:
            return Notation(self.decimal, has_thousands=True)
        is_parsed = self.head.matrix.dtype.kind == "f"
        cells = self.head[:200].cells([*self.head.apart]) if is_parsed else self.sample
        return Notation.of([*self.spelled, *cells.ravel().tolist()])

    def holds_text(self, column: int) -> bool:
        if self.head.column(column).dtype.kind in "fiu":
            return False
        cells = self.head.column(column)[:: max(1, len(self.head) // 30)].tolist()
        words = sum(is_word(cell) and not isinstance(cell, float) for cell in cells)
        return words > 0 and words > sum(map(is_number, cells))


def aliases(file: str, *others: str) -> list[str]:
    """What a lab sheet may call a file, the most exact first."""
    path, plain = PurePosixPath(file), PurePosixPath(file.removesuffix(".gz"))
    names = [file, str(plain.with_suffix("")), path.name, plain.stem, *others]
    return list(dict.fromkeys(filter(None, names)))


def positions(width: int) -> tuple[str, ...]:
    """Names for the columns of a table that has no header."""
    return tuple(map(str, range(width)))
