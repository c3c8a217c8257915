"""From rows of cells, as in a text file or a sheet, to a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._cells import Notation, is_number, is_word, text
from spectracage_formats._limits import block_rows
from spectracage_formats._table import Table, positions
from spectracage_formats._wavelengths import is_even, is_monotonic

HEAD_ROWS = 200
Row = tuple[int, list[Any]]


def table_of_cells(
    cells: Iterable[Sequence[Any]], name: str, title: str, place: str, header: int | None
) -> Table | None:
    """Find the header, or take row number ``header`` for it (0 for none). None if all is blank."""
    rows = ((number, list(row)) for number, row in enumerate(cells, 1) if any(map(text, row)))
    head = list(islice(rows, HEAD_ROWS + (header or 0)))
    if not head:
        return None
    numeric_rows = [row for _, row in head[len(head) // 2 :] if any(map(is_number, row))]
    width = mode(map(len, reversed(numeric_rows or [row for _, row in head])))
    start, has_header = _locate(head, width) if header is None else _given(head, header, title)
    names = _names(head[start][1], width) if has_header else list(positions(width))
    if len(_trimmed(names)) > width or len(names) < width - 1:
        raise sc.DataError(
            f"{title}: the header in {place.format(head[start][0])} has {len(names)} cells, but "
            f"most rows have {width}. Quote names that hold the separator, and numbers with a "
            "decimal comma in a comma-separated file. If the header is elsewhere, give `header`."
        )
    # R writes no name above its row names.
    names = ([""] * (width - len(names)) + names)[:width]
    notes = [f"left out: all above {place.format(head[start][0])}"] if start else []
    body = chain(head[start + has_header :], rows)
    blocks = _blocks(body, width, head[start][1] if has_header else None, place, notes)
    first = next(blocks, pd.DataFrame(columns=range(width)))
    return Table(name, title, tuple(names), first, blocks, place, has_header, notes=notes)


def _given(head: list[Row], header: int, title: str) -> tuple[int, bool]:
    numbers = [number for number, _ in head]
    if header and header not in numbers:
        raise sc.DataError(f"{title}: `header` is {header}, but that row is empty.")
    return (numbers.index(header), True) if header else (0, False)


def _locate(head: list[Row], width: int) -> tuple[int, bool]:
    """Where the table starts in ``head``, and whether that row is a header."""
    lower = [row for _, row in head[len(head) // 2 :] if len(row) == width][-20:]
    numeric = [
        column
        for column, cells in enumerate(zip(*lower, strict=True))
        if sum(map(is_number, cells)) > sum(map(is_word, cells))
    ]
    filled = max((sum(bool(text(cell)) for cell in row) for row in lower), default=1)
    candidates = []
    for index, (number, row) in enumerate(head):
        names = _names(row, width)
        if 2 * sum(map(bool, names)) <= filled or (_is_comment(row) and len(names) != width):
            continue
        below = [other for _, other in head[index + 1 :][-20:] if len(other) == width]
        if not numeric:
            return index, True
        if not _reads_as_names([""] * (width - len(names)) + names, below, numeric):
            break
        # A title or a row of units has fewer different cells; export details end in a gap.
        follows_gap = index > 0 and head[index - 1][0] < number - 1
        is_detail = names[0].endswith(":")
        merit = len(names) == width, not is_detail, len(set(names) - {""}), follows_gap
        candidates.append((merit, -index))
    if candidates:
        return -max(candidates)[1], True
    data = (i for i, (_, row) in enumerate(head) if _is_data(row, width, numeric))
    return next(data, 0), False


def _is_data(row: list[Any], width: int, numeric: list[int]) -> bool:
    if len(row) != width or _is_comment(row):
        return False
    return bool(text(row[-1])) or 2 * sum(is_number(row[c]) for c in numeric) > len(numeric)


def _reads_as_names(row: list[str], below: list[list[Any]], numeric: list[int]) -> bool:
    """Whether the cells above the numeric columns are names, even if they are numbers."""
    words = sum(is_word(row[column]) for column in numeric)
    columns = [column for column in numeric if is_number(row[column])]
    if words >= len(columns):
        return words > 0
    notation = Notation(Notation.of(chain(row, *below[:2])).decimal or ",", has_thousands=False)
    cells = np.array([[other[c] for c in columns] for other in [row, *below]], dtype=object)
    values = np.fmax(notation.numbers(cells), Notation(".").numbers(cells))
    top, data = values[0], values[1:]
    if not np.isfinite(data).any():
        return words > 0 or is_even(top)
    low, high = np.fmin.reduce(data), np.fmax.reduce(data)
    reach = np.maximum(3 * (high - low), np.abs(high))
    is_far = np.mean((top < low - reach) | (top > high + reach)) > 0.5
    alone_whole = (top % 1 == 0).all() and np.mean(data % 1 > 0) > 0.5
    if words:
        return bool(is_far or alone_whole or is_even(top) or words > 1)
    alone_even = is_even(top) and not any(map(is_even, data))
    return is_monotonic(top) and bool(is_far or alone_whole or (alone_even and len(top) > 4))


def _names(row: list[Any], width: int) -> list[str]:
    names = [text(cell) for cell in row]
    if names[0] == "#" and len(names) > width:
        return names[1:]
    return [names[0].lstrip("# "), *names[1:]]


def _is_comment(row: list[Any]) -> bool:
    return text(row[0]).startswith(("#", "%", "```"))


def _trimmed(row: list[Any]) -> list[Any]:
    end = len(row)
    while end and not text(row[end - 1]):
        end -= 1
    return row[:end]


def _blocks(
    rows: Iterator[Row], width: int, header: list[Any] | None, place: str, notes: list[str]
) -> Iterator[pd.DataFrame]:
    def aligned() -> Iterator[Row]:
        needed = len(_trimmed(header)) if header and len(header) >= width else width
        remarks = 0
        for number, row in rows:
            if row != header and (len(row) == width or needed <= len(_trimmed(row)) <= width):
                yield number, row if len(row) == width else (row + [""] * width)[:width]
            elif row == header or _is_comment(row) or not any(map(is_number, row)):
                if not remarks:
                    notes.append(f"left out: remarks and repeated headers, {place.format(number)}")
                remarks += 1
            else:
                # Nothing says which cell is missing or extra, so none can be trusted.
                fault = f"<a row of {len(row)} cells, not {width}>"
                yield number, [row[0] if is_word(row[0]) else fault] + [fault] * (width - 1)

    remaining = aligned()
    while block := list(islice(remaining, block_rows(width))):
        numbers, cells = zip(*block, strict=True)
        yield pd.DataFrame(np.array(cells, dtype=object), index=list(numbers), dtype=object)
