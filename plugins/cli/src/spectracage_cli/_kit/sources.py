"""Reading the spectra that a command was given, and saying what was read."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import spectracage as sc
import spectracage_formats
from typer import Argument, Option

from spectracage_cli._kit.console import as_flags, listing, say, section, warn
from spectracage_cli._kit.inputs import files_in
from spectracage_cli._kit.invocation import invocation
from spectracage_cli._kit.reading import Like, Unlabelled

Spectra = Annotated[
    Path, Argument(metavar="DATA", help="The spectra: a file, a folder or a quoted pattern.")
]
Rows = Annotated[
    list[str] | None,
    Option("--row", metavar="N", help="A row from 0, a range such as 0-9, or all. Repeats."),
]
_IN_EVERY_SUMMARY = (
    "rows:",
    "spectrum:",
    "target:",
    "group:",
    "id:",
    "sigma:",
    "columns left out:",
)


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, folder or pattern, and how to read it. No output will replace one of its files.

    ``like`` is the cage or the data whose columns it must have. The columns for the ``optional``
    options, such as ``"target"``, may be missing from it.
    """

    path: Path
    options: Unlabelled = dataclasses.field(default_factory=Unlabelled)
    optional: tuple[str, ...] = ()

    def read(self, like: Like = None, role: str = "") -> sc.Dataset:
        """Read all the rows.

        Parameters
        ----------
        like : Cage or Dataset, optional
            The cage or the data whose columns they must have.
        role : str, optional
            What they are for, as in "Read held.csv as training".

        Returns
        -------
        Dataset
            The rows.
        """
        try:
            reading = spectracage_formats.read(self.path, **self._keywords(like))
        except spectracage_formats.MissingColumnError as error:
            return self._without(error).read(like, role)
        reading = self._adapted(reading, like)
        self._describe(reading.summary, role)
        return reading.data

    def chunks(self, like: Like, rows: int) -> Iterator[sc.Dataset]:
        """Read all the rows, some at a time.

        Parameters
        ----------
        like : Cage, Dataset or None
            The cage or the data whose columns they must have.
        rows : int
            The most rows in one chunk.

        Yields
        ------
        Dataset
            The next rows.
        """
        summary: Sequence[str] = ()
        chunks = spectracage_formats.read_chunks(self.path, rows=rows, **self._keywords(like))
        try:
            first = next(chunks)
        except spectracage_formats.MissingColumnError as error:
            yield from self._without(error).chunks(like, rows)
            return
        for chunk in chain([first], chunks):
            reading = self._adapted(chunk, like)
            summary = reading.summary
            yield reading.data
        # The cage fixes the columns, and the verdicts are counted: only the unexpected is news.
        if invocation().verbose or _unexpected(summary):
            self._describe(summary)

    def pick(
        self, rows: Iterable[object] | None, like: Like = None, role: str = ""
    ) -> tuple[sc.Dataset, list[int]]:
        """Read the rows that the user chose.

        Rows with a gap are left out, with a warning, since no model can be probed there.

        Parameters
        ----------
        rows : iterable or None
            The values of ``--row``. None will do if the file has only one row.
        like, role : optional
            As for ``read``.

        Returns
        -------
        data : Dataset
            The chosen rows.
        numbers : list of int
            Their positions among those that were read.
        """
        data = self.read(like, role)
        if not rows and len(data) > 1:
            raise sc.ConfigError(
                f"{self.path} has {len(data):,} rows. Choose some, such as --row 0 or --row all."
            )
        choices = (part.strip() for choice in rows or ["all"] for part in str(choice).split(","))
        chosen = (row for text in choices for row in _row_numbers(text, len(data), self.path))
        numbers = list(dict.fromkeys(chosen))
        is_whole = np.asarray(np.isfinite(data.X).all(axis=1))
        whole = [number for number in numbers if is_whole[number]]
        if gaps := [number for number in numbers if not is_whole[number]]:
            fault = f"The spectrum has a gap in row {listing(gaps, 5)} of {self.path}"
            if not whole:
                raise sc.DataError(f"{fault}. Fill it in, or choose another row.")
            warn(f"{fault}. Such rows are left out.")
        return data[whole], whole

    def require(self) -> None:
        """Refuse now a path that names no file, for a command that reads it after long work."""
        if not any(files_in(self.path)):
            raise sc.DataError(f"{self.path} does not exist. Check the path.")

    def having(self, **options: Any) -> Source:
        """The same rows with other reading options, as in ``having(target=["fat"])``.

        Parameters
        ----------
        **options
            The reading options to change.

        Returns
        -------
        Source
            A copy with those options.
        """
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **options))

    def another(self, path: Path) -> Source:
        """Another file that is read alike, but for the options that only suit this one.

        Parameters
        ----------
        path : Path
            The other file, folder or pattern.

        Returns
        -------
        Source
            It has these options, without ``where``, ``targets_from`` and ``weights``.
        """
        own = self.options.keywords.keys() & {"where", "targets_from", "weights"}
        return Source(path, self.options).having(**dict.fromkeys(own))

    def _without(self, missing: spectracage_formats.MissingColumnError) -> Source:
        if missing.option not in self.optional:
            raise missing
        warn(f"{self.path} has no {missing.option} column, and is used without.")
        return self.having(**{missing.option: None})

    def _keywords(self, like: Like) -> dict[str, Any]:
        invocation().inputs.add(self)
        keywords = self.options.keywords | {"expect": like.feature_names if like else None}
        for added in self.options.added:
            keywords |= added.keywords(like)
        return keywords

    def _adapted(
        self, reading: spectracage_formats.Reading, like: Like
    ) -> spectracage_formats.Reading:
        for added in self.options.added:
            reading = added.adapt(reading, like)
        return reading

    def _describe(self, summary: Sequence[str], role: str = "") -> None:
        title, lines = f"Read {self.path}{f' as {role}' if role else ''}", [*map(as_flags, summary)]
        if invocation().verbose:
            section(title, lines)
        elif lines:
            usual = "; ".join(line for line in lines if line.startswith(_IN_EVERY_SUMMARY))
            usual = re.sub(rf"^rows: (.*?) from {re.escape(self.path.name)}", r"\1 rows", usual)
            say(f"{title}: {usual}" if usual else title, *(f"  {x}" for x in _unexpected(lines)))


def _unexpected(summary: Iterable[str]) -> list[str]:
    return [line for line in summary if not line.startswith(_IN_EVERY_SUMMARY)]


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
