"""Spectra with what is known about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from spectracage import _elsewhere
from spectracage._base import Array, DataError, as_numbers, in_feature_order


@attrs.frozen(init=False, eq=False, repr=False)
class Dataset:
    """Rows of spectra, from arrays or DataFrames. Missing values are kept as NaN.

    Parameters
    ----------
    X : (n, features)
        The spectra, one in each row.
    y : (n,) or (n, outputs), optional
        The values to predict, such as lab values. Fitting needs them, and assessing does not.
    groups : (n,), optional
        Rows with one label, such as repeats of a sample, are never split apart. Without labels,
        a fit looks for repeats.
    axis : (features,), optional
        The wavelength of each feature, and NaN for one that is not part of the spectrum. Taken
        from the feature names if they are all numbers.
    sigma : scalar, (features,) or (n, features), optional
        The standard error of ``X``. Zero marks a feature as exact. If it is labelled with the
        feature names, it is matched by name.
    ids : (n,), optional
        Row labels, which come through to the verdicts. A DataFrame's index by default.
    feature_names, target_names : optional
        A DataFrame's columns by default.
    axis_unit : str, optional
        In any usual spelling: ``"cm-1"`` and ``"1/cm"`` both become ``"cm⁻¹"``.
    blocks : (features,), optional
        Labels of feature blocks, such as instruments. No explainer's window spans two.
    weights : (n,), optional
        How much each row counts when a model is trained.
    covariance : (features, features), optional
        Of every row's noise. ``sigma`` is the root of its diagonal, unless given too.
    quantity : str, optional
        What the values are, such as "absorbance".
    unreadable : (n,), optional
        Why a row could not be read, or "". Such a row is rejected with that reason.

    Examples
    --------
    >>> import spectracage as sc
    >>> X = [[0.2, 0.4, 0.3], [0.3, 0.6, 0.4]]
    >>> data = sc.Dataset(X, y=[18, 21], axis=[900, 910, 920], axis_unit="nm", ids=["a", "b"])
    >>> len(data), data.y.shape
    (2, (2, 1))
    >>> data[1:].ids.tolist()
    ['b']
    """

    X: Array
    y: Array | None
    groups: Array | None
    axis: Array | None
    sigma: Array | None
    ids: Array | None
    feature_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None
    axis_unit: str | None
    blocks: Array | None
    weights: Array | None
    covariance: Array | None
    quantity: str | None
    unreadable: Array | None

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        axis: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        target_names: Sequence[str] | None = None,
        axis_unit: str | None = None,
        blocks: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        quantity: str | None = None,
        unreadable: ArrayLike | None = None,
    ) -> None:
        spectra = as_numbers(X, "X")
        if spectra.ndim != 2 or spectra.shape[1] == 0:
            raise DataError(f"X must have shape (rows, features), got {spectra.shape}.")
        rows, features = spectra.shape
        table = sigma if hasattr(sigma, "columns") else None
        require_same_rows(X, y=y, groups=groups, sigma=table, weights=weights)
        targets = None if y is None else _as_targets(y, rows)
        outputs = None
        if targets is not None:
            outputs = _names(y, target_names, targets.shape[1], "target_names")
        names = _names(X, feature_names, features, "feature_names")
        sigma = in_feature_order(sigma, names)
        if covariance is not None:
            covariance = _as_covariance(covariance, names, features)
            sigma = np.sqrt(np.diag(covariance)) if sigma is None else sigma
        self.__attrs_init__(
            X=spectra,
            y=targets,
            groups=None if groups is None else _as_groups(groups, rows),
            axis=_numeric_names(names) if axis is None else as_axis(axis, features),
            sigma=None if sigma is None else as_sigma(sigma, rows, features),
            ids=_labels(_index(X) if ids is None else ids, rows, "ids", "row"),
            feature_names=names,
            target_names=outputs,
            axis_unit=as_unit(axis_unit),
            blocks=_labels(blocks, features, "blocks", "feature"),
            weights=None if weights is None else _as_weights(weights, rows),
            covariance=covariance,
            quantity=quantity,
            unreadable=_labels(unreadable, rows, "unreadable", "row"),
        )

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> Dataset:
        """The rows chosen by a slice, a mask, indices or one index."""
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        names = ("X", "y", "groups", "ids", "weights", "unreadable")
        per_row = {name: getattr(self, name) for name in names}
        chosen: dict[str, Any] = {k: v[rows] for k, v in per_row.items() if v is not None}
        return attrs.evolve(self, sigma=sigma_of(self, rows), **chosen)

    def __repr__(self) -> str:
        parts = [f"{len(self):,} rows", f"{self.X.shape[1]:,} features"]
        if self.y is not None:
            parts.append(f"{self.y.shape[1]} target{'s' * (self.y.shape[1] > 1)}")
        if self.groups is not None:
            parts.append(f"{len(np.unique(self.groups)):,} groups")
        return f"<Dataset: {', '.join(parts)}>"


def sigma_of(data: Dataset, rows: Any) -> Array | None:
    return data.sigma if data.sigma is None or data.sigma.ndim == 1 else data.sigma[rows]


def as_unit(unit: str | None) -> str | None:
    """In its usual spelling. With no table of units installed, spellings must match as they are."""
    return _elsewhere.usual_spelling(unit) if unit and "usual_spelling" in dir(_elsewhere) else unit


def as_axis(axis: ArrayLike, features: int) -> Array:
    positions = as_numbers(axis, "axis")
    if positions.shape != (features,) or np.isinf(positions).any():
        raise DataError(
            f"axis must hold one finite position for each of the {features} features, got shape "
            f"{positions.shape}. Give NaN for a feature that is not on the axis."
        )
    return positions


def as_sigma(sigma: ArrayLike, rows: int, features: int) -> Array:
    noise = as_numbers(sigma, "sigma")
    if noise.shape not in ((), (features,), (rows, features)):
        raise DataError(
            f"sigma must be one number or have shape ({features},) or ({rows}, {features}), "
            f"got {noise.shape}."
        )
    # A gap in one row's sigma is that row's fault alone, as a gap in its spectrum is.
    bad = noise < 0 if noise.ndim == 2 else ~((noise >= 0) & np.isfinite(noise))
    if bad.any():
        where = f" at index {np.argwhere(bad)[0].tolist()}" if noise.ndim else ""
        raise DataError(f"sigma must be finite and not negative, got {noise[bad][0]}{where}.")
    return np.broadcast_to(noise, (features,)) if noise.ndim == 0 else noise


def require_finite(data: Dataset, what: str, masked: bool = False) -> None:
    """Refuse a gap in rows that something is fitted on, naming its row and column."""
    for part, values, names in (
        ("spectrum", data.X, data.feature_names),
        ("target", data.y, data.target_names),
        ("sigma", data.sigma, data.feature_names),
    ):
        if masked and values is not None and part != "target":
            values = np.where(np.isnan(data.X), 0, values)
        if values is not None and not np.isfinite(values).all():
            bad = np.argwhere(~np.isfinite(values))
            row, column = bad[0]
            label = "" if data.ids is None or data.ids[row] == row else f" (id {data.ids[row]})"
            raise DataError(
                f"The {what} must be finite, but the {part} is {values[row, column]} in row {row}"
                f"{label}, column {names[column] if names else column} ({len(bad)} such in all; "
                "rows count from 0). Fill it in or remove the row."
            )


def _as_weights(weights: ArrayLike, rows: int) -> Array:
    numbers = as_numbers(_labels(weights, rows, "weights", "row"), "weights")
    if not (fine := (numbers > 0) & np.isfinite(numbers)).all():
        raise DataError(
            f"weights must be positive, but row {fine.argmin()} has {numbers[fine.argmin()]}. "
            "Leave out a row that should not count."
        )
    return numbers


def _as_covariance(given: Any, names: Sequence[str] | None, features: int) -> Array:
    if hasattr(given, "columns"):
        given = in_feature_order(in_feature_order(given, names).T, names)
    matrix = as_numbers(given, "covariance")
    if matrix.shape == (features, features) and (np.diag(matrix) >= 0).all():
        bound = np.sqrt(np.outer(*[np.diag(matrix)] * 2))
        if ((np.abs(matrix - matrix.T) <= 1e-6 * bound) & (np.abs(matrix) <= 1.001 * bound)).all():
            return matrix
    raise DataError(
        f"covariance must be one symmetric ({features}, {features}) matrix with correlations "
        f"within ±1, got shape {matrix.shape}. Assess rows that have their own one at a time."
    )


def _as_targets(y: ArrayLike, rows: int) -> Array:
    targets = as_numbers(y, "y")
    if targets.ndim not in (1, 2) or len(targets) != rows or 0 in targets.shape[1:]:
        raise DataError(f"y must have shape ({rows},) or ({rows}, outputs), got {targets.shape}.")
    return targets[:, None] if targets.ndim == 1 else targets


def _as_groups(groups: ArrayLike, rows: int) -> Array | None:
    labels = _labels(groups, rows, "groups", "row")
    if labels is not None and labels.dtype.kind in "Of":
        labels = labels.astype(str)
        missing = np.flatnonzero(np.isin(labels, ["nan", "None", "<NA>"]))
        if missing.size:
            raise DataError(f"Every row needs a group, but row {missing[0]} has none. Fill it in.")
    return labels


def _labels(values: ArrayLike | None, count: int, what: str, each: str) -> Array | None:
    if values is None:
        return None
    labels = np.asarray(values)
    if labels.shape not in ((count,), (count, 1)):
        raise DataError(f"{what} must hold one label per {each}, {count}, got {labels.shape}.")
    return labels.reshape(count)


def _index(values: Any) -> Any:
    return values.index if hasattr(values, "iloc") else None


def require_same_rows(X: Any, **others: Any) -> None:
    """Rows are paired by position, so refuse pandas objects whose labels pair them otherwise."""
    for what, other in others.items():
        first, second = _index(X), _index(other)
        if first is None or second is None or first.equals(second):
            continue
        if len(first) != len(second):
            continue
        if set(first) == set(second):
            raise DataError(
                f"X and {what} have the same row labels in another order. "
                f"Pass {what}.loc[X.index], or plain arrays if the order is meant."
            )
        renumbered = any(list(index) == list(range(len(index))) for index in (first, second))
        if not renumbered and set(first) & set(second):
            raise DataError(
                f"X and {what} share only some of their row labels, so they hold different rows. "
                "Select the same rows of both, or pass plain arrays if the pairing is meant."
            )


def _names(source: Any, given: Any, count: int, what: str) -> tuple[str, ...] | None:
    if given is None and hasattr(source, "columns"):
        given = list(source.columns)
        if given == list(range(count)):  # a DataFrame that was never given names
            return None
    if given is None and getattr(source, "name", None) is not None:
        given = [source.name]
    if given is None:
        return None
    names = tuple(map(str, given))
    if len(names) != count:
        raise DataError(f"{what} must hold {count} names, got {len(names)}.")
    if len(set(names)) < count:
        name, repeats = Counter(names).most_common(1)[0]
        raise DataError(f"{what} must differ, but {name!r} stands {repeats} times. Rename them.")
    return names


def _numeric_names(names: tuple[str, ...] | None) -> Array | None:
    try:
        return None if names is None else as_axis([float(name) for name in names], len(names))
    except ValueError:
        return None
