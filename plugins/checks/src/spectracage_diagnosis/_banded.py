"""Banded matrices, which keep the work and the memory linear in the bins.

``bands[lag, j]`` holds the entry of row ``j`` and column ``j - lag``.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import scipy
from spectracage import Array
from spectracage.numerics import AnyArray, namespace

_TILE = 16
_FEW_ROWS = 64  # too few to be worth making tiles for


def lower_times(bands: Array, X: Array) -> Array:
    """``X @ Wᵀ`` for a lower triangular ``W``."""
    if len(X) > _FEW_ROWS:
        return np.asarray(Banded(bands, symmetric=False).times(X))
    product = X * bands[0]
    for lag in range(1, len(bands)):
        product[..., lag:] += X[..., :-lag] * bands[lag, lag:]
    return np.asarray(product)


def lower_solve(bands: Array, X: Array) -> Array:
    """The inverse of ``lower_times``."""
    by_column = np.array([np.roll(band, -lag) for lag, band in enumerate(bands)])
    return np.asarray(scipy.linalg.solve_banded((len(bands) - 1, 0), by_column, X.T).T)


def squared(bands: Array) -> Array:
    """The bands of ``WᵀW``."""
    reach, size = bands.shape
    product = np.zeros(bands.shape)
    for near in range(reach):
        for far in range(near, reach):
            product[far - near, far - near : size - near] += (bands[near] * bands[far])[far:]
    return product


def entries(bands: Array, rows: Array, columns: Array) -> Array:
    """Entries of a symmetric matrix."""
    lag = np.abs(rows - columns)
    inside = lag < len(bands)
    return np.asarray(inside * bands[lag * inside, np.maximum(rows, columns)])


class Banded:
    """A symmetric or lower triangular matrix as dense tiles, which multiply faster than bands."""

    def __init__(self, bands: Array, symmetric: bool = True) -> None:
        self._sources, places, real = _layout(*bands.shape, symmetric)
        self.bands, self._tiles = bands, real * bands.take(places)

    def times(self, X: AnyArray) -> AnyArray:
        """The matrix times each of the rows ``(n, bins)``."""
        xp, (count, height, width) = namespace(X), self._tiles.shape
        size, lags = self.bands.shape[1], len(self.bands) - 1
        if xp is np:  # its views can overlap, which saves two copies
            padded, products = (
                np.zeros((len(X), count * width + height)),
                np.empty((len(X), count, width)),
            )
            padded[:, lags : lags + size] = X
            strides = 8 * width, padded.strides[0], 8
            pieces = np.ndarray((count, len(X), height), float, padded, strides=strides)
            np.matmul(pieces, self._tiles, out=products.swapaxes(0, 1))
        else:
            pieces = xp.reshape(xp.take(X, xp.asarray(self._sources), axis=1), (-1, count, height))
            products = xp.permute_dims(pieces, (1, 0, 2)) @ xp.asarray(self._tiles)
            products = xp.permute_dims(products, (1, 0, 2))
        return xp.reshape(products, (-1, count * width))[:, :size]


@lru_cache(maxsize=4)
def _layout(count: int, size: int, symmetric: bool) -> tuple[Array, Array, Array]:
    """The bins that the tiles read, each entry's place in the bands, and whether it has one."""
    starts = np.arange(0, size, _TILE)[:, None, None]
    sources = starts + np.arange(1 - count, _TILE + (count - 1) * symmetric)[:, None]
    targets = starts + np.arange(_TILE)
    lag, later = np.abs(targets - sources), np.maximum(targets, sources)
    real = (sources >= 0) & (later < size) & (lag < count) & (symmetric | (sources <= targets))
    return np.clip(sources, 0, size - 1).ravel(), real * (lag * size + later), real
