"""From a path, through the reader hook, to tables."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._arrays import tables_of_arrays
from spectracage_formats._cells import text
from spectracage_formats._grid import table_of_cells
from spectracage_formats._hooks import READERS
from spectracage_formats._table import Table, numbered, positions


def open_tables(path: Path, header: int | None = None) -> list[Table]:
    """The tables in a file: at least one, and none of them without rows."""
    if not path.is_file():
        fault = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise sc.DataError(f"{path} {fault}. Check the path.")
    with _naming_faults(path):
        if not path.stat().st_size:
            raise sc.DataError(f"{path.name} is empty. Export it again.")
        content = sc.hooks().hook.spectracage_read(path=path)
        if content is None:
            raise sc.DataError(
                f"No reader knows {path.name}. The built-in ones take {', '.join(READERS)}; "
                "rename or convert the file, or install a plugin that reads it."
            )
        tables = [table for table in _tables(content, path, header) if table and table.head.size]
    if not tables:
        raise sc.DataError(f"{path.name} holds no rows of data.")
    return tables


def _tables(content: Any, path: Path, header: int | None) -> Iterator[Table | None]:
    if isinstance(content, sc.Dataset):
        content = _as_arrays(content)
    if not isinstance(content, Mapping):
        yield _table(content, "", path, header)
        return
    arrays = {name: part for name, part in content.items() if isinstance(part, np.ndarray)}
    yield from tables_of_arrays(arrays, path.name)
    for name, part in content.items():
        if name not in arrays and (table := _table(part, name, path, header)):
            yield table.whole()


def _table(content: Any, name: str, path: Path, header: int | None) -> Table | None:
    title = f"sheet {name!r} of {path.name}" if name else path.name
    is_single = isinstance(content, pd.DataFrame | np.ndarray)
    items = _guarded([pd.DataFrame(content)] if is_single else content, path)
    first: Any = next(items, [])
    if not isinstance(first, pd.DataFrame):
        place = "row {}" if name else "line {}"
        return table_of_cells(chain([first], items), name, title, place, header)
    frames = numbered(chain([first], items))
    head = next(frames)
    has_header = not head.columns.equals(pd.RangeIndex(head.shape[1]))
    columns = tuple(map(text, head.columns)) if has_header else positions(head.shape[1])
    return Table(name, title, columns, head, frames, has_header=has_header)


def _as_arrays(data: sc.Dataset) -> dict[str, sc.Array]:
    parts = {name: getattr(data, name) for name in ("X", "y", "groups", "ids", "sigma")}
    parts["feature_axis"] = data.axis if data.feature_names is None else data.feature_names
    if data.y is not None and data.target_names:
        parts |= dict(zip(data.target_names, data.y.T, strict=True))
    return {name: np.asarray(part) for name, part in parts.items() if part is not None}


def _guarded(items: Iterable[Any], path: Path) -> Iterator[Any]:
    with _naming_faults(path):
        yield from items


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    """Each format's library has its own errors for a damaged file, with no common base."""
    try:
        yield
    except sc.SpectracageError:
        raise
    except Exception as error:
        raise sc.DataError(
            f"{path.name} cannot be read ({type(error).__name__}: {error}). Check that it is "
            f"whole, and really a {path.suffix} file."
        ) from error
