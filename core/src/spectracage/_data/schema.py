"""The features that a cage was fitted on, and matching new data to them."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import attrs
import numpy as np

from spectracage._base import Array, DataError, Finding, as_numbers, in_feature_order
from spectracage._data.dataset import Dataset, as_unit, require_same_rows

#: A value this many training ranges outside the training range is no measurement.
_ABSURD_RANGES = 20
_MOST_MASKED = 0.5


def as_dataset(X: Any) -> Dataset:
    """Take a Dataset, a table of spectra, or a single spectrum."""
    if isinstance(X, Dataset):
        return X
    if hasattr(X, "on_grid"):
        raise DataError("Only a cage knows the model's grid. Without one, give x.on_grid(axis).")
    if hasattr(X, "columns"):
        return Dataset(X)
    if hasattr(X, "iloc"):
        return Dataset(X.to_frame().T)
    values = as_numbers(X, "X")
    return Dataset(values[None] if values.ndim == 1 else values)


def feature_labels(data: Dataset) -> tuple[str, ...]:
    if data.feature_names is not None:
        return data.feature_names
    if data.axis is None:
        return tuple(map(str, range(data.X.shape[1])))
    return _axis_labels(data.axis.tobytes())


@lru_cache(maxsize=1)  # explaining many spectra asks for each, and formatting is slow
def _axis_labels(axis: bytes) -> tuple[str, ...]:
    positions = np.frombuffer(axis).tolist()
    return tuple(f"{at:g}" if at == at else f"x{i}" for i, at in enumerate(positions))


def output_labels(names: tuple[str, ...] | None, outputs: int) -> tuple[str, ...]:
    return names or (("y",) if outputs == 1 else tuple(f"y{i}" for i in range(outputs)))


@attrs.frozen(eq=False)
class Schema:
    """``named`` tells the user's feature names from labels made up for messages."""

    feature_names: tuple[str, ...] = attrs.field(converter=tuple[str, ...])
    named: bool
    target_names: tuple[str, ...] = attrs.field(converter=tuple[str, ...])
    axis: Array | None
    axis_unit: str | None = attrs.field(converter=as_unit)
    blocks: Array | None
    lowest: Array
    highest: Array
    quantity: str | None = attrs.field(converter=attrs.converters.optional(str))

    @classmethod
    def of(cls, data: Dataset, target_names: tuple[str, ...]) -> Schema:
        middle, span = np.nanmean(data.X, axis=0), np.nanmax(data.X, 0) - np.nanmin(data.X, 0)
        span = np.where(span > 0, span, np.maximum(np.abs(middle), span.max() or 1))
        # Rounded up to a power of two: exact extremes would give the brightest spectrum away.
        reach = np.ldexp(1.0, np.frexp((_ABSURD_RANGES + 1) * span)[1])
        return cls(
            feature_names=feature_labels(data),
            named=data.feature_names is not None,
            target_names=target_names,
            axis=None if data.axis is None else data.axis.copy(),
            axis_unit=data.axis_unit,
            blocks=None if data.blocks is None else data.blocks.astype(str),
            lowest=middle - reach,
            highest=middle + reach,
            quantity=data.quantity,
        )

    def align(self, X: Any, sigma: Any = None) -> Dataset:
        """The data with this schema's columns."""
        if hasattr(X, "on_grid"):
            X = X.on_grid(self.axis, self.axis_unit, (self.lowest + self.highest) / 2)
        data = self._reordered(X)
        if sigma is None:
            return data
        if hasattr(X, "columns") and hasattr(sigma, "columns"):
            require_same_rows(X, sigma=sigma)
        ordered = in_feature_order(sigma, self.feature_names if self.named else None)
        if ordered is sigma and np.ndim(sigma) and self._is_shuffled(X):
            raise DataError(
                "The columns of X are in another order than the cage's, and sigma lacks its names "
                "to say which order it follows. Label it, or put both in a Dataset."
            )
        if np.shape(ordered) == data.X.shape[1:] and np.isnan(data.X).all(axis=0).any():
            # Only a σ for each row may have gaps, as these spectra do.
            ordered = np.broadcast_to(as_numbers(ordered, "sigma"), data.X.shape)
        return attrs.evolve(data, sigma=ordered)

    def describe(self, data: Dataset) -> Dataset:
        """Aligned spectra with this schema's names, axis and blocks."""
        return attrs.evolve(
            data,
            axis=self.axis,
            axis_unit=self.axis_unit,
            blocks=self.blocks,
            feature_names=self.feature_names if self.named else None,
        )

    def _is_shuffled(self, X: Any) -> bool:
        labels = X.feature_names if isinstance(X, Dataset) else getattr(X, "axes", [()])[-1]
        places = _find(self.feature_names, [] if labels is None else [*map(str, labels)])
        if places is None and isinstance(X, Dataset):
            places = self._columns(X)
        return places is not None and places != sorted(places)

    def _reordered(self, X: Any) -> Dataset:
        if hasattr(X, "iloc") and X.ndim == 1:
            X = X.to_frame().T.infer_objects()
        if self.named and hasattr(X, "iloc"):  # a table may hold ids and text beside them
            wanted = set(self.feature_names)
            ours = [column for column in X.columns if str(column) in wanted]
            X = _text_as_missing(X[ours]) if len(ours) == len(wanted) else X.select_dtypes("number")
        data = as_dataset(X)
        for fitted, given in ((self.axis_unit, data.axis_unit), (self.quantity, data.quantity)):
            if fitted and given and fitted.strip().lower() != given.strip().lower():
                raise DataError(
                    f"The cage was fitted on spectra in {fitted}, and these are in {given}. "
                    "Convert them, as --resample does."
                )
        columns, outputs = self._columns(data), self._outputs(data)
        if columns is None and outputs is None:
            return data
        columns = slice(None) if columns is None else columns
        return Dataset(
            data.X[:, columns],
            data.y if data.y is None or outputs is None else data.y[:, outputs],
            data.groups,
            sigma=None if data.sigma is None else data.sigma[..., columns],
            ids=data.ids,
            target_names=None if data.y is None else self.target_names,
            weights=data.weights,
            covariance=None if data.covariance is None else data.covariance[columns][:, columns],
            unreadable=data.unreadable,
        )

    def faults(self, data: Dataset, masked: bool = False) -> dict[int, Finding]:
        """The rows of aligned data that cannot be judged. If ``masked``, some bins may be NaN."""
        sound, exempt = (self.lowest <= data.X) & (self.highest >= data.X), np.False_
        if masked:
            exempt = np.isnan(data.X) & (np.isnan(data.X).mean(axis=1)[:, None] <= _MOST_MASKED)
            sound |= exempt
        faults = {}
        for row in [] if sound.all() else np.flatnonzero(~sound.all(axis=1)).tolist():
            column, count = int(sound[row].argmin()), int((~sound[row]).sum())
            value, fields = data.X[row, column], {"feature": self.feature_names[column]}
            what = "is missing (NaN)" if np.isnan(value) else f"is {value:g}"
            far = ", absurdly far from the training spectra" if np.isfinite(value) else ""
            more = f", and {count - 1} more values are unusable" if count > 1 else ""
            code = "missing-values" if np.isnan(value) else "absurd-values"
            sentence = f"feature {fields['feature']} {what}{far}{more}"
            faults[row] = Finding(code, sentence, fields | {"count": count})
        if data.sigma is not None and data.sigma.ndim == 2:
            no_sigma = Finding("missing-values", "its sigma is missing or infinite")
            for row in np.flatnonzero(~(np.isfinite(data.sigma) | exempt).all(axis=1)).tolist():
                faults.setdefault(row, no_sigma)
        if data.unreadable is not None:
            for row in np.flatnonzero(data.unreadable != "").tolist():
                faults[row] = Finding("unreadable", str(data.unreadable[row]))
        return faults

    def _columns(self, data: Dataset) -> Any:
        """Where each feature is in the data, or None if all are in place."""
        names, count = data.feature_names, len(self.feature_names)
        by_name = self.named and names is not None
        if names is not None and by_name:
            if names == self.feature_names:
                return None
            if (found := _find(self.feature_names, names)) is not None:
                return found
        if self.axis is not None and data.axis is not None:
            if len(data.axis) == count and np.allclose(data.axis, self.axis, 1e-6, 0, True):
                if not by_name or np.isfinite(self.axis).all():
                    return None
            elif np.isfinite(self.axis).all():
                ours, theirs = ([f"{at:.6g}" for at in axis] for axis in (self.axis, data.axis))
                if (found := _find(ours, theirs)) is not None:
                    return found
                raise DataError(
                    f"The spectra are on another wavelength grid: the cage has {_grid(self.axis)}, "
                    f"the data has {_grid(data.axis)}. Resample them, as --resample does."
                )
            elif not by_name:
                raise DataError("The data's axis is not the cage's. Resample it (--resample).")
        if names is not None and by_name:
            missing = [name for name in self.feature_names if name not in set(names)]
            raise DataError(
                f"The data lacks {len(missing)} of the cage's {count} features "
                f"({', '.join(missing[:3])}{', ...' * (len(missing) > 3)}); its own run from "
                f"{names[0]} to {names[-1]}. If it is on another wavelength grid, resample it; "
                "if only the names differ, rename them."
            )
        if data.X.shape[1] != count:
            raise DataError(
                f"The cage was fitted on {count} features, and the data has {data.X.shape[1]}. "
                "Give spectra as rows, on the cage's wavelength grid."
            )
        return None

    def _outputs(self, data: Dataset) -> list[int] | None:
        if data.y is None or data.target_names == self.target_names:
            return None
        found = _find(self.target_names, data.target_names or ())
        if found is None and data.y.shape[1] != len(self.target_names):
            raise DataError(
                f"Expected {len(self.target_names)} targets ({', '.join(self.target_names[:5])}), "
                f"got {data.y.shape[1]}."
            )
        unnamed = (None, output_labels(None, data.y.shape[1]))
        if found is None and data.target_names not in unnamed and self.target_names not in unnamed:
            raise DataError(
                f"Expected the targets {', '.join(self.target_names[:5])}, got "
                f"{', '.join((data.target_names or ())[:5])}. If they are the same, rename them."
            )
        return found


def _text_as_missing(table: Any) -> Any:
    """A cell such as "n.d." spoils its own row alone."""

    def number(cell: Any) -> float:
        try:
            return float(cell)
        except (TypeError, ValueError):
            return np.nan

    return table.map(number) if any(dtype.kind == "O" for dtype in table.dtypes) else table


def _find(wanted: Any, offered: Any) -> list[int] | None:
    """The position of each wanted name: exactly, or else apart from letter case and padding."""
    for key in (str, lambda name: name.strip().casefold()):
        places = {key(name): place for place, name in enumerate(offered)}
        found = [places.get(key(name), -1) for name in wanted]
        if -1 not in found and len(set(found)) == len(found):
            return found
    return None


def _grid(axis: Array) -> str:
    return f"{len(axis)} bins from {np.nanmin(axis):g} to {np.nanmax(axis):g}"
