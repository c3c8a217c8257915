"""What one cell says: text, a number, or nothing."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
import spectracage as sc

_MISSING = re.compile(r"[-–—?.]*|n/?a|n\.a\.?|-?nan|null|none|missing|<na>|#[a-z/0]+[!?]?", re.I)
_NUMBER = re.compile(
    r"[-+]?(\d+(?:[.,]\d*)?|[.,]\d+|\d{1,3}([.,]\d{3})+[.,]?\d*)(e[-+]?\d+|d[-+]\d+)?", re.I
)
# 1,234 is a little over one in Paris, and over a thousand in London.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '\u2019\u202f](?=\d{3}(?!\d))")
_FORTRAN = re.compile(r"(?<=[\d.])[dD](?=[-+])")
_SIGNS = str.maketrans("−–\uff0d\uff0e\uff0c", "---.,")
#: How numpy and pandas print a value that is not there.
_NOTHING = {"nan", "None", "NaT", "<NA>"}


def text(cell: Any) -> str:
    """The cell as a user would type it: 12.0 in a column of numbers is '12'."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        if not cell.isascii():
            cell = unicodedata.normalize("NFC", cell).replace("\u00a0", " ")
        return str(cell.strip().strip("\0\ufeff"))
    return "" if (spelled := str(cell)) in _NOTHING else spelled.removesuffix(".0")


def texts(cells: Sequence[Any]) -> list[str]:
    """``text`` of each cell, several times faster where all are plain."""
    with suppress(TypeError):
        if (joined := "".join(cells)).isascii() and "\0" not in joined:
            return list(map(str.strip, cells))
    return list(map(text, cells))


@lru_cache(maxsize=1 << 16)
def fold(name: str) -> str:
    """A name without its case, spacing and underscores, for comparison."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def folds(names: Iterable[str]) -> list[str]:
    """``fold`` of a whole column in one pass, past the cache."""
    return fold.__wrapped__("\0".join(names)).split("\0")


def is_missing(cell: Any) -> bool:
    return bool(_MISSING.fullmatch(text(cell)))


def is_number(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    is_plain = isinstance(cell, str) and _NUMBER.fullmatch(cell)
    return bool(is_plain or _NUMBER.fullmatch(_spelling(cell)))


def is_word(cell: Any) -> bool:
    return not (is_number(cell) or is_missing(cell))


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = [repr(str(name)) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def is_ambiguous(cell: Any) -> bool:
    return isinstance(cell, str) and "," in cell and bool(_AMBIGUOUS.fullmatch(_spelling(cell)))


@attrs.frozen
class Notation:
    """How a table spells its numbers."""

    decimal: str | None = None
    has_thousands: bool = False

    @classmethod
    def of(cls, cells: Iterable[Any]) -> Notation:
        """Go by the cells that can be read in one way only."""
        marks: Counter[str] = Counter()
        has_thousands = False
        texts = [cell for cell in cells if isinstance(cell, str)]
        has_commas = "," in "".join(texts)
        for cell in texts:
            if marks and not has_commas:
                break
            if _NUMBER.fullmatch(spelling := _spelling(cell)):
                found = re.findall("[.,]", spelling)
                has_thousands |= len(set(found)) == 2
                if found and found.count(found[-1]) == 1 and not _AMBIGUOUS.fullmatch(spelling):
                    marks[found[-1]] += 1
        return cls(marks.most_common(1)[0][0] if marks else None, has_thousands)

    def number(self, cell: Any) -> float:
        """The cell's value, or NaN if it has none or might have two."""
        decimal = self.decimal or "."
        other = "," if decimal == "." else "."
        if isinstance(cell, str) and other not in cell:
            try:  # Most cells are plain, also in a row that has an odd one.
                return float(cell.replace(",", "."))
            except ValueError:
                pass
        if isinstance(cell, str | bytes):
            cell = _spelling(cell)
            if _AMBIGUOUS.fullmatch(cell) and other in cell and not self.has_thousands:
                return math.nan
            if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{decimal}]\d*)?", cell):
                cell = cell.replace(other, "")
            cell = _FORTRAN.sub("e", cell.replace(",", "."))
        try:
            return float(cell)
        except (TypeError, ValueError):
            return math.nan

    def numbers(self, cells: sc.Array) -> sc.Array:
        """Cells (rows, columns) as float64. Only rows with an odd cell are read cell by cell."""
        if cells.dtype.kind in "fiub":
            return cells.astype(np.float64, copy=False)
        if self.decimal != ",":
            with suppress(TypeError, ValueError):
                return cells.astype(np.float64)
        if cells.shape[1] == 1 < len(cells):
            return self.numbers(cells.T).T
        values = np.empty(cells.shape)
        for row, out in zip(cells.astype(object, copy=False), values, strict=True):
            with suppress(TypeError, ValueError):
                if self.decimal != ",":
                    out[:] = row
                    continue
                if "." not in "".join(row):
                    out[:] = [float(cell.replace(",", ".")) for cell in row]
                    continue
            out[:] = list(map(self.number, row))
        return values


def _spelling(cell: Any) -> str:
    return _THOUSANDS_SPACE.sub("", text(cell)).translate(_SIGNS)
