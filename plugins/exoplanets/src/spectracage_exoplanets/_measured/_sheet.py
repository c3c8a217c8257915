"""The numbers in a spectrum's file, with whatever is written above them."""

import csv
import re
import warnings
from collections import Counter

import attrs
import numpy as np
import spectracage as sc

from spectracage_exoplanets._physics import Array
from spectracage_exoplanets._text import PathLike, read_lines

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([ed][-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 20,076 beside 1.5 is not twenty
_BLANKS = {"", "-", "--", "---", "nan", "-nan", "null", "none", "na", "n/a", "#n/a", "...", "inf"}
_COMMENT = ("#", "%", "!", "//", "\\", "@")
_FAILED_FORMULA = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?")
_SEPARATORS = ("\t", ";", ",", "|", "&", " ")


@attrs.frozen(eq=False)
class Sheet:
    """A table whose columns are not yet understood.

    Attributes
    ----------
    values : (rows, columns)
        NaN for a blank or for text.
    text
        For each column with text in it, the first such cell and its place.
    headers
        Lines that may name the columns, split into cells, the likeliest first.
    preamble
        All the text that is not data.
    """

    values: Array
    text: dict[int, str]
    headers: list[list[str]]
    preamble: str


def read_sheet(path: PathLike) -> Sheet:
    lines = read_lines(path)
    filled = [line.rstrip() for line in lines if line.strip()]
    if filled and filled[0].startswith("# %ECSV"):
        return _described(filled, "ascii.ecsv")
    if filled and filled[0].startswith(("\\", "|")) and sum(n[0] == "|" for n in filled) <= 4:
        return _described(filled, "ascii.ipac")
    return _plain(lines)


def _described(lines: list[str], layout: str) -> Sheet:
    """ECSV and IPAC tables state their own names, units and blanks."""
    from astropy.table import Table

    try:
        with warnings.catch_warnings(action="ignore"):
            table = Table.read(lines, format=layout, guess=False)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise sc.DataError(f"it is not a whole {layout[6:].upper()} table: {error}") from None
    columns = [c for c in table.itercols() if c.dtype.kind in "fiu" and c.ndim == 1]
    if not columns or not len(table):
        raise sc.DataError("it holds no numbers.")
    values = [np.ma.filled(np.ma.asarray(column).astype(float), np.nan) for column in columns]
    names = [f"{c.name} [{c.unit}]" if str(c.unit or "") else c.name for c in columns]
    return Sheet(np.column_stack(values), {}, [names], str(table.meta))


def _plain(lines: list[str]) -> Sheet:
    candidates = {n: line for n, line in enumerate(lines) if not _is_comment(line)}
    sample = [line for line in candidates.values() if line.strip()][-200:]
    separator = max(_SEPARATORS, key=lambda mark: _merit(sample, mark))
    split = {n: _cells(line, separator) for n, line in candidates.items()}
    rows = _data_rows(split)
    has_points = any("." in c for cells in rows.values() for c in cells if _is_number(c))
    values = np.full((len(rows), max(map(len, rows.values()))), np.nan)
    text: dict[int, str] = {}
    for row, (number, cells) in enumerate(rows.items()):
        for column, cell in enumerate(cells):
            if _is_number(cell) and not (has_points and _THOUSANDS.fullmatch(cell)):
                values[row, column] = float(cell.lower().replace(",", ".").replace("d", "e"))
            elif cell.lower() not in _BLANKS:
                text.setdefault(column, f"line {number + 1} has {cell!r}")
    above = [line for line in lines[: min(rows)] if any(map(str.isalpha, line)) or "%" in line[1:]]
    prose = [line for n, line in enumerate(lines) if n not in rows]
    return Sheet(values, text, _headers(above[-100:], separator), "\n".join(prose))


def _is_comment(line: str) -> bool:
    start = line.lstrip(' "')
    return start.startswith(_COMMENT) and not start.startswith(_FAILED_FORMULA)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_data(cells: list[str]) -> bool:
    """A title may hold a year or two, but it is mostly words, and starts with one."""
    numbers = sum(map(_is_number, cells))
    words = sum(cell.lower() not in _BLANKS for cell in cells) - numbers
    return numbers >= 2 and (numbers > words or _is_number(cells[0]))


def _merit(lines: list[str], separator: str) -> float:
    """Numbers set free. A separator that splits only some of them leaves cells that mix two."""
    cells = [cell for line in lines for cell in _cells(line, separator)]
    mixed = sum(bool(re.fullmatch(r"[-+\d.]+[\s;|&][-+\d.\s;|&eE]+", cell)) for cell in cells)
    # Spaces also free the years in a column of citations, so they have to win clearly.
    return (sum(map(_is_number, cells)) - 2 * mixed) * (0.6 if separator == " " else 1)


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("−", "-").replace("\u00a0", " ").removesuffix("\\\\")
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise sc.DataError(f"it is not a table ({error}).") from None
    return [cell.strip() for cell in cells]


def _data_rows(split: dict[int, list[str]]) -> dict[int, list[str]]:
    """The lines of the table. A lost or split cell would move its row into the wrong columns."""

    def numeric_span(cells: list[str]) -> int:
        return max(index + 1 for index, cell in enumerate(cells) if _is_number(cell))

    plain = {number: cells for number, cells in split.items() if _is_data(cells)}
    if not plain:
        raise sc.DataError(
            "it holds no rows of plain numbers. Expected wavelength, depth and error, with no "
            "thousands separators."
        )
    ((width, _),) = Counter(map(len, plain.values())).most_common(1)
    ((span, _),) = Counter(map(numeric_span, plain.values())).most_common(1)
    first, rows = min(plain), {}
    for number, cells in split.items():
        numbers = sum(map(_is_number, cells))
        # A damaged row is still a row, so that it is refused or counted, never lost.
        damaged = (numbers > 1 and len(cells) == width) or (
            number > first and numbers and _is_number(cells[0])
        )
        if number not in plain and not damaged:
            continue
        if len(cells) != width and numeric_span(cells) != span:
            raise sc.DataError(
                f"line {number + 1} has {len(cells)} cells where most have {width}. "
                "Write nan for a missing value."
            )
        rows[number] = cells
    return rows


def _headers(lines: list[str], separator: str) -> list[list[str]]:
    """Each line split in every way that people write a header, from the data upwards."""
    headers: list[list[str]] = []
    for line in reversed(lines):
        line = re.sub(r"(?i)^(format|columns?)\s*:\s*", "", re.sub(r"^\s*[#%!]+ *", "", line))
        spaced = re.findall(r"\S+(?: (?:\(\S*?\)|\[\S*?\])(?!\S))?", line)  # "depth (ppm)" is one
        ways = [_cells(line, mark) for mark in dict.fromkeys([separator, ",", "\t"]) if mark != " "]
        headers += [*ways, re.split(r"\s{2,}|\t", line.strip()), spaced]
    if len(lines) > 1:  # names, with their units on a line below
        names, units = (_cells(line.lstrip("# "), separator) for line in lines[-2:])
        if len(units) <= len(names) and all(len(unit) <= 11 for unit in units):
            units += [""] * (len(names) - len(units))
            labelled = [f"{n} [{u.strip('()[]')}]" for n, u in zip(names, units, strict=True)]
            headers.insert(len(headers) // len(lines), labelled)
    return headers
