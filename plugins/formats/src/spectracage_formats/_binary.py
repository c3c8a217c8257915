"""Workbooks, Parquet and files of arrays. Each imports its library when it is first needed."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats import _limits


def read_workbook(path: Path) -> dict[str, list[list[Any]]]:
    """The cells of each sheet, from A1."""
    from python_calamine import CalamineWorkbook

    _limits.require_within(_unpacked_size(path), _limits.WORKBOOK_BYTES, path.name)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    return {
        name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }


def read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet as pq

    # Without these two options, a whole row group is loaded at once.
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 14) as file:
        rows = _limits.block_rows(len(file.schema_arrow))
        for batch in file.iter_batches(rows, use_threads=False):
            yield batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)


def read_npy(path: Path) -> Iterator[pd.DataFrame]:
    def mapped() -> sc.Array:
        return np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))

    shape = mapped().shape
    if len(shape) > 2:
        raise sc.DataError(
            f"{path.name} must have shape (rows, columns), got {shape}. Reshape it first."
        )
    rows = _limits.block_rows(shape[1] if len(shape) == 2 else 1)
    for start in range(0, shape[0], rows):
        # A fresh map for each block, or every page that was touched would stay resident.
        block = mapped()[start : start + rows]
        yield pd.DataFrame(block.astype(block.dtype.newbyteorder("=")))


def read_npz(path: Path) -> dict[str, sc.Array]:
    _limits.require_within(_unpacked_size(path), _limits.WHOLE_BYTES, path.name)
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
        _limits.require_within(size, _limits.WHOLE_BYTES, path.name)
        return {name: value(node) for name, node in nodes.items()}


def read_matlab(path: Path) -> dict[str, sc.Array]:
    """Every array, also those inside structs and cells, by its path."""
    from scipy.io import matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            return read_hdf5(path)
        _limits.require_within(path.stat().st_size, _limits.WHOLE_BYTES, path.name)
        declared = 8 * sum(int(np.prod(shape)) for _, shape, _ in matlab.whosmat(file))
        _limits.require_within(declared, _limits.WHOLE_BYTES, path.name)
        variables = matlab.loadmat(file, simplify_cells=True)
    return {
        leaf: array
        for name, variable in variables.items()
        if not name.startswith("__")
        for leaf, array in _leaves(name, variable)
    }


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


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
