"""Writing a table of results."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import spectracage as sc

from spectracage_formats._options import PathLike

_FORMULA = re.compile(r"\s*[-+=@\uff1d\uff0b\uff0d\uff20]|[\t\n]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def write_table(frames: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> int:
    """Write one DataFrame, or a stream of them, to .csv or .parquet, and return the row count.

    The file appears only when it is whole. An index with a name is written as the first column.
    In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    target = Path(path)
    writer = {".csv": _write_csv, ".parquet": _write_parquet}.get(target.suffix.lower())
    if writer is None:
        raise sc.ConfigError(f"A table is written to a .csv or .parquet file, got {target.name!r}.")
    if target.is_dir():
        raise sc.ConfigError(f"{target} is a folder. Give the name of a file.")
    with sc.atomic_path(target) as scratch:
        return sum(
            writer(_alike([frames] if isinstance(frames, pd.DataFrame) else frames), scratch)
        )


def _alike(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    columns = None
    for frame in frames:
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = columns or list(frame.columns)
        if list(frame.columns) != columns:
            raise sc.DataError(f"Every frame must have the columns {columns}, got {[*frame]}.")
        yield frame


def _write_csv(frames: Iterator[pd.DataFrame], path: Path) -> Iterator[int]:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(frames):
            safe = frame.copy(deep=False)
            for column, dtype in enumerate(frame.dtypes):
                if dtype.kind in "OSU":
                    safe.isetitem(column, frame.iloc[:, column].map(_as_text).array)
            header = [_as_text(str(name)) for name in frame.columns] if number == 0 else False
            safe.to_csv(file, header=header, index=False, lineterminator="\n")
            yield len(frame)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # The CSV writer leaves a bare carriage return unquoted, where it would start a new row.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> Iterator[int]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(f.rename(columns=str), preserve_index=False) for f in frames)
    first = next(tables, pa.table({}))
    # A column with no values yet, such as the reasons while every row is accepted, is text.
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema)
    with pq.ParquetWriter(path, schema) as file:
        for table in chain([first], tables):
            file.write_table(table.cast(schema))
            yield len(table)
