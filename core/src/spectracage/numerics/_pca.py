"""Principal components."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import scipy

from spectracage._base.arrays import Array


def spread(X: Array) -> Array:
    """Each column's standard deviation, safe to divide by.

    A constant column gets the median of the others, so that it has no say until it moves.
    """
    deviation = X.std(axis=0)
    varies = deviation > 1e-12 * np.abs(X).max(axis=0)
    return np.where(varies, deviation, np.median(deviation[varies]) if varies.any() else 1.0)


@attrs.frozen(eq=False)
class PCA:
    """``scores = ((X - mean) / scale) @ loadings``. Keep ``state()``; ``PCA(**state)`` rebuilds.

    Attributes
    ----------
    mean, scale : (features,)
    loadings : (features, components), orthonormal
    variances : (components,), positive and falling
    """

    mean: Array
    scale: Array
    loadings: Array
    variances: Array

    @classmethod
    def fit(cls, X: Array, components: int, *, standardise: bool = False) -> PCA:
        """``components`` is a ceiling: directions without variance are left out, all but one."""
        rows, features = X.shape
        mean, scale = X.mean(axis=0), spread(X) if standardise else np.ones(features)
        centred = (X - mean) / scale
        # The smaller Gram matrix has the same eigenvalues, and costs far less than an SVD.
        gram = centred.T @ centred if features <= rows else centred @ centred.T
        size = len(gram)
        top = (size - min(components, size), size - 1)
        energies, vectors = scipy.linalg.eigh(gram, subset_by_index=top, check_finite=False)
        energies, vectors = energies[::-1], vectors[:, ::-1]
        if not energies[0] > 0:
            return cls(mean, scale, np.eye(features, 1), np.ones(1))
        kept = energies > 1e-12 * energies[0]
        energies, vectors = energies[kept], vectors[:, kept]
        loadings = vectors if features <= rows else centred.T @ vectors / np.sqrt(energies)
        signs = np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(len(energies))])
        return cls(mean, scale, np.ascontiguousarray(loadings * signs), energies / max(rows - 1, 1))

    def state(self) -> Mapping[str, Any]:
        return attrs.asdict(self, recurse=False)

    def scores(self, X: Array) -> Array:
        return np.asarray((X - self.mean) / self.scale @ self.loadings)

    def residuals(self, X: Array) -> Array:
        """What the components leave unexplained, ``(n, features)``, in scaled units."""
        centred = (X - self.mean) / self.scale
        return np.asarray(centred - centred @ self.loadings @ self.loadings.T)

    def filled(self, X: Array) -> Array:
        """With each NaN replaced by its mean given the row's other values."""
        X, basis = np.array(X), self.loadings * np.sqrt(self.variances)
        noise = self.variances[-1] * np.eye(len(self.variances))  # what is left out is no larger
        for row in np.flatnonzero(np.isnan(X).any(axis=1)):
            known = ~np.isnan(X[row])
            centred = ((X[row] - self.mean) / self.scale)[known]
            scores = np.linalg.solve(basis[known].T @ basis[known] + noise, centred @ basis[known])
            X[row, ~known] = (self.mean + self.scale * (basis @ scores))[~known]
        return X

    def t2(self, X: Array) -> Array:
        """Hotelling's T²: the squared Mahalanobis distance within the components."""
        return np.asarray(np.square(self.scores(X)) @ (1 / self.variances))

    def q(self, X: Array) -> Array:
        """The squared reconstruction residual."""
        residuals = self.residuals(X)
        return np.asarray(np.einsum("ij,ij->i", residuals, residuals))
