"""Steps that take a smooth background out of each spectrum."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc

from spectracage_preprocess import _grid, _options


@attrs.frozen
class Detrend:
    """Each block less its least-squares polynomial of this ``order`` in the axis."""

    api_version: ClassVar[int] = 1

    order: int = _options.whole(1, 0, 10)

    def fit(self, data: sc.Dataset) -> sc.State:
        found = _grid.blocks(data, "detrend", self.order + 2)
        return {
            "parts": [
                {"columns": block.columns, "basis": block.polynomials(self.order)}
                for block in found
            ]
        }

    def apply(self, state: sc.State, X: sc.Array) -> sc.Array:
        return _grid.by_part(X, state["parts"], self._detrend)

    def _detrend(self, X: sc.Array, part: sc.State) -> sc.Array:
        return np.asarray(X - X @ part["basis"] @ part["basis"].T)


@attrs.frozen
class Baseline:
    """Each unbroken stretch less a curve that runs under its peaks, found by chemotools.

    On an uneven grid the curve is found on an even one, and interpolated back.

    Parameters
    ----------
    method
        ``"asls"``, asymmetric least squares, or ``"rubberband"``, the lower convex hull.
    stiffness
        For asls: λ, the penalty on the curve's second differences.
    asymmetry
        For asls: p, the weight of the points above the curve. Those below have 1 - p.
    """

    api_version: ClassVar[int] = 1

    method: str = _options.choice("asls", "rubberband")
    stiffness: float = _options.option(
        1e4, "above 0 and at most 1e12", lambda v: _options.is_number(v) and 0 < v <= 1e12
    )
    asymmetry: float = _options.option(
        0.01, "between 0 and 1", lambda v: _options.is_number(v) and 0 < v < 1
    )

    def fit(self, data: sc.Dataset) -> sc.State:
        found = _grid.runs(data, "baseline", 5)
        return {
            "parts": [
                {"columns": run.columns, "at": None if run.is_even else run.in_steps}
                for run in found
            ]
        }

    def apply(self, state: sc.State, X: sc.Array) -> sc.Array:
        return _grid.by_part(X, state["parts"], self._correct)

    def _correct(self, X: sc.Array, part: sc.State) -> sc.Array:
        corrected = np.full(X.shape, np.nan)
        # The solvers raise for the whole batch if one row is not finite, or overflows.
        sound = np.abs(X).max(axis=1) < math.sqrt(np.finfo(float).max)
        if sound.any():
            corrected[sound] = X[sound] - self._curves(X[sound], part["at"])
        return corrected

    def _curves(self, X: sc.Array, at: sc.Array | None) -> sc.Array:
        if at is None:
            # chemotools starts every search from the first spectrum that it was fitted on.
            # A flat one keeps training spectra out of the file, and the search ends the same.
            return np.asarray(X - self._corrector().fit(np.zeros(X[:1].shape)).transform(X))
        even = np.arange(len(at), dtype=float)
        curves = self._curves(np.array([np.interp(even, at, x) for x in X]), None)
        return np.array([np.interp(at, even, curve) for curve in curves])

    def _corrector(self) -> Any:
        from chemotools.baseline import AsLs, RubberbandCorrection

        if self.method == "rubberband":
            return RubberbandCorrection()
        return AsLs(self.stiffness, self.asymmetry, max_iter_after_warmstart=100)
