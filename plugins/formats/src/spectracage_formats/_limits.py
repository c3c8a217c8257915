"""How much is held at once."""

import spectracage as sc

BLOCK_CELLS = 250_000
WHOLE_BYTES = 2_000_000_000
WORKBOOK_BYTES = 500_000_000
# A cell of text costs about this much as a Python object.
OBJECT_BYTES = 64


def block_rows(width: int) -> int:
    return max(50, BLOCK_CELLS // max(width, 1))


def require_within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise sc.DataError(
            f"{what} takes at least {size / 1e6:,.0f} MB, and the limit for reading it whole is "
            f"{limit / 1e6:,.0f} MB. Use fewer rows. Only new spectra to assess can be of any "
            "size, in CSV, Parquet or npy with one spectrum per row."
        )
