"""Tables with one spectrum in each column, and a row of units under the header."""

import re
from itertools import chain

import attrs
import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._cells import fold, is_number, is_word, text
from spectracage_formats._options import Options, named_columns
from spectracage_formats._select import by_name, is_id_name, is_index_name
from spectracage_formats._table import Table, positions
from spectracage_formats._wavelengths import families, is_even, is_monotonic, names_errors, unit

_UNITS = r"(\W.*|nm|[uμ]m|[km]?ev|cm\W*1)?"
_AXIS_NAME = re.compile(rf"(wave(length|number)?s?|wl|wn|wvl|lambda|λ|nm|[uμ]m|cm\W*1){_UNITS}")
# These may as well be the name of a target.
_LOOSE_AXIS_NAME = re.compile(rf"((raman)?shift|freq(uency)?|energy|band|channel|pixel|x){_UNITS}")
_UNITS_LABEL = re.compile(r"\W*(units?|text|string|id|name|label)\W*", re.I)


def lies_sideways(table: Table, options: Options) -> bool:
    """Whether a column holds the wavelengths, or the only column is one spectrum."""
    wanted = named_columns(options)
    if table.is_array or len(table.columns) == 1:
        return not (table.has_header or table.is_array or wanted)
    column = _label_column(table)
    corner, labels = table.columns[column], list(map(text, table.head.iloc[:2000, column]))
    down = next((f for f in families(labels) if 2 * len(f.columns) > len(labels)), None)
    expected = (options.get("expect") or ())[:5]
    if down is None or 2 * len(set(labels)) <= len(labels):
        return False
    if any(by_name(table, name) for name in wanted):
        return False
    if expected and all(by_name(table, name) for name in expected):
        return False
    if {fold(name) for name in wanted if not is_number(name)} & set(map(fold, labels)):
        return True
    if _AXIS_NAME.fullmatch(fold(corner)):
        return True
    across = next(iter(table.families), None)
    if across and not across.is_counter and is_even(across.values):
        return False
    for grid in families(options.get("expect") or ())[:1]:
        if not grid.is_counter and np.isin(grid.values, down.values).all():
            return True
    if _LOOSE_AXIS_NAME.fullmatch(fold(corner)) and is_monotonic(down.values):
        return True
    if len(labels) < 8 or not is_even(down.values) or options.get("features") or down.is_counter:
        return False
    # What is left is a first column spaced like an instrument's grid, or like serial numbers.
    is_serial = abs(down.values[1] - down.values[0]) == 1
    if not table.has_header:
        is_undecided = is_serial
    elif is_index_name(corner):
        is_undecided = is_serial and across is not None
    elif is_id_name(corner) and not is_serial:
        is_undecided = across is not None and is_monotonic(across.values)
    else:
        return False
    if is_undecided:
        raise sc.DataError(
            f"{table.title}: the first column could be ids or wavelengths. Set `transpose` to "
            "true if each column is a spectrum, and to false if each row is."
        )
    return True


def transposed(table: Table) -> Table:
    """The column of wavelengths, if there is one, becomes the header, and the header the ids."""
    table = table.whole()
    cells, label = table.head.to_numpy(), _label_column(table)
    labels, corner = tuple(map(text, cells[:, label])), table.columns[label]
    has_labels = len(table.columns) > 1 and not table.is_array
    if has_labels and not (table.has_header or table.holds_text(label)):
        has_labels = is_monotonic(table.notation.numbers(cells[:, [label]])[:, 0])
    kept = [c for c in range(len(table.columns)) if not table.is_blank(c)]
    if has_labels:
        kept = [c for c in kept if c > label or (c < label and not is_index_name(table.columns[c]))]
    columns, values = positions(len(cells)), cells[:, kept].T
    if has_labels:
        columns = tuple(name + (unit(corner) or "") * is_number(name) for name in labels)
        if [names_errors(table.columns[column]) for column in kept] == [False, True]:
            # One spectrum and its error bars, which are no second spectrum.
            errors = table.columns[kept.pop()]
            columns += tuple(f"{errors}_{name}" for name in columns)
            values = values.reshape(1, -1)
    frame = pd.DataFrame(values, index=np.array(kept, int) + 1, dtype=cells.dtype)
    if has_labels and table.has_header:
        frame.insert(0, -1, [table.columns[column] for column in kept])
        columns = (corner if is_id_name(corner) else "id", *columns)
    notes = [*table.notes, "layout: one spectrum in each column"]
    place = "column {} (from 1)"
    return attrs.evolve(
        table, columns=columns, head=frame, place=place, has_header=has_labels, notes=notes
    )


def without_units(table: Table) -> Table:
    """Leave out a first row with no number and no label, but text above columns of numbers."""
    if not table.has_header or table.is_array or len(table.head) < 2:
        return table
    first, second = table.head.iloc[:2].to_numpy(object)
    if any(map(is_number, first)):
        return table
    pairs = [(text(cell), below) for cell, below in zip(first, second, strict=True)]
    labels = [cell for cell, below in pairs if is_word(below) and is_word(cell)]
    units = [cell for cell, below in pairs if is_number(below) and (is_word(cell) or cell == "-")]
    if not units or units[0].startswith("<") or not all(map(_UNITS_LABEL.fullmatch, labels)):
        return table
    table.notes.append(f"left out: the units in {table.where(table.head.index[0])}")
    return attrs.evolve(table, head=table.head.iloc[1:])


def _label_column(table: Table) -> int:
    """The column named as an axis is, or else the first."""
    columns = range(len(table.columns))
    named = (c for c in columns if _AXIS_NAME.fullmatch(fold(table.columns[c])))
    return next(chain(named, (c for c in columns if not table.is_blank(c))), 0)
