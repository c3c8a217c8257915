"""Tables with one spectrum in each column, and a row of units under the header."""

import re

import attrs
import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._cells import Notation, fold, is_number, is_word, text
from spectracage_formats._options import Options, named_columns
from spectracage_formats._select import by_name, is_id_name, is_index_name
from spectracage_formats._table import Table, positions
from spectracage_formats._wavelengths import families, is_even, is_monotonic, unit

_AXIS_NAME = re.compile(
    r"(wave(length|number)?s?|wl|wn|wvl|lambda|λ|(raman)?shift|frequency|energy|band|channel|"
    r"nm|[uμ]m|cm\W*1)(\W.*|nm|[uμ]m|cm\W*1)?"
)


def lies_sideways(table: Table, options: Options) -> bool:
    """Whether the first column holds the wavelengths, or the only column is one spectrum."""
    corner, wanted = table.columns[0], named_columns(options)
    if len(table.columns) == 1:
        return not (table.has_header or table.is_array or wanted)
    labels = [text(cell) for cell in table.head.iloc[:2000, 0]]
    down = next((f for f in families(labels) if 2 * len(f.columns) > len(labels)), None)
    across = next(iter(table.families), None)
    if down is None or table.is_array or len(set(labels)) < len(labels):
        return False
    if _AXIS_NAME.fullmatch(fold(corner)):
        return True
    if any(by_name(table, name) for name in wanted if fold(name) != fold(corner)):
        return False
    if {fold(name) for name in wanted if not is_number(name)} & set(map(fold, labels)):
        return True
    if across and not across.is_counter and is_even(across.values):
        return False
    expected = options.get("expect") or ()
    if expected and all(by_name(table, name) for name in expected[:5]):
        return False
    # What is left is weak evidence: a first column that is spaced like an instrument's grid.
    is_grid = len(labels) >= 8 and is_even(down.values) and down.values.min() not in (0, 1)
    if not is_grid or options.get("features"):
        return False
    if not table.has_header or is_index_name(corner):
        if across and across.is_counter and abs(down.values[1] - down.values[0]) == 1:
            raise _undecided(table)
        return True
    if is_id_name(corner) and abs(down.values[1] - down.values[0]) != 1:
        if across and is_monotonic(across.values):
            raise _undecided(table)
        return True
    return False


def transposed(table: Table) -> Table:
    """The first column becomes the header if it holds labels, and the header the ids."""
    table = table.whole()
    cells = table.head.to_numpy()
    first = Notation(table.notation.decimal).numbers(cells[:, :1])[:, 0]
    has_labels = cells.shape[1] > 1 and not table.is_array
    has_labels &= table.has_header or table.holds_text(0) or is_monotonic(first)
    columns = tuple(map(text, cells[:, 0])) if has_labels else positions(len(cells))
    if has_labels and (axis_unit := unit(table.columns[0])):
        columns = tuple(name + axis_unit * is_number(name) for name in columns)
    kept = [i for i in range(has_labels, cells.shape[1]) if any(map(text, cells[:, i]))]
    frame = pd.DataFrame(cells[:, kept].T, index=np.array(kept, int) + 1, dtype=cells.dtype)
    if table.has_header and has_labels:
        frame.insert(0, -1, [table.columns[i] for i in kept])
        columns = (table.columns[0] if is_id_name(table.columns[0]) else "id", *columns)
    notes = [*table.notes, "layout: one spectrum in each column"]
    changes = {"place": "column {} (from 1)", "has_header": has_labels, "notes": notes}
    return attrs.evolve(table, columns=columns, head=frame, **changes)  # type: ignore[arg-type]


def without_units(table: Table) -> Table:
    """Leave out a first row that has no number, but words above columns of numbers."""
    if not table.has_header or table.is_array or len(table.head) < 2:
        return table
    first, second = table.head.iloc[:2].to_numpy(object)
    over_numbers = [
        text(cell) for cell, below in zip(first, second, strict=True) if is_number(below)
    ]
    units = [cell for cell in over_numbers if is_word(cell) and not cell.startswith("<")]
    if not units or any(map(is_number, first)) or (is_word(first[0]) and len(over_numbers) == 1):
        return table
    table.notes.append(f"left out: the units in {table.where(table.head.index[0])}")
    return attrs.evolve(table, head=table.head.iloc[1:])


def _undecided(table: Table) -> sc.DataError:
    return sc.DataError(
        f"{table.title}: both the header and the first column could be the wavelengths. Set "
        "`transpose` to true if each column is a spectrum, and to false if each row is."
    )
