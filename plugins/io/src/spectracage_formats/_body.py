"""From rows of cells, as in a text file or a sheet, to a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import attrs
import numpy as np
import spectracage as sc

from spectracage_formats._block import Block
from spectracage_formats._cells import Notation, fold, is_number, is_word, text
from spectracage_formats._formulas import unescaped
from spectracage_formats._header import (
    COMMENT_MARKS,
    Header,
    Row,
    filled_width,
    find_header,
    first_rows,
    is_comment,
)
from spectracage_formats._limits import block_rows
from spectracage_formats._options import Options, conditions, selectors
from spectracage_formats._select import is_key_name
from spectracage_formats._table import Table, positions
from spectracage_formats._text import TextFile, Types
from spectracage_formats._wavelengths import FEW

#: A number that would not survive as a float: 007, or a bar code.
_CODE = re.compile(r"0\d|\d{15}")
_COMMENT = re.compile("|".join(re.escape(f"\n{mark}") for mark in COMMENT_MARKS))


def table_of_cells(
    cells: Iterable[Sequence[Any]], name: str, title: str, options: Options
) -> Table | None:
    """The table below the header, or None if all is blank."""
    place, header = "row {}" if name else "line {}", options.get("header")
    rows = enumerate(map(list, cells), 1)
    if not (head := first_rows(rows, header)):
        return None
    top = find_header(head, header, title, place)
    below = [row for row in head if row[0] > top.end]
    if not below:
        return None
    body = _Body(top, [row for _, row in below if len(row) == top.width], title, place)
    spelled = [cell for row in body.usual[:12] for cell in row[:50]]
    parts: Iterable[Block | list[Row]]
    if isinstance(cells, TextFile):
        decimal = options.get("decimal") or Notation.of(spelled).decimal or "."
        skip = below[0][0] - 1  # The header may run over several lines.
        parts = cells.body(skip, Types(body.numeric(options), decimal), body.is_tidy)
    else:
        rest = chain(below, rows)
        parts = iter(lambda: list(islice(rest, block_rows(top.width))), [])
    blocks: Iterator[Block] = filter(None, map(body.block, parts))
    if (first := next(blocks, None)) is None:
        return None
    return Table(
        name,
        title,
        tuple(map(unescaped, top.names or positions(top.width))),
        first,
        blocks,
        place,
        has_header=top.names is not None,
        spelled=spelled,
        above=top.above,
        units=top.units,
        notes=top.notes,
    )


@attrs.define
class _Body:
    """Tells the rows of data from remarks, and lines them up with the ``usual`` ones."""

    header: Header
    usual: list[list[Any]]
    title: str
    place: str
    named: set[str] = attrs.Factory(lambda self: set(self.header.cells) - {""}, takes_self=True)
    has_remarks: bool = False

    def numeric(self, options: Options) -> list[bool]:
        """The columns that may be parsed as numbers. A label has to stay as it was typed."""
        given = selectors(options.get("id")) + selectors(options.get("group"))
        labels, width = {*map(fold, [*given, *conditions(options)])}, self.header.width

        def is_numeric(column: int, name: str) -> bool:
            if is_key_name(name) or labels & {fold(name), str(column), str(column - width)}:
                return False
            # Labels lie at the ends of a row, so the columns between need less proof.
            rows = self.usual[:2] if FEW < column < width - FEW else self.usual
            return not any(is_word(row[column]) or _CODE.match(row[column]) for row in rows)

        names = self.header.names or positions(width)
        return [column > 0 and is_numeric(column, name) for column, name in enumerate(names)]

    def is_tidy(self, block: Block) -> bool:
        """Whether no row can be empty, a remark or another header."""
        firsts = block.texts(0)
        if not self.named.isdisjoint(firsts) or _COMMENT.search("\n".join(["", *firsts])):
            return False
        unlabelled = block[[] if all(firsts) else [not first for first in firsts]].cells()
        can_be_header = self.header.cells[:1] == [""]
        return all(any(map(is_number, row)) and not can_be_header for row in unlabelled)

    def block(self, part: Block | list[Row]) -> Block:
        block = part if isinstance(part, Block) else self._of_rows(part)
        for cells in block.apart.values() if block is part else [block.matrix.ravel()]:
            if "'" in "".join(cell for cell in cells.tolist() if isinstance(cell, str)):
                cells[:] = list(map(unescaped, cells))
        return block

    def _of_rows(self, rows: list[Row]) -> Block:
        """Rows are looked at one by one only if some may be no data."""
        are_even = all(len(cells) == self.header.width for _, cells in rows)
        if are_even and self.is_tidy(block := self._lined_up(rows)):
            return block
        return self._lined_up([row for row in rows if self._is_data(*row)])

    def _is_data(self, number: int, row: list[Any]) -> bool:
        if not any(map(text, row)):
            return False
        if not (self._is_prose(row) or self._is_header(number, row)):
            return True
        if not self.has_remarks:
            place = self.place.format(number)
            self.header.notes.append(f"left out: remarks and repeated headers, from {place}")
        self.has_remarks = True
        return False

    def _is_prose(self, row: list[Any]) -> bool:
        if len(row) != self.header.width:
            return is_comment(row) or not any(map(is_number, row))
        # Above a column of ids, '#12' is one of them.
        numbers = (is_number(other[0]) for other in self.usual)
        return is_comment(row) and 2 * sum(numbers) > len(self.usual)

    def _is_header(self, number: int, row: list[Any]) -> bool:
        if not self.named or text(row[0]) not in {*self.named, self.header.cells[0]}:
            return False
        if (cells := list(map(text, row))) == self.header.cells:
            return True
        words = set(filter(is_word, self.named))
        has_words = len(words) > 1 and words <= set(cells)
        if has_words or (len(self.named) > FEW and self.named <= set(cells)):
            raise sc.DataError(
                f"{self.title}: {self.place.format(number)} is a second header, with other columns "
                "or another order than the first. Put each table in a file of its own."
            )
        return False

    def _lined_up(self, rows: list[Row]) -> Block:
        width, lines = self.header.width, [cells for _, cells in rows]
        faults = np.full(len(rows), "", object)
        odd = [row for row, cells in enumerate(lines) if len(cells) != width]
        # Cells may trail only where the usual rows all end in one place: else they hide a shift.
        ends = set(map(self._end, self.usual if odd else ()))
        for row in odd:
            number, cells = rows[row]
            if ends != {self._end(cells)}:
                # Nothing says which cell is missing or extra, so only the label is kept.
                place = self.place.format(number)
                faults[row], cells = f"{place} has {len(cells)} cells, not {width}", cells[:1]
            lines[row] = (cells + [""] * width)[:width]
        matrix = np.fromiter(chain.from_iterable(lines), object).reshape(-1, width)
        return Block(np.array([number for number, _ in rows], int), matrix, faults=faults)

    def _end(self, row: list[Any]) -> int:
        """Where the row's values end. Words at its end are a remark, unless they have a name."""
        end = filled_width(row)
        while self.header.names is None and end and is_word(row[end - 1]):
            end = filled_width(row[: end - 1])
        return end
