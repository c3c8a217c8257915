"""Writing a table of results. CSV needs no pandas, whose import is a third of a short command."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import spectracage as sc

from spectracage_formats._formulas import escaped
from spectracage_formats._header import COMMENT_MARKS
from spectracage_formats._limits import block_rows
from spectracage_formats._options import PathLike

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pd.DataFrame | Mapping[str, Any]"

_NEEDS_QUOTES = re.compile(r'[,"\n]')
_FLOATS = (np.float64, np.float32)


class Column(NamedTuple):
    """``values`` are an array, a Series or a list."""

    name: Any
    values: Any
    is_index: bool = False

    def cells(self) -> sc.Array:
        """The values as an array. A gap is NaN or None."""
        values = self.values
        if isinstance(values, np.ndarray):
            if values.dtype.kind not in "mM":
                return values
            import pandas as pd

            values = pd.Series(values)  # NumPy would give times as counts of nanoseconds
        if not hasattr(values, "to_numpy"):
            return np.fromiter(values, float if _are_floats(values) else object)
        if values.dtype in _FLOATS:
            return np.asarray(values)
        cells: sc.Array = values.to_numpy(object, copy=True)
        cells[values.array.isna()] = None
        return cells


def write_table(frames: Frame | Iterable[Frame], path: PathLike) -> int:
    """Write one table, or a stream of them, to a .csv or .parquet file.

    The file appears only when it is whole. An index with a name is written as the first column.
    In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front, which the
    readers take off again.

    Parameters
    ----------
    frames : DataFrame, {name: column}, or an iterable of those
        The table, or its parts in order. A column is an array, a Series or a list.
    path : path
        The file to write. Its suffix chooses the format.

    Returns
    -------
    int
        The number of rows written.
    """
    return write_columns(parts_of(frames), path)


def parts_of(frames: Any) -> Iterator[list[Column]]:
    """The columns of each frame. Names may repeat."""
    for frame in [frames] if hasattr(frames, "items") else frames:
        if isinstance(frame, Mapping):
            if len(lengths := sorted({*map(len, frame.values())})) > 1:
                raise sc.DataError(f"All columns must be equally long, got lengths {lengths}.")
            yield [Column(*item) for item in frame.items()]
        else:
            flat = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
            levels = flat.shape[1] - frame.shape[1]
            named = enumerate(flat.items())
            yield [Column(name, values, place < levels) for place, (name, values) in named]


def write_columns(parts: Iterable[list[Column]], path: PathLike) -> int:
    target = Path(path)
    writer = {".csv": _write_csv, ".parquet": _write_parquet}.get(target.suffix.lower())
    if writer is None:
        raise sc.ConfigError(f"A table is written to a .csv or .parquet file, got {target.name!r}.")
    if target.is_dir():
        raise sc.ConfigError(f"{target} is a folder. Give the name of a file.")
    with sc.atomic_path(target) as scratch:
        return sum(writer(_alike(parts), scratch))


def _are_floats(values: Iterable[Any]) -> bool:
    return all(isinstance(value, float) for value in values)


def _alike(parts: Iterable[list[Column]]) -> Iterator[list[Column]]:
    expected = None
    for part in parts:
        names = [column.name for column in part]
        if names != (expected := expected or names):
            raise sc.DataError(f"Every frame must have the columns {expected}, got {names}.")
        yield part


def _write_csv(parts: Iterator[list[Column]], path: Path) -> Iterator[int]:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate(parts):
            if number == 0:
                file.write(_line(_field(str(column.name)) for column in part))
            columns = [column.cells() for column in part]
            rows, step = max(map(len, columns), default=0), block_rows(len(columns))
            for start in range(0, rows, step):
                fields = (_fields(cells[start : start + step]) for cells in columns)
                file.writelines(map(_line, zip(*fields, strict=True)))
            yield rows


def _line(fields: Iterable[str]) -> str:
    return (",".join(fields) or '""') + "\n"  # Readers skip an empty line.


def _fields(cells: sc.Array) -> Iterable[str]:
    if cells.dtype.kind in "biu":
        return map(str, cells.tolist())
    if cells.dtype not in _FLOATS:
        return map(_field, cells.tolist())
    # The shortest digits that read back exactly, several times faster than through Python.
    buffers = [None, pa.py_buffer(np.ascontiguousarray(cells))]  # pa.array would import pandas
    numbers = pa.Array.from_buffers(pa.from_numpy_dtype(cells.dtype), len(cells), buffers)
    fields: list[str] = numbers.cast(pa.string()).to_pylist()
    for row in np.flatnonzero(np.isnan(cells)).tolist():
        fields[row] = ""
    return fields


def _field(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    field = str(cell).replace("\r\n", "\n").replace("\r", "\n")
    if not isinstance(cell, Number):
        field = escaped(field)
    needs_quotes = _NEEDS_QUOTES.search(field) or field.startswith(COMMENT_MARKS)
    return '"' + field.replace('"', '""') + '"' if needs_quotes else field


def _write_parquet(parts: Iterator[list[Column]], path: Path) -> Iterator[int]:
    import pyarrow.parquet as pq

    tables = map(_arrow_table, parts)
    first = next(tables, pa.table({}))
    # A column with no values yet, such as the reasons while every row is accepted, is text.
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema)
    with pq.ParquetWriter(path, schema) as file:
        for table in chain([first], tables):
            file.write_table(table.cast(schema))
            yield len(table)


def _arrow_table(part: list[Column]) -> pa.Table:
    import pandas as pd

    # Rows go by their place, whatever index a Series has.
    columns = (pd.Series(column.values).reset_index(drop=True) for column in part)
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis([str(c.name) for c in part], axis=1)
    return pa.Table.from_pandas(frame, preserve_index=False)
