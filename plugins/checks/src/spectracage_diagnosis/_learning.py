"""Fitting the density of ordinary spectra."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from spectracage import Array

from spectracage_diagnosis._banded import lower_times
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._ignored import Ignored
from spectracage_diagnosis._ordinary import Ordinary, size_of

_LAGS = 6
_VALUES_PER_BIN = 400  # with fewer rows, neighbouring bins share their noise model
_GROUPS_PER_AXIS = 3  # so that no training spectrum lies in the span of the loadings
_REPEATS = 4  # a larger group is a batch, and no single sample
_RIDGE = 1e-3
_ANALYTE = 3.0  # the spread along what the model predicts, against the training rows'
_FREE = 100.0  # the spread along what the model ignores, in the spectra's own sizes


class Densities:
    """The spectra ``X`` of all folds. The axes of any set of them are found once.

    So a fold's density has the axes that the final fit finds without that fold, if the samples are
    enough for both to have the full rank.
    """

    def __init__(
        self, grid: Grid, X: Array, groups: Array, ignored: Ignored, most_rank: int
    ) -> None:
        polynomials = np.linalg.qr(np.vander(grid.span, ignored.terms, increasing=True))[0].T
        self._height = float(max(np.median(np.ptp(X, axis=1)), 4 * np.median(X.std(axis=0))))
        if ignored.terms:
            X = X - X @ polynomials.T @ polynomials
        if ignored.gain:
            sizes = size_of(X, polynomials)
            X = X * (np.median(sizes) / np.maximum(sizes, 1e-6 * sizes.max()))[:, None]
        self._grid, self._X, self._groups, self._weights = grid, X, groups, _trust(X)
        self._polynomials, self._gain = polynomials, ignored.gain
        self._most_rank = min(most_rank, 2 * len(grid) // 3)
        self._found: dict[tuple[bytes, int], _Axes] = {}

    def learn(
        self, own: Array, prediction: Array, folds: Array, enough: float
    ) -> tuple[Ordinary, Sequence[tuple[Array, Ordinary]]]:
        """The density of the ``own`` rows, and some of their folds, each with that of the others.

        In-sample variances are far too small beyond the axes, so all densities take theirs from the
        rows that were left out. Along an axis the larger of the two holds, since the training
        rows must look ordinary too. No further fold is left out once ``enough`` groups have been.
        """
        X, weights, every = self._X[own], self._weights[own], np.arange(len(own))
        samples = max(len(np.unique(self._groups[own])), len(X) // _REPEATS)
        rank = max(min(self._most_rank, samples // _GROUPS_PER_AXIS), 1)
        held = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        so_far = np.cumsum([len(np.unique(self._groups[own[rows]])) for rows in held])
        held = held[: 1 + np.searchsorted(so_far, enough)]
        parts = [(rows, self._axes(np.delete(own, rows), rank)) for rows in held]
        squares = np.vstack([axes.squares(X[rows]) for rows, axes in parts])
        variances = np.average(squares, axis=0, weights=weights[np.concatenate(held)] ** 2)
        variances[-1] = max(np.median(squares[:, -1]), 1e-6)
        variances = np.maximum.accumulate(variances[::-1])[::-1]

        def density(rows: Array) -> Ordinary:
            ordinary = self._axes(own[rows], rank).density(
                self._grid, variances, self._height, self._polynomials, self._gain
            )
            return _with_any_analyte(ordinary, X[rows], prediction[rows])

        return density(every), [(rows, density(np.delete(every, rows))) for rows in held]

    def _axes(self, rows: Array, rank: int) -> _Axes:
        if (key := (rows.tobytes(), rank)) not in self._found:
            X, weights = self._X[rows], self._weights[rows]
            self._found[key] = _Axes.fit(X, weights, rank, self._grid.spectral)
        return self._found[key]


def _with_any_analyte(ordinary: Ordinary, X: Array, prediction: Array) -> Ordinary:
    """Wider along the scores that go with the prediction.

    Then much more or less of the analyte than in training is no fault, and no mend takes it off.
    """
    scores, centred = (X - ordinary.mean) @ ordinary.projector, prediction - prediction.mean(axis=0)
    together = scores.T @ (centred / _floored(centred.std(axis=0))) / len(X)
    directions, sizes, _ = np.linalg.svd(np.nan_to_num(together), full_matrices=False)
    stretch = (_ANALYTE - 1) * np.minimum(sizes, 1)
    more = (directions * stretch) @ (directions.T @ ordinary.loadings)
    return ordinary.with_loadings(ordinary.loadings + more)


@attrs.frozen(eq=False)
class _Axes:
    """Principal axes after whitening. ``loadings`` become the orthonormal ``axes`` under it."""

    mean: Array
    whitener: Array
    axes: Array
    loadings: Array
    variances: Array

    @classmethod
    def fit(cls, X: Array, weights: Array, rank: int, spectral: bool) -> _Axes:
        mean = np.average(X, axis=0, weights=weights**2)
        centred = (X - mean) * weights[:, None]
        spread = _floored(np.sqrt(np.square(centred).mean(axis=0)))
        start = np.random.default_rng(0).normal(size=(len(X), rank))
        rows = _leading_rows(centred / spread, start)
        remainder = centred - rows @ (rows.T @ centred)
        noise = np.maximum(np.sqrt(np.square(remainder).mean(axis=0)), 1e-6 * spread)
        whitener = _autoregression(remainder, noise, min(_LAGS, X.shape[1] // 4) * spectral)

        white = lower_times(whitener, centred)
        rows = _leading_rows(white, rows)
        axes, sizes, turn = np.linalg.svd(white.T @ rows, full_matrices=False)
        loadings = turn @ rows.T @ centred / np.maximum(sizes, 1e-6)[:, None]
        return cls(mean, whitener, axes.T, loadings, sizes**2 / len(X))

    def squares(self, X: Array) -> Array:
        """The squared score along each axis, and last the mean square of what is left."""
        white = lower_times(self.whitener, X - self.mean)
        scores = white @ self.axes.T
        left = np.square(white - scores @ self.axes).sum(axis=1) / (X.shape[1] - len(self.axes))
        return np.column_stack([scores**2, left])

    def density(
        self, grid: Grid, variances: Array, height: float, polynomials: Array, gain: bool
    ) -> Ordinary:
        whitener = self.whitener / np.sqrt(variances[-1])
        along = np.maximum(variances[:-1], self.variances)
        loadings = self.loadings * np.sqrt(along - variances[-1])[:, None]
        if gain or len(polynomials):
            size = np.hypot(np.linalg.norm(self.mean), np.linalg.norm(loadings))
            free = [_FREE * size * polynomials, _FREE * self.mean[None][: int(gain)]]
            loadings = np.vstack([*free, loadings])
        ordinary = Ordinary(
            grid, self.mean, loadings, whitener, height, polynomials if gain else None
        )
        return ordinary.with_loadings(loadings) if len(loadings) > len(along) else ordinary


def _trust(X: Array) -> Array:
    """A weight for each row, below 1 for rough ones, so that a spiked row teaches no spike."""
    centred = X - np.median(X, axis=0)
    rough = np.diff(centred, min(2, X.shape[1] - 1))
    usual = _floored(np.quantile(np.abs(rough), 0.9, axis=0))
    energy = np.square(rough / usual).mean(axis=1)
    limit = 2 * np.quantile(energy, 0.8)
    return np.asarray(limit / np.maximum(energy, limit)) if limit else np.ones(len(X))


def _floored(sizes: Array) -> Array:
    """With a zero replaced by the usual size."""
    return np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1.0)


def _leading_rows(X: Array, start: Array) -> Array:
    """An orthonormal basis near the leading left singular vectors, by subspace iteration."""
    for matrix in (X.T, X, X.T):  # LU keeps the columns apart as QR would, in a third of the time
        start = scipy.linalg.lu(matrix @ start, permute_l=True, check_finite=False)[0]
    return np.linalg.qr(X @ start)[0]


def _autoregression(remainder: Array, noise: Array, lags: int) -> Array:
    """The bands of ``W``: each bin's regression on those before it, over the error's size."""
    rows, bins = remainder.shape
    standard = np.pad(remainder / noise, [(0, 0), (lags, 0)]).T.copy()
    moments = np.empty((bins, lags + 1, lags + 1))
    for apart in range(lags + 1):
        products = np.vecdot(standard[apart:], standard[: len(standard) - apart]) / rows
        for near in range(lags + 1 - apart):
            own = products[lags - apart - near :][:bins]
            moments[:, near, near + apart] = moments[:, near + apart, near] = own
    reach = min(_VALUES_PER_BIN // rows // 2, bins)
    if reach:  # the first bins lack some neighbours, so they keep to themselves
        sums = np.cumsum(np.pad(moments[lags:], [(1, 0), (0, 0), (0, 0)]), axis=0)
        centre = np.maximum(np.arange(bins) - lags, 0)
        low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach + 1, bins - lags)
        exists = np.arange(lags + 1) <= np.arange(bins)[:, None]
        moments = (sums[high] - sums[low]) / (high - low)[:, None, None]
        moments *= exists[:, :, None] & exists[:, None, :]
    moments += _RIDGE * np.eye(lags + 1)
    first = np.linalg.solve(moments, np.eye(lags + 1)[0]).T
    scale = sliding_window_view(np.pad(noise, (lags, 0), mode="edge"), lags + 1)[:, ::-1].T
    return np.asarray(first / np.sqrt(first[0]) / scale)
