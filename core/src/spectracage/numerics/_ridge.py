"""Ridge regression from one factorisation: its weights, its influences, and leaving rows out."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from spectracage._data import Array

# Keeps the factorisation alive on constant and duplicate columns, at any scale of the features.
_LEAST_DAMPING = 1e-12


class RidgeSystem:
    """Centred features Φ, ``(n, d)``, with ``A = ΦᵀΦ + αI`` factorised. The intercept is free.

    α is ``penalty``, or ``damping`` times the mean eigenvalue of ΦᵀΦ if that is more. With fewer
    rows than features the dual matrix ΦΦᵀ + αI stands in, so no matrix is larger than d × d.
    ``overwrite`` lets the features be centred in place.
    """

    def __init__(
        self, features: Array, penalty: float, *, damping: float = 0.0, overwrite: bool = False
    ) -> None:
        self.mean: Array = features.mean(axis=0)
        in_place = overwrite and features.flags.writeable
        self.centred: Array = np.subtract(features, self.mean, out=features if in_place else None)
        rows, width = features.shape
        self._dual = rows < width
        gram = self.centred @ self.centred.T if self._dual else self.centred.T @ self.centred
        energy = float(np.trace(gram)) / width or 1.0
        self.penalty = max(penalty, max(damping, _LEAST_DAMPING * width) * energy)
        gram[np.diag_indices_from(gram)] += self.penalty
        # Only folds with more rows than there are features downdate A itself.
        self._gram = gram.copy() if rows > 2 * width else None
        self._factor = _cholesky(gram)
        self._sensitivity: Array | None = None

    def solve(self, targets: Array) -> tuple[Array, Array]:
        """The weights ``(d, outputs)`` and the intercept that fit ``(n, outputs)`` targets."""
        offset = targets.mean(axis=0)
        if self._dual:
            weights = self.centred.T @ _solve(self._factor, targets - offset)
        else:
            weights = _solve(self._factor, self.centred.T @ (targets - offset))
        return weights, offset - self.mean @ weights

    def apply(self, weights: Array, intercept: Array, rows: Any = slice(None)) -> Array:
        """A head's output on training rows."""
        return np.asarray(self.centred[rows] @ weights + (self.mean @ weights + intercept))

    def sensitivity(self, rows: Any = slice(None)) -> Array:
        """Rows of ``G = ΦA⁻¹``.

        Training row i moves the output at features φ by ``(1/n + (φ − mean) · G[i]) * r[i]``,
        r being its residual. At its own features, that factor is its leverage.
        """
        if len(self.centred) > 5 * len(self.mean):
            return _solve(self._factor, self.centred[rows].T).T
        if self._sensitivity is None:
            if self._dual:
                self._sensitivity = _solve(self._factor, self.centred)
            else:
                self._sensitivity = _solve(self._factor, self.centred.T).T
        return np.asarray(self._sensitivity[rows])

    def leave_out(self, rows: Array, residuals: Array) -> tuple[Array, Array]:
        """How the weights and the intercept change in a refit without these rows.

        ``residuals`` are those of the ridge solution on all rows, ``(n, outputs)``.
        """
        total, left_out, errors = len(self.centred), self.centred[rows], residuals[rows]
        if self._gram is not None and len(rows) > len(self.mean):
            kept = total - len(rows)
            pull = left_out.sum(axis=0)
            gram = self._gram - left_out.T @ left_out
            gram -= np.outer(pull / kept, pull)
            gradient = left_out.T @ errors + np.outer(pull / kept, errors.sum(axis=0))
            weights = -_solve(_cholesky(gram), gradient)
            offset = (pull @ weights - errors.sum(axis=0)) / kept
        else:
            sensitivity = self.sensitivity(rows)
            hat = sensitivity @ left_out.T + 1 / total
            errors = np.linalg.solve(np.eye(len(rows)) - hat, errors)
            weights, offset = -sensitivity.T @ errors, -errors.sum(axis=0) / total
        return weights, offset - self.mean @ weights


def _cholesky(symmetric: Array) -> Array:
    # The transpose is the same matrix in the order in which LAPACK works without a copy.
    return scipy.linalg.cholesky(symmetric.T, lower=True, overwrite_a=True, check_finite=False)


def _solve(factor: Array, right: Array) -> Array:
    return np.asarray(scipy.linalg.cho_solve((factor, True), right, check_finite=False))
