"""Which row is the header, below any title and even if its names are numbers."""

from itertools import chain
from typing import Any

import numpy as np
import spectracage as sc

from spectracage_formats._cells import Notation, is_missing, is_number, is_word, text
from spectracage_formats._select import is_id_name
from spectracage_formats._table import positions
from spectracage_formats._wavelengths import is_even, is_monotonic

HEAD_ROWS = 200
#: A row's number in the file, and its cells.
Row = tuple[int, list[Any]]


def find_header(head: list[Row], width: int) -> tuple[int, bool]:
    """Where the table starts in ``head``, and whether that row is a header."""
    full = [(number, row) for number, row in head if len(row) == width]
    lower = [row for _, row in full[len(full) // 2 :][-12:]]
    numeric = [
        column
        for column, cells in enumerate(zip(*lower, strict=True))
        if sum(map(is_number, cells)) > sum(map(is_word, cells))
    ]
    filled = max(sum(bool(text(cell)) for cell in row) for row in lower)
    candidates = []
    for index, (number, row) in enumerate(head):
        names = names_in(row, width)
        is_sparse = 2 * sum(map(bool, names)) <= filled and not (
            len(names) == width == 2 and names[1]
        )
        if is_sparse or (is_comment(row) and len(names) != width):
            continue
        if not numeric or names == ["", *positions(width - 1)]:
            return index, True
        below = [other for at, other in full if at > number][-12:]
        padded = [""] * (width - len(names)) + names
        if not (_heads_ids(names[0], below) or _reads_as_names(padded, below, numeric)):
            break
        # A title or a row of units has few different cells; export details end in a gap.
        is_varied = len(set(names) - {""}) >= 0.8 * filled
        follows_gap = index > 0 and head[index - 1][0] < number - 1
        is_detail, has_id = names[0].endswith(":"), any(map(is_id_name, names))
        merit = len(names) == width, not is_detail, is_varied, has_id, follows_gap
        candidates.append((merit, -index))
    if candidates:
        return -max(candidates)[1], True
    data = (i for i, (_, row) in enumerate(head) if len(row) == width and _is_data(row, numeric))
    return next(data, 0), False


def names_in(row: list[Any], width: int) -> list[str]:
    """The row as a header, without the comment mark that ``numpy.savetxt`` puts in front."""
    names = [text(cell) for cell in row]
    if names[0] == "#":
        return names[1:] if len(names) > width else names
    return [names[0].lstrip("# "), *names[1:]]


def is_comment(row: list[Any]) -> bool:
    return text(row[0]).startswith(("#", "%", "```")) and not is_missing(row[0])


def _is_data(row: list[Any], numeric: list[int]) -> bool:
    cells = [row[column] for column in numeric]
    numbers = sum(map(is_number, cells))
    return not is_comment(row) and (2 * numbers > len(cells) or not any(map(is_word, row)))


def _heads_ids(name: str, below: list[list[Any]]) -> bool:
    return is_id_name(name) and name.lower() != "no" and all(text(r[0]) != name for r in below)


def _reads_as_names(row: list[str], below: list[list[Any]], numeric: list[int]) -> bool:
    """Whether the cells above the numeric columns are words, or numbers unlike those below."""
    words = sum(is_word(row[column]) for column in numeric)
    columns = [column for column in numeric if is_number(row[column])]
    if words >= len(columns):
        return words > 0
    cells = np.array([[other[c] for c in columns] for other in [row, *below]], dtype=object)
    decimal = Notation.of(chain(*cells[:3])).decimal or ("," if "," in row[columns[0]] else ".")
    values = Notation(decimal, has_thousands=True).numbers(cells)
    values[np.isinf(values)] = np.nan
    top, data = values[0], values[1:]
    if np.isnan(data).all():
        return words > 0 or is_even(top)
    low, high = np.fmin.reduce(data), np.fmax.reduce(data)
    reach = np.maximum(3 * (high - low), np.abs(high))
    is_far = np.mean((top < low - reach) | (top > high + reach)) > 0.5
    alone_whole = (top % 1 == 0).all() and np.mean(data % 1 > 0) > 0.5
    if words:
        return bool(words > 1 or is_far or alone_whole or is_monotonic(top))
    alone_even = len(top) > 4 and is_even(top) and not any(map(is_even, data))
    return bool(is_far or alone_whole or alone_even) and _mostly_monotonic(top)


def _mostly_monotonic(values: sc.Array) -> bool:
    """A grid spliced from several detectors steps back where they overlap."""
    steps = np.diff(values)
    return len(values) > 2 and bool(max(np.mean(steps > 0), np.mean(steps < 0)) >= 0.95)
