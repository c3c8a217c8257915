"""Opening a user's text file."""

import os
from pathlib import Path

import spectracage as sc
from spectracage_formats import open_text

PathLike = str | os.PathLike[str]

MAX_CHARACTERS = 50_000_000


def read_lines(path: PathLike, encoding: str | None = None) -> list[str]:
    with open_text(path, encoding) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise sc.DataError(f"{Path(path)} is past the limit of {MAX_CHARACTERS:,} characters.")
    return text.split("\n")
