"""Readers and writers for files of spectra."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_formats._read import Reading as Reading
    from spectracage_formats._read import read as read
    from spectracage_formats._read import read_chunks as read_chunks
    from spectracage_formats._regrid import convert_axis as convert_axis
    from spectracage_formats._regrid import regridding as regridding
    from spectracage_formats._select import MissingColumnError as MissingColumnError
    from spectracage_formats._vector import read_vector as read_vector
    from spectracage_formats._write import write_table as write_table
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {
            "_read": ["Reading", "read", "read_chunks"],
            "_regrid": ["convert_axis", "regridding"],
            "_select": ["MissingColumnError"],
            "_vector": ["read_vector"],
            "_write": ["write_table"],
        },
    )
