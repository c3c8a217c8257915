"""Files of spectra: the options for reading one, and saying what was read."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import spectracage as sc
import spectracage_formats
from typer import Option

from spectracage_cli._console import as_flags, complain, section


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


@dataclasses.dataclass(frozen=True)
class Layout:
    """How to find the spectra in a file. The fields are keywords of the readers."""

    id: Annotated[str | None, _column("The rows' labels. Found by its name if not given.")] = None
    features: Annotated[
        list[str] | None,
        _column("The spectrum: names, a pattern such as 'Rrs_*', or a range such as 900:1000."),
    ] = None
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep only such rows. Repeats.")
    ] = None
    sigma: Annotated[
        str | None, Option(metavar="NOISE", help="The noise: a number, a file or columns.")
    ] = None
    axis: Annotated[Path | None, Option(metavar="FILE", help="The wavelengths.")] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet or array with the spectra.")
    ] = None
    header: Annotated[
        int | None, Option(metavar="LINE", help="The header's line, from 1; 0 for none.")
    ] = None
    transpose: Annotated[
        bool | None, Option("--transpose/--no-transpose", help="Each spectrum is a column.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="'.' or ','.")] = None

    @property
    def keywords(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value not in (None, [])}

    def for_another_file(self) -> Self:
        """The same, less what can only be meant for the first file."""
        own = dict.fromkeys(self.keywords.keys() & {"where", "targets_from"})
        return dataclasses.replace(self, **own)


@dataclasses.dataclass(frozen=True)
class _Grouping:
    group: Annotated[
        str | None, _column("Rows with one value, such as repeats of a sample, count as one.")
    ] = None


@dataclasses.dataclass(frozen=True)
class _Labels:
    target: Annotated[list[str] | None, _column("What the model predicts. Repeats.")] = None
    targets_from: Annotated[
        Path | None, Option(metavar="FILE", help="Another file with the targets, joined by id.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Grouped(Layout, _Grouping):
    pass


@dataclasses.dataclass(frozen=True)
class Labelled(Grouped, _Labels):
    pass


Rows = Annotated[
    list[str] | None,
    Option("--row", metavar="N", help="A row from 0, a range such as 0-9, or all. Repeats."),
]


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, with its layout. Columns for the ``optional`` parts may be missing from it."""

    path: Path
    layout: Layout
    optional: tuple[str, ...] = ()

    def read(self, role: str = "", expect: Sequence[str] | None = None) -> sc.Dataset:
        """``expect`` holds the feature names of the data or the cage that it must match."""
        try:
            reading = spectracage_formats.read(self.path, expect=expect, **self.layout.keywords)
        except spectracage_formats.MissingColumnError as error:
            if error.option not in self.optional:
                raise
            complain(f"{self.path} has no {error.option} column, and is used without.", "Warning")
            without = dataclasses.replace(self.layout, **{error.option: None})
            return dataclasses.replace(self, layout=without).read(role, expect)
        self._describe(reading.summary, role)
        return reading.data

    def chunks(self, rows: int, expect: Sequence[str] | None) -> Iterator[sc.Dataset]:
        summary: Sequence[str] = ()
        keywords: dict[str, Any] = {**self.layout.keywords, "expect": expect}
        for reading in spectracage_formats.read_chunks(self.path, rows=rows, **keywords):
            summary = reading.summary
            yield reading.data
        self._describe(summary)

    def pick(
        self, rows: Iterable[object] | None, expect: Sequence[str] | None, role: str = ""
    ) -> tuple[sc.Dataset, list[int]]:
        """The chosen rows and their numbers. None may be chosen if the file has only one.

        Rows with a gap are left out, with a warning, since no model can be probed there.
        """
        data = self.read(role, expect)
        if not rows and len(data) > 1:
            raise sc.ConfigError(
                f"{self.path} has {len(data):,} rows. Choose some, such as --row 0 or --row all."
            )
        choices = (part.strip() for choice in rows or ["all"] for part in str(choice).split(","))
        chosen = (row for text in choices for row in _row_numbers(text, len(data), self.path))
        numbers = list(dict.fromkeys(chosen))
        is_whole = np.asarray(np.isfinite(data.X).all(axis=1))
        whole = [number for number in numbers if is_whole[number]]
        if gaps := [str(number) for number in numbers if not is_whole[number]]:
            listed = ", ".join(gaps[:5]) + (f" and {len(gaps) - 5:,} more" if gaps[5:] else "")
            fault = f"The spectrum has a gap in row {listed} of {self.path}"
            if not whole:
                raise sc.DataError(f"{fault}. Fill it in, or choose another row.")
            complain(f"{fault}. Such rows are left out.", "Warning")
        return data[whole], whole

    def _describe(self, summary: Sequence[str], role: str = "") -> None:
        section(f"Read {self.path}{f' as {role}' if role else ''}", map(as_flags, summary))


def _row_numbers(text: str, count: int, path: Path) -> range:
    if text.lower() == "all":
        return range(count)
    if match := re.fullmatch(r"(\d+)(?:-(\d+))?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last < count:
            return range(first, last + 1)
    raise sc.ConfigError(
        f"A row of {path} is a number from 0 to {count - 1}, a range of them or all; got {text!r}. "
        "To choose by id, use --where COLUMN=VALUE."
    )


def related(
    path: Path | None, where: list[str] | None, first: Source | None, layout: Layout
) -> Source | None:
    """Further rows in the same layout: another file, other rows of the first, or neither."""
    if path is not None:
        return Source(path, dataclasses.replace(layout.for_another_file(), where=where))
    if where and first is not None:
        return Source(first.path, dataclasses.replace(layout, where=where))
    return None
