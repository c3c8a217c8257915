"""Partial least squares."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import spread

from spectracage_models import _options

# A component whose scores are this small beside the spectra is rounding error.
_NEGLIGIBLE = 1e-10


@attrs.frozen(eq=False, repr=False)
class FittedPLS:
    """``ŷ = head((X - mean) @ rotation)``. On the training rows, scores have unit variance."""

    learner: PLS
    mean: sc.Array
    rotation: sc.Array
    head: sc.Head

    def head_features(self, X: sc.Array) -> sc.Array:
        return np.asarray((X - self.mean) @ self.rotation)

    activations = head_features

    @property
    def activation_map(self) -> tuple[sc.Array, sc.Array]:
        return self.rotation, -self.mean @ self.rotation

    def predict(self, X: sc.Array) -> sc.Array:
        return self.head.predict(self.head_features(X))

    def refit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> FittedPLS:
        return self.learner.fit(X, y, rng)

    def store(self) -> tuple[str, sc.State]:
        return "pls", attrs.asdict(self)

    def __repr__(self) -> str:
        return f"pls(components={self.rotation.shape[1]})"


@attrs.frozen
class PLS:
    """Partial least squares regression (PLS2).

    Parameters
    ----------
    components
        A ceiling: the fit stops sooner when the spectra or the targets are used up.
    standardise
        Divide each feature and each target by its spread.
    """

    api_version: ClassVar[int] = 1
    capabilities: ClassVar[frozenset[str]] = frozenset({"refit", "head", "activations", "store"})
    citation: ClassVar[str] = "Dayal and MacGregor (1997), Journal of Chemometrics 11, 73"

    components: int = attrs.field(default=10, validator=_options.count)
    standardise: bool = attrs.field(default=True, validator=_options.flag)

    def fit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> FittedPLS:
        mean, offset = X.mean(axis=0, dtype=np.float64), y.mean(axis=0)
        x_scale = spread(X) if self.standardise else np.ones(X.shape[1])
        y_scale = spread(y) if self.standardise else np.ones(y.shape[1])
        rotation, weights = _kernel_pls(
            (X - mean) / x_scale, (y - offset) / y_scale, self.components
        )
        return FittedPLS(
            self, mean, rotation / x_scale[:, None], sc.Head(weights * y_scale, offset)
        )

    @staticmethod
    def restore(state: sc.State) -> FittedPLS:
        return FittedPLS(
            PLS(**state["learner"]), state["mean"], state["rotation"], sc.Head(**state["head"])
        )


def _kernel_pls(X: sc.Array, y: sc.Array, ceiling: int) -> tuple[sc.Array, sc.Array]:
    """R ``(features, k)`` and Q ``(k, outputs)`` with ``y ≈ X R Q``, for centred X and y.

    Only the covariance Xᵀy is deflated, so a component costs two passes over X.
    """
    rows, features = X.shape
    ceiling = max(1, min(ceiling, rows - 1, features))
    rotations, loadings = np.zeros((2, ceiling, features))
    weights = np.zeros((ceiling, y.shape[1]))
    covariance = X.T @ y / rows
    least_spread = _NEGLIGIBLE * np.linalg.norm(X) / np.sqrt(rows)
    least_covariance = _NEGLIGIBLE**1.5 * np.linalg.norm(covariance)
    found = 0
    while found < ceiling and np.linalg.norm(covariance) > least_covariance:
        direction = np.linalg.svd(covariance, full_matrices=False)[0][:, 0]
        direction = direction - loadings @ direction @ rotations
        scores = X @ direction
        size = scores.std()
        if size <= least_spread:
            break
        rotations[found] = direction / size
        loadings[found] = scores @ X / (size * rows)
        weights[found] = rotations[found] @ covariance
        covariance -= np.outer(loadings[found], weights[found])
        found += 1
    kept = max(found, 1)
    return rotations[:kept].T.copy(), weights[:kept]
