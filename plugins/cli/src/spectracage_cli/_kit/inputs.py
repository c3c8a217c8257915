"""Which files a command was given, so that no output takes the place of one."""

import dataclasses
import glob
import os
from collections.abc import Iterator, Mapping
from pathlib import Path


class Inputs:
    """Files are known by device and inode, which no spelling of a path and no link can hide."""

    def __init__(self) -> None:
        self._files: set[tuple[int, int]] = set()

    def add(self, *values: object) -> None:
        self._files.update(_identity(path) for path in files_in(values))

    def __contains__(self, path: Path) -> bool:
        # Resolved as the writer will do it: nope/../a.csv does not exist, but is written to a.csv.
        target = path.resolve()
        return target.exists() and _identity(target) in self._files


def files_in(value: object) -> Iterator[Path]:
    """Every existing file that some options name, however deeply.

    A ``Path`` may be a folder or a pattern. Text may be ``NAME=FILE`` or ``file.py:attribute``.
    """
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from files_in(item)
    elif isinstance(value, Path) and not os.path.isfile(value):  # noqa: PTH113
        pattern = f"{glob.escape(str(value))}/*" if os.path.isdir(value) else str(value)  # noqa: PTH112
        yield from filter(Path.is_file, map(Path, glob.iglob(pattern, recursive=True)))  # noqa: PTH207
    elif isinstance(value, str | Path):
        source = str(value).rpartition(":")[0]
        names = [str(value), str(value).partition("=")[2], source, f"{source}.py"]
        yield from (Path(name) for name in names if os.path.isfile(name))  # noqa: PTH113


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
