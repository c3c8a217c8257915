"""Workbooks, Parquet and files of arrays. Each imports its library when it is first needed."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats import _limits


def read_workbook(path: Path) -> dict[str, list[list[Any]]]:
    """The cells of each sheet, from A1."""
    from python_calamine import CalamineWorkbook

    _limits.require_room(_limits.WORKBOOK_COST * _unpacked_size(path), path.name)
    _require_compact(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    return {
        name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }


def read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    """Blocks of rows. A column of lists becomes one column for each place in them."""
    import pyarrow.parquet as pq

    # Without these two options, a whole row group is loaded at once.
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 14) as file:
        lists = [field.name for field in file.schema_arrow if "list<" in str(field.type)]
        lengths: dict[str, int] = {}
        rows = _limits.block_rows(len(file.schema_arrow) + 500 * len(lists))
        for batch in file.iter_batches(rows, use_threads=False):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            for name in lists:
                cells = frame.pop(name)
                # The first block's usual length holds for the whole file.
                length = lengths.setdefault(name, mode([len(c) for c in cells.dropna()] or [0]))
                blank = np.full(length, np.nan)
                values = [c if c is not None and len(c) == length else blank for c in cells]
                frame = frame.join(pd.DataFrame(np.stack(values)).add_prefix(f"{name}_"))
            yield frame


def read_npy(path: Path) -> Iterator[pd.DataFrame]:
    def mapped() -> sc.Array:
        return np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))

    shape, dtype = mapped().shape, mapped().dtype
    if len(shape) > 2 or dtype.kind == "c":
        raise sc.DataError(
            f"{path.name} must hold real numbers with shape (rows, columns), got {dtype} with "
            f"shape {shape}. Reshape or convert it."
        )
    rows = _limits.block_rows(shape[1] if len(shape) == 2 else 1)
    for start in range(0, shape[0], rows):
        # A fresh map for each block, or every page that was touched would stay resident.
        block = mapped()[start : start + rows]
        yield pd.DataFrame(block.astype(dtype.newbyteorder("=")))


def read_npz(path: Path) -> dict[str, sc.Array]:
    _limits.require_room(_limits.ARRAY_COST * _unpacked_size(path), path.name)
    arrays = {}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                raise sc.DataError(
                    f"{path.name}: array {name!r} cannot be read ({error}). Python objects are "
                    "never unpickled, so save text with .astype(str)."
                ) from None
    return arrays


def read_hdf5(path: Path) -> dict[str, sc.Array]:
    """Every dataset, by its path. MATLAB's version 7.3 files are of this kind."""
    import h5py

    def value(node: Any) -> sc.Array:
        kind = node.attrs.get("MATLAB_class")
        if kind == b"char":
            return np.array(["".join(map(chr, line)) for line in np.atleast_2d(node[()]).T])
        if kind == b"cell" and h5py.check_ref_dtype(node.dtype):
            texts = [file[reference] for reference in node[()].ravel()]
            chars = [text for text in texts if text.attrs.get("MATLAB_class") == b"char"]
            return np.array(["".join(value(text)) for text in chars if len(chars) == len(texts)])
        return np.asarray(node[()]) if kind is None else np.squeeze(node[()]).T

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        nodes = {
            name: file[name]
            for name in names
            if isinstance(file[name], h5py.Dataset) and file[name].size and name[0] != "#"
        }
        size = sum(node.nbytes for node in nodes.values())
        _limits.require_room(_limits.ARRAY_COST * size, path.name)
        return {name: value(node) for name, node in nodes.items()}


def read_matlab(path: Path) -> dict[str, sc.Array]:
    """Every array, also those inside structs and cells, by its path."""
    from scipy.io import matlab

    file = str(path)
    if matlab.matfile_version(file)[0] == 2:
        return read_hdf5(path)
    declared = 8 * np.sum([np.prod(shape) for _, shape, _ in matlab.whosmat(file)])
    _limits.require_room(_limits.ARRAY_COST * max(int(declared), path.stat().st_size), path.name)
    variables = matlab.loadmat(file, simplify_cells=True)
    arrays = {
        leaf: array
        for name, variable in variables.items()
        if not name.startswith("__") and not isinstance(variable, matlab.MatlabOpaque)
        for leaf, array in _leaves(name, variable)
    }
    if not arrays:
        raise sc.DataError(
            f"{path.name} holds no matrix or struct. Only MATLAB can read its tables and string "
            "arrays: export them with writetable."
        )
    return arrays


def _leaves(name: str, value: Any) -> Iterator[tuple[str, sc.Array]]:
    if isinstance(value, Mapping):
        for field, inner in value.items():
            yield from _leaves(f"{name}/{field}", inner)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        cells = value if isinstance(value, list) else list(value.flat)
        if all(np.isscalar(cell) for cell in cells):
            yield name, np.array(value, dtype=object)
        else:
            for place, inner in enumerate(cells, 1):
                yield from _leaves(f"{name}_{place}", inner)
    else:
        yield name, np.asarray(value)


def _require_compact(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would exhaust memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as sheet:
                corner = re.search(r'<dimension ref="\w+:([A-Z]+)(\d+)', str(sheet.read(4096)))
            if corner:
                width = sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                what = f"{path.name}, where a sheet reaches to cell {corner[1]}{corner[2]},"
                _limits.require_room(_limits.CELL_BYTES * width * int(corner[2]), what)


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
