"""Opening a user's text file."""

import io
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import spectracage as sc

PathLike = str | os.PathLike[str]

MAX_BYTES = 50_000_000


def read_lines(path: PathLike) -> list[str]:
    try:
        if (size := Path(path).stat().st_size) > MAX_BYTES:
            raise sc.DataError(f"{path} holds {size:,} bytes, and the limit is {MAX_BYTES:,}.")
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise sc.DataError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise sc.DataError(f"{path} is binary or UTF-16. Save it as UTF-8 text.")
    return text.split("\n")


def read_table(path: PathLike, key: str) -> pd.DataFrame:
    """The table whose header is the first line with ``key`` in it, letter case aside."""
    lines = read_lines(path)
    start = next((n for n, line in enumerate(lines) if key in line.lower()), None)
    if start is None:
        raise sc.DataError(f"{path} has no column {key!r}. Check that it is the right file.")
    separator = max(",;\t|", key=lines[start].count)
    text = "\n".join(lines[start:]).replace("−", "-")
    commas, points = (len(re.findall(rf"\d{mark}\d", text)) for mark in (",", r"\."))
    try:
        table = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            decimal="," if separator != "," and commas > points else ".",
            skipinitialspace=True,
            index_col=False,
            low_memory=False,
        )
    except ValueError as error:
        raise sc.DataError(f"{path} is not a table: {error}") from None
    return table.dropna(how="all").rename(columns=lambda heading: " ".join(heading.split()))


def numeric(column: "pd.Series[str]", path: PathLike) -> "pd.Series[float]":
    values = pd.to_numeric(column, errors="coerce")
    if len(text := column[~np.isfinite(values)].dropna().astype(str)):
        raise sc.DataError(f"{path}: column {column.name!r} holds {text.iloc[0]!r}, not a number.")
    return values.astype(float)
