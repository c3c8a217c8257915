"""Cutting the way between two spectra into a few pieces, whatever the number of bins.

Spectra vary along a few broad patterns. A window takes a bite out of such a pattern, and that looks
like a fault of its own, so the windows of a smooth change get large values that cancel. Here each
pattern moves as a whole, and only what the patterns leave is cut into bands.
"""

from __future__ import annotations

from functools import lru_cache

import attrs
import numpy as np
import spectracage as sc
from scipy.ndimage import correlate1d, median_filter
from spectracage.numerics import PCA, spread

from spectracage_perturb_c._paths import Parts, Paths
from spectracage_perturb_c._windows import chunks

#: More than indicators usually keep, so that no band cuts into a direction that they weigh.
_MOST_PATTERNS = 14
_MOST_ROWS, _BANDS = 128, 24
_REFITS, _LEAST_WEIGHT = 12, 1e-14
#: A bin this many usual residuals from the patterns has half a say in fitting them.
_OUTLYING = 3.0


@attrs.frozen(eq=False)
class Pieces:
    """``moves`` add up to the way; the first ``broad`` are patterns, and the rest are bands.

    Both arrays are ``(pieces, features)``. A row of ``shares`` sums to one, and says where that
    piece is unusual.
    """

    moves: sc.Array
    shares: sc.Array
    broad: int


@attrs.frozen(eq=False)
class Patterns:
    """Principal components, ``(features, k)``, and each bin's ``usual`` residual and ``roughness``.

    All are in units of ``scale``. Roughness is how far a residual lies from its neighbours' mean.
    """

    scale: sc.Array
    loadings: sc.Array
    usual: sc.Array
    roughness: sc.Array
    segment: sc.Array

    @classmethod
    def of(cls, background: sc.Array, segment: sc.Array) -> Patterns:
        rows = background[:: -(-len(background) // _MOST_ROWS)]
        return cls(*_components(np.asarray(rows, float).tobytes(), len(segment)), segment)

    def cut(self, ways: sc.Array) -> list[Pieces]:
        """The pieces of each of ``ways``, ``(n, features)``."""
        scaled = ways / self.scale
        return [*map(self._pieces, scaled, self._fit(scaled))]

    def _pieces(self, scaled: sc.Array, amounts: sc.Array) -> Pieces:
        broad = (self.loadings * amounts).T
        rest = scaled - broad.sum(axis=0)
        # Noise on a smooth spectrum may be smaller than the broad misfit beside it, yet far odder.
        jagged = rest - median_filter(rest, 3, mode="nearest")
        oddness = np.hypot(rest / self.usual, jagged / self.roughness)
        hats = self._bands(oddness)
        sizes = np.vstack([np.square(self.loadings.T), hats * np.square(oddness)])
        shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return Pieces(np.vstack([broad, hats * rest]) * self.scale, shares, len(broad))

    def _fit(self, scaled: sc.Array) -> sc.Array:
        """Each pattern's amount, by a Cauchy fit, so that a narrow fault is left out whole."""
        # With orthonormal columns, the weighted equations below are never singular.
        basis, triangle = np.linalg.qr(self.loadings / self.usual[:, None])
        targets = scaled / self.usual
        weights = np.ones(targets.shape)
        for _ in range(_REFITS):
            weighted = basis.T * weights[:, None]
            amounts = np.linalg.solve(weighted @ basis, weighted @ targets[..., None])[..., 0]
            misses = np.abs(targets - amounts @ basis.T)
            typical = np.maximum(np.median(misses, axis=1, keepdims=True), 1.0)
            weights = _LEAST_WEIGHT + 1 / (1 + np.square(misses / (_OUTLYING * typical)))
        return np.asarray(np.linalg.lstsq(triangle, amounts.T)[0].T)

    def _bands(self, size: sc.Array) -> sc.Array:
        """Triangles that sum to one, ``(bands, features)``, and are narrow where ``size`` is."""
        if len(size) <= _BANDS:
            return np.eye(len(size))
        mass = size + (size.mean() or 1) / 2
        place = (np.cumsum(mass) - mass / 2) / mass.sum() * (_BANDS - 1)
        if self.segment[-1] < _BANDS:  # no triangle reaches over two places into the next run
            place += 2 * self.segment
        hats = np.maximum(1 - np.abs(place - np.arange(int(place[-1]) + 2)[:, None]), 0)
        return np.asarray(hats[hats.any(axis=1)])


@lru_cache(maxsize=1)  # one cage's explanations share their background
def _components(content: bytes, features: int) -> tuple[sc.Array, sc.Array, sc.Array, sc.Array]:
    rows = np.frombuffer(content).reshape(-1, features)
    count = min(_MOST_PATTERNS, *(size // 4 for size in rows.shape))
    if not count:
        return spread(rows), np.zeros((features, 0)), np.ones(features), np.full(features, np.inf)
    pca = PCA.fit(rows, count, standardise=True)
    residuals = pca.residuals(rows)
    bends = correlate1d(residuals, [-0.5, 1, -0.5], mode="nearest")
    return pca.scale, pca.loadings, _floored_spread(residuals), _floored_spread(bends)


def _floored_spread(rows: sc.Array) -> sc.Array:
    usual = spread(rows)
    return np.asarray(np.maximum(usual, np.median(usual) / 2))


def by_patterns(paths: Paths, patterns: Patterns, steps: int) -> Parts:
    """Take each stretch of a path as a stair of one piece at a time, so that nothing is missed.

    Stretches come in pairs of one length, and the second takes the pieces in reverse. What one
    order credits to the wrong piece, the other then takes back.
    """
    pairs, found = paths.edges(-(-steps // 2)), []
    edges = np.repeat(pairs, 2, axis=1)
    edges = (edges[:, 1:] + edges[:, :-1]) / 2
    steps = edges.shape[1] - 1
    for part in chunks(len(edges), steps * (_MOST_PATTERNS + _BANDS) * len(paths.x) // 2):
        cuts = patterns.cut(paths.x - paths.starts[part])
        orders = [_there_and_back(len(cut.moves), steps) for cut in cuts]
        stairs = list(map(_stair, paths.starts[part], cuts, orders, edges[part]))
        outputs = paths.model.predict(np.vstack(stairs))
        along = np.split(outputs, np.cumsum([*map(len, stairs)])[:-1])
        for cut, order, heights in zip(cuts, orders, along, strict=True):
            changes = np.eye(len(cut.moves))[:, order] @ np.diff(heights, axis=0)
            found.append((heights[0], cut.shares.T @ changes, changes[: cut.broad].sum(axis=0)))
    baseline, values, broad = map(np.array, zip(*found, strict=True))
    return {"baseline": baseline, "values": values, "broad": broad, "gap": np.zeros_like(broad)}


def _there_and_back(pieces: int, stretches: int) -> sc.Array:
    return np.resize(np.r_[np.arange(pieces), np.arange(pieces)[::-1]], pieces * stretches)


def _stair(start: sc.Array, cut: Pieces, order: sc.Array, edges: sc.Array) -> sc.Array:
    """The spectra at its corners: ``start``, and the share of each piece that is taken by then."""
    taken = np.zeros((len(order) + 1, len(cut.moves)))
    taken[np.arange(1, len(taken)), order] = np.repeat(np.diff(edges), len(cut.moves))
    corners: sc.Array = taken.cumsum(axis=0) @ cut.moves
    corners += start
    return corners
