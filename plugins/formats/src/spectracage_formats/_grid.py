"""From rows of cells, as in a text file or a sheet, to a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._cells import is_number, is_word, text
from spectracage_formats._header import HEAD_ROWS, Row, find_header, is_comment, names_in
from spectracage_formats._limits import block_rows
from spectracage_formats._select import is_id_name
from spectracage_formats._table import Table, positions
from spectracage_formats._wavelengths import FEW


def table_of_cells(
    cells: Iterable[Sequence[Any]], name: str, title: str, place: str, header: int | None
) -> Table | None:
    """Find the header, or take row number ``header`` for it (0 for none). None if all is blank."""
    rows = ((number, list(row)) for number, row in enumerate(cells, 1) if any(map(text, row)))
    head = list(islice(rows, HEAD_ROWS + (header or 0)))
    if not head:
        return None
    width = _usual_width([row for _, row in head])
    start, has_header = find_header(head, width) if header is None else _given(head, header, title)
    body = head[start + has_header :]
    usual = [row for _, row in body if len(row) == width]
    names = _fitted(head, start, width, usual) if has_header else list(positions(width))
    if names is None:
        number, row = head[start]
        raise sc.DataError(
            f"{title}: the header in {place.format(number)} has {len(row)} cells, but most rows "
            f"have {width}. Quote names that hold the separator, and numbers with a decimal comma "
            "in a comma-separated file. If the header is elsewhere, give `header`."
        )
    notes = [f"left out: all above {place.format(head[start][0])}"] if start else []
    # Separators may trail only where the last column is always filled: else they hide a shift.
    filled = {_filled_width(row) for row in usual}
    data = _without_remarks(
        chain(body, rows), width, head[start][1] * has_header, title, place, notes
    )
    blocks = _blocks((_aligned(row, width, filled) for row in data), width)
    first = next(blocks, pd.DataFrame(columns=range(width)))
    return Table(name, title, tuple(names), first, blocks, place, has_header, notes=notes)


def _usual_width(rows: list[list[Any]]) -> int:
    """The row length that holds the most cells. Text alone, as in a title, has no say."""
    widths: Counter[int] = Counter()
    for row in [row for row in rows if any(map(is_number, row)) and not is_comment(row)] or rows:
        widths[len(row)] += len(row)
    return max(widths, key=widths.__getitem__)


def _given(head: list[Row], header: int, title: str) -> tuple[int, bool]:
    numbers = [number for number, _ in head]
    if header and header not in numbers:
        raise sc.DataError(f"{title}: `header` is {header}, but that row is empty.")
    return (numbers.index(header), True) if header else (0, False)


def _fitted(head: list[Row], start: int, width: int, rows: list[list[Any]]) -> list[str] | None:
    """The header's names, one for each column, or None if they cannot be lined up."""
    names = names_in(head[start][1], width)
    if len(names) == width and start and head[start - 1][0] == head[start][0] - 1:
        above = names_in(head[start - 1][1], width)
        if len(above) == width and sum(map(bool, above)) > 1:  # A header on two rows.
            return [name or upper for name, upper in zip(names, above, strict=True)]
    if _filled_width(names) <= width and max(map(_filled_width, rows), default=0) <= len(names):
        return (names + [""] * width)[:width]
    # R and pandas write no name above their row names.
    labels = [text(row[0]) for row in rows]
    count = any(labels == [str(i + first) for i in range(len(labels))] for first in (0, 1))
    are_names = (count or all(map(is_word, labels))) and len(set(labels)) == len(labels)
    ids_follow = count and width > 1 and all(is_word(row[1]) for row in rows)
    is_r = are_names and (ids_follow or not is_id_name(names[0]))
    return ["", *names] if is_r and len(names) == width - 1 else None


def _filled_width(row: list[Any]) -> int:
    return next((end for end in range(len(row), 0, -1) if text(row[end - 1])), 0)


def _without_remarks(
    rows: Iterable[Row], width: int, header: list[Any], title: str, place: str, notes: list[str]
) -> Iterator[Row]:
    is_first, names = True, list(map(text, header))
    named = {name for name in names if name}
    for number, row in rows:
        is_prose = len(row) != width and (is_comment(row) or not any(map(is_number, row)))
        is_header = row == header
        if not (is_header or is_prose) and named and _starts_as(row, names, named):
            cells = list(map(text, row))
            is_header = cells == names
            if not is_header and _is_another_header(cells, named):
                raise sc.DataError(
                    f"{title}: {place.format(number)} is a second header, with other columns or "
                    "another order than the first. Put each table in a file of its own."
                )
        if not (is_prose or is_header):
            yield number, row
        elif is_first:
            notes.append(f"left out: remarks and repeated headers, from {place.format(number)}")
            is_first = False


def _starts_as(row: list[Any], names: list[str], named: set[str]) -> bool:
    first = text(row[0])
    return first == names[0] or first in named


def _is_another_header(cells: list[str], named: set[str]) -> bool:
    """Whether it has the header's words, or the very same numbers."""
    words = set(filter(is_word, named))
    return (len(words) > 1 and words <= set(cells)) or (len(named) > FEW and named <= set(cells))


def _aligned(row: Row, width: int, filled: set[int]) -> Row:
    number, cells = row
    if len(cells) == width:
        return row
    if filled == {_filled_width(cells)}:
        return number, (cells + [""] * width)[:width]
    # Nothing says which cell is missing or extra, so none can be trusted.
    fault = f"<a row of {len(cells)} cells, not {width}>"
    return number, [cells[0] if is_word(cells[0]) else fault] + [fault] * (width - 1)


def _blocks(rows: Iterator[Row], width: int) -> Iterator[pd.DataFrame]:
    while block := list(islice(rows, block_rows(width))):
        numbers, cells = zip(*block, strict=True)
        yield pd.DataFrame(np.array(cells, dtype=object), list(numbers), dtype=object, copy=False)
