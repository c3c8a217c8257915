"""Delimited text, as rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import spectracage as sc

from spectracage_formats._cells import is_number
from spectracage_formats._header import HEAD_ROWS

_WHITESPACE = " "


def read_text(path: Path) -> Iterator[list[str]]:
    """One list of cells for each line, so that a row's place in the stream is its line number."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = list(islice(file, HEAD_ROWS))
            yield from _records(chain(head, file), _separator(head), path.name)
    except UnicodeDecodeError:
        raise sc.DataError(
            f"{path.name} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in Excel)."
        ) from None


def _records(lines: Iterable[str], separator: str, name: str) -> Iterator[list[str]]:
    if separator == _WHITESPACE:
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = width = 0
    try:
        for cells in reader:
            extra_lines = reader.line_num - done - 1
            if extra_lines and width > 1 and len(cells) < width:
                raise csv.Error("the row runs on over several lines")
            yield cells
            yield from [[]] * extra_lines
            done, width = reader.line_num, len(cells) or width
    except csv.Error as error:
        raise sc.DataError(
            f"{name}, line {done + 1}: {error}. Look for a quotation mark that is never closed."
        ) from None


def _separator(head: list[str]) -> str:
    """The separator that sets the most numbers free. Whitespace must win clearly."""
    lines = [line for line in head if any(map(str.isalnum, line))][-10:]
    if len(lines) > 1 and all(map(is_number, lines[1:])) and "," not in head[0]:
        return ";"  # One column, whose commas are decimal ones.

    def merit(separator: str) -> tuple[float, int]:
        rows = [line.split(separator.strip(" ") or None) for line in lines]
        numbers = sum(is_number(cell.replace('"', "")) for row in rows for cell in row)
        weight = 0.45 if separator == _WHITESPACE else 1
        return numbers * weight, sum(separator in line for line in lines)

    return max(["\t", ";", ",", "|", _WHITESPACE], key=merit)
