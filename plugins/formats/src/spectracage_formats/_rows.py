"""From blocks of cells to datasets, with a record of the rows that were left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd
import spectracage as sc

from spectracage_formats._cells import Notation, fold, is_ambiguous, is_missing, listing, text
from spectracage_formats._join import UNMATCHED
from spectracage_formats._layout import Layout, Pick
from spectracage_formats._table import Table, is_untyped

Frames = dict[Table, pd.DataFrame]
_TOTAL = re.compile(r"(grand|sub)?totals?:?|sum|mean|average|median|std(ev)?|sd|min|max")
_EXAMPLES = 5
_FILL_VALUES = (-999, -9999)  # Many archives mean by these that a value is missing.


@attrs.define
class Rows:
    """Reads the rows of a layout, once, and keeps count."""

    layout: Layout
    decimal: str | None
    seen: int = 0
    kept: int = 0
    counts: Counter[str] = attrs.Factory(Counter)
    examples: dict[str, list[str]] = attrs.Factory(dict)

    def __iter__(self) -> Iterator[sc.Dataset]:
        layout = self.layout
        matched: Counter[Table] = Counter()
        for block in layout.main.blocks():
            frames = {layout.main: block}
            for join in layout.joins:
                frames[join.side] = join.rows(frames[join.main], self.seen)
                matched[join.side] += (frames[join.side].index != UNMATCHED).sum()
            places = np.arange(self.seen, self.seen + len(block))
            self.seen += len(block)
            data = self._dataset(frames, places)
            self.kept += len(data)
            yield data
        for join in layout.joins:
            join.require_complete(self.seen, matched[join.side])
        if not self.kept:
            raise sc.DataError(f"No row of {layout.main.title} is left. {self._why_empty()}")

    def notes(self) -> list[str]:
        return [
            f"{what}: {count:,}" + _examples(self.examples[what], count)
            for what, count in sorted(self.counts.items())
        ]

    def _dataset(self, frames: Frames, places: sc.Array) -> sc.Dataset:
        layout, spectrum = self.layout, self.layout.spectrum

        def drop(rows: sc.Array, reason: str, name_them: bool = True) -> None:
            nonlocal frames, places
            if not rows.any():
                return
            examples = frames[layout.main].index[rows][: _EXAMPLES * name_them]
            self._note(f"rows left out, {reason}", rows.sum(), [*map(layout.main.where, examples)])
            frames = {table: frame[~rows] for table, frame in frames.items()}
            places = places[~rows]

        for pick, allowed in layout.filters:
            drop(~_is_among(_labels(pick, frames), allowed), f"other {pick.names[0]!r}", False)
        features = Pick(layout.main, spectrum.columns, [])
        y = None
        if layout.targets:
            drop(self._is_total(frames[layout.main]), "totals")
            y = np.hstack([self._targets(pick, frames) for pick in layout.targets])
            drop(lacking := np.isnan(y).any(axis=1), "no target")
            y = y[~lacking]
        X = self._numbers(features, frames)
        if y is not None:
            blank = np.asarray(np.isnan(X).all(axis=1))
            blank[blank] = [all(map(is_missing, row)) for row in _cells(features, frames)[blank]]
            drop(blank, "no spectrum")
            X, y = X[~blank], y[~blank]
        gaps = np.flatnonzero(~np.isfinite(X).all(axis=1))
        firsts = [(row, int(np.isfinite(X[row]).argmin())) for row in gaps[:_EXAMPLES]]
        examples = [_quote(features, frames, *first) for first in firsts]
        self._note("rows with a gap in the spectrum", len(gaps), examples)
        numbers = X if y is None else np.hstack([X, y])
        filled = np.flatnonzero(np.isin(numbers, _FILL_VALUES).any(axis=1))
        examples = [*map(layout.main.where, frames[layout.main].index[filled[:_EXAMPLES]])]
        self._note("rows with -999 or -9999, taken as a number", len(filled), examples)
        return sc.Dataset(
            X,
            y,
            groups=self._groups(layout.group, frames) if layout.group else None,
            axis=spectrum.axis,
            sigma=self._sigma(frames, X.shape),
            ids=_labels(layout.id, frames) if layout.id else places,
            feature_names=spectrum.names,
            target_names=layout.target_names or None,
            axis_unit=spectrum.unit,
        )

    def _note(self, what: str, count: int, examples: list[str]) -> None:
        if count:
            self.counts[what] += int(count)
            self.examples[what] = (self.examples.get(what, []) + examples)[:_EXAMPLES]

    def _numbers(self, pick: Pick, frames: Frames) -> sc.Array:
        cells = _cells(pick, frames)
        if cells.dtype.kind in "mM":
            raise sc.DataError(f"{pick.table.title} must hold real numbers, got {cells.dtype}.")
        if self.decimal or cells.dtype.kind in "fiub":
            return Notation(self.decimal, has_thousands=True).numbers(cells)
        values = pick.table.notation.numbers(cells)
        if pick.table.notation.decimal is None and not self.kept:
            for row, column in np.argwhere(np.isnan(values)):
                if is_ambiguous(cells[row, column]):
                    raise sc.DataError(
                        f"{pick.table.title}, {_quote(pick, frames, row, column)}. Set `decimal` "
                        "to ',' if that is a decimal comma, or to '.' if it marks thousands."
                    )
        return values

    def _targets(self, pick: Pick, frames: Frames) -> sc.Array:
        values, cells = self._numbers(pick, frames), _cells(pick, frames)
        for row, column in np.argwhere(~np.isfinite(values)):
            if not is_missing(cells[row, column]):
                raise sc.DataError(
                    f"A target must be a finite number, but in {pick.table.title}, "
                    f"{_quote(pick, frames, row, column)}. Correct it, or leave the cell blank."
                )
        return values

    def _groups(self, pick: Pick, frames: Frames) -> sc.Array:
        labels = _labels(pick, frames)
        for row in np.flatnonzero(labels == "")[: bool(self.layout.targets)]:
            place = self.layout.main.where(frames[self.layout.main].index[row])
            raise sc.DataError(
                f"Every row needs a group, but {place} of {self.layout.main.title} has no "
                f"{pick.names[0]!r}. Fill it in."
            )
        return labels

    def _sigma(self, frames: Frames, shape: tuple[int, ...]) -> sc.Array | None:
        if not isinstance(self.layout.sigma, Pick):
            return self.layout.sigma
        sigma = self._numbers(self.layout.sigma, frames)
        return np.broadcast_to(np.where(sigma < 0, np.nan, sigma), shape)

    def _is_total(self, block: pd.DataFrame) -> sc.Array:
        """Whether a row is a spreadsheet's totals: among the last rows, and alone so labelled."""
        is_total = np.zeros(len(block), dtype=bool)
        for row in reversed(range(len(block))):
            column, label = next(
                ((c, v) for c, v in enumerate(block.iloc[row]) if text(v)), (0, "")
            )
            if not _TOTAL.fullmatch(fold(text(label))) or block.iloc[:, column].eq(label).sum() > 1:
                break
            is_total[row] = True
        return is_total

    def _why_empty(self) -> str:
        offers = [
            f"{pick.names[0]!r} holds {listing(dict.fromkeys(_labels(pick, {pick.table: head})))}"
            for pick, _ in self.layout.filters
            for head in [pick.table.head]
        ]
        return ". ".join(line[0].upper() + line[1:] for line in self.notes() + offers) + "."


def _cells(pick: Pick, frames: Frames) -> sc.Array:
    frame = frames[pick.table]
    if is_untyped(frame):  # Row by row, as the cells lie in memory, is several times faster.
        return frame.to_numpy().take(pick.columns, axis=1)
    return frame.iloc[:, pick.columns].to_numpy()


def _labels(pick: Pick, frames: Frames) -> sc.Array:
    cells = frames[pick.table].iloc[:, pick.columns[0]].tolist()
    return np.array(list(map(text, cells)), dtype=str)


def _is_among(labels: sc.Array, allowed: list[str]) -> sc.Array:
    def key(label: str) -> str:
        return text(label).casefold().removesuffix(".0")

    keys = set(map(key, allowed))
    return np.array([key(label) in keys for label in labels.tolist()], dtype=bool)


def _quote(pick: Pick, frames: Frames, row: int, column: int) -> str:
    frame, at = frames[pick.table], pick.columns[column]
    cell = text(frame.iloc[row, at])[:40]
    return f"{pick.table.where(frame.index[row], at)} is {repr(cell) if cell else 'blank'}"


def _examples(examples: list[str], count: int) -> str:
    return f" ({'; '.join(examples)}{'; ...' * (count > len(examples))})" if examples else ""
