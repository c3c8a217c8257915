"""Where results go. An output never takes the place of an input."""

from __future__ import annotations

import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import spectracage as sc
import spectracage_formats
import spectracage_report

from spectracage_cli._console import complain, say


def files_in(value: object) -> Iterator[Path]:
    """Every existing file that some options name, however deeply, also as ``file.py:model``."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from files_in(item)
    elif isinstance(value, str | Path):
        source = str(value).rpartition(":")[0]
        names = (str(value), str(value).partition("=")[2], source, f"{source}.py")
        yield from (Path(name).resolve() for name in names if os.path.isfile(name))  # noqa: PTH113


def require_writable(out: Path, *inputs: object, option: str = "--out") -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    if out.is_dir():
        raise sc.ConfigError(f"{option} must name a file, and {out} is a folder.")
    if _is_among(out, list(files_in(inputs))):
        raise sc.ConfigError(f"{option} would overwrite the input {out}. Choose another name.")
    _require_folder(out.parent, option)


def _require_folder(folder: Path, option: str) -> None:
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if not nearest.is_dir():
        raise sc.ConfigError(f"{option} needs a folder at {nearest}, which is a file.")
    if not os.access(nearest, os.W_OK):
        raise sc.ConfigError(f"{option} cannot be written: {nearest} is read-only.")


def _is_among(path: Path, files: list[Path]) -> bool:
    return path.exists() and any(map(path.samefile, files))


class Folder:
    """A folder of results. Where an input lies under a result's name, the result gets another."""

    def __init__(self, out: Path, *inputs: object) -> None:
        _require_folder(out, "--out")
        self.root, self._inputs = out, list(files_in(inputs))

    def path(self, name: str | Path) -> Path:
        wanted = self.root / name
        if not _is_among(wanted, self._inputs):
            return wanted
        others = (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2))
        other = next(path for path in others if not _is_among(path, self._inputs))
        complain(f"{wanted} is an input, so that result goes to {other.name}.", "Warning")
        return other

    def save(self, result: sc.Cage | sc.Explanation, name: str, **options: bool) -> None:
        result.save(path := self.path(name), **options)
        say(f"Wrote {path}")

    def text(self, text: str, name: str) -> Path:
        with sc.atomic_path(path := self.path(name)) as scratch:
            scratch.write_text(text, encoding="utf-8")
        say(f"Wrote {path}")
        return path

    def table(self, frame: Any, name: str) -> None:
        spectracage_formats.write_table(frame, path := self.path(name))
        say(f"Wrote {path}")

    def plot(self, result: sc.Result, name: str, **options: Any) -> None:
        spectracage_report.save_plot(result, path := self.path(name), **options)
        say(f"Wrote {path}")

    def report(self, **contents: Any) -> None:
        # The report chooses its files' names, so they are written aside and moved one by one.
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".report-", dir=self.root) as aside:
            page = spectracage_report.write_report(aside, **contents)
            for file in [file for file in Path(aside).rglob("*") if file.is_file()]:
                path = self.path(file.relative_to(aside))
                is_page = file.samefile(page) if page.exists() else False
                path.parent.mkdir(parents=True, exist_ok=True)
                file.replace(path)
                if is_page:
                    say(f"Wrote {path}, with its numbers beside it")
