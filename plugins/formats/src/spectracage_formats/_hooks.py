"""The built-in readers, by file suffix."""

from pathlib import Path
from pkgutil import resolve_name

import spectracage as sc

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], "_text:read_text"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "_binary:read_workbook"),
    **dict.fromkeys([".parquet", ".pq"], "_binary:read_parquet"),
    **dict.fromkeys([".h5", ".hdf5"], "_binary:read_hdf5"),
    ".npy": "_binary:read_npy",
    ".npz": "_binary:read_npz",
    ".mat": "_binary:read_matlab",
}


# Last, so that another plugin can claim its own instrument's .txt or .h5 files.
@sc.hookimpl(trylast=True)
def spectracage_read(path: Path) -> object:
    reader = READERS.get(path.suffix.lower())
    return None if reader is None else resolve_name(f"spectracage_formats.{reader}")(path)
