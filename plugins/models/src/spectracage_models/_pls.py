"""Partial least squares."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import attrs
import numpy as np
import spectracage as sc
from attrs.validators import ge, in_, optional
from spectracage.engine import with_repeats
from spectracage.numerics import AnyArray, like
from spectracage_preprocess import MOST_COMPONENTS, pls_curve

from spectracage_models._chunks import REFITS
from spectracage_models._linear import LinearModel, affine
from spectracage_models._weights import Weights, centre

# A component whose scores are this small beside the widest is rounding error.
_NEGLIGIBLE = 1e-10
#: The fewest components whose error is within this share of the lowest are taken.
_NEAR_ENOUGH = 0.01
_CAPABILITIES = frozenset(
    {"refit", "sample-weights", "head", "activations", "linear", "gradients", "latent", "store"}
    | {"portable", "projection"}
)


@attrs.frozen(eq=False, repr=False)
class FittedPLS(LinearModel):
    """``ŷ = head((X - mean) @ rotation)``. On the training rows, scores have unit variance."""

    capabilities = _CAPABILITIES

    learner: PLS
    mean: sc.Array
    rotation: sc.Array
    head: sc.Head
    #: What ``latent`` needs. The first file format has neither.
    scale: sc.Array | None = None
    correlations: sc.Array | None = None
    #: For 1, 2, ... components, if cross-validation picked their number.
    errors: sc.Array | None = None

    def head_features(self, X: sc.Array) -> sc.Array:
        return affine(X, *self.activation_map)

    activations = head_features

    @property
    def projection(self) -> sc.Array:
        return self.rotation

    def head_projected(self, Z: AnyArray) -> AnyArray:
        return Z + like(self.activation_map[1], Z)

    def predict_projected(self, X: AnyArray, Z: AnyArray) -> AnyArray:
        return affine(Z, self.head.weights, self._map[1])

    @cached_property
    def activation_map(self) -> tuple[sc.Array, sc.Array]:
        return self.rotation, -self.mean @ self.rotation

    def latent(self) -> sc.State | None:
        if self.scale is None:
            return None
        # Each rotation is its component's weights less some of the earlier, orthogonal ones.
        weights = np.linalg.qr(self.rotation * self.scale[:, None])[0]
        return {"weights": weights, "slopes": self.head.weights, "correlations": self.correlations}

    def refit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> FittedPLS:
        return self.learner.fit(X, y, rng, weights)

    def notes(self) -> Iterator[sc.Finding]:
        if self.errors is not None:
            yield sc.Finding.of(
                "pls-components",
                "Cross-validation picked the number of PLS components: {components}.",
                components=self.rotation.shape[1],
                errors=self.errors.tolist(),
            )

    def store(self) -> tuple[str, sc.State]:
        return "pls", attrs.asdict(self)

    def __repr__(self) -> str:
        return f"pls(components={self.rotation.shape[1]})"

    @cached_property
    def _map(self) -> tuple[sc.Array, sc.Array]:
        weights = self.rotation @ self.head.weights
        return weights, self.head.intercept - self.mean @ weights


@attrs.frozen
class PLS(sc.Learner):
    """Partial least squares regression (PLS2).

    Parameters
    ----------
    components
        By default cross-validation by group picks it, up to 40. A given number is a ceiling: the
        fit stops sooner when the spectra or the targets are used up.
    standardise
        Divide each feature and each target by its spread.

    Notes
    -----
    Cross-validation takes the fewest components whose error is within 1% of the lowest. A refit of
    a fitted model keeps its number. With given components, a sample weight of 2 counts as the row
    given twice. Its activations are the scores.
    """

    capabilities = _CAPABILITIES
    citation = "Dayal and MacGregor (1997), Journal of Chemometrics 11, 73"

    components: int | None = attrs.field(default=None, validator=optional([sc.whole_number, ge(1)]))
    standardise: bool = attrs.field(default=True, validator=in_((True, False)))

    def fit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> FittedPLS:
        if self.components is None:
            rows = slice(None) if weights is None else weights > 0
            data = sc.Dataset(X[rows], y[rows], weights=None if weights is None else weights[rows])
            return self._fit_rows(with_repeats(data, "auto", None)[0])
        return self._fit_components(self.components, X, y, weights)

    def fit_folds(
        self, data: sc.Dataset, folds: sc.Array | None
    ) -> Callable[[frozenset[int]], FittedPLS]:
        """Each fold's model picks its components anew, so that held-out errors stay honest."""

        def without(left_out: frozenset[int]) -> FittedPLS:
            if folds is None or not left_out:
                return self._fit_rows(data)
            return self._fit_rows(data[~np.isin(folds, [*left_out])])

        return without

    def _fit_rows(self, data: sc.Dataset) -> FittedPLS:
        rows = data.X, np.asarray(data.y), data.weights
        if self.components is not None:
            return self._fit_components(self.components, *rows)
        errors = pls_curve(data, standardise=self.standardise)
        count = int(np.argmax(errors <= (1 + _NEAR_ENOUGH) * errors.min())) + 1
        # A refit has no groups to cross-validate by, so it keeps the number.
        fitted = attrs.evolve(self, components=count)._fit_components(count, *rows)
        return attrs.evolve(fitted, errors=errors)

    def _fit_components(self, count: int, X: sc.Array, y: sc.Array, weights: Weights) -> FittedPLS:
        (mean, x_scale, X), (offset, y_scale, y) = centre(X, weights), centre(y, weights)
        x_spread = x_scale
        if not self.standardise:
            x_scale, y_scale = np.ones_like(x_scale), np.ones_like(y_scale)
        if weights is not None:
            root = np.sqrt(weights / weights.mean())[:, None]
            X, y = np.multiply(X, root, out=X), y * root
        rotation, loadings, slopes = _kernel_pls(X, x_scale, y / y_scale, count)
        head, correlations = sc.Head(slopes * y_scale, offset), loadings * (x_scale / x_spread)
        return FittedPLS(self, mean, rotation / x_scale[:, None], head, x_scale, correlations.T)

    def with_components(self, *, scaled: int, unscaled: int) -> PLS:
        """With the count that suits it, as it standardises the features or not."""
        return attrs.evolve(self, components=scaled if self.standardise else unscaled)

    def memory(self, rows: int, features: int, outputs: int) -> float:
        """Peak bytes: the centred rows, and the components of the model and its refits."""
        components = min(self.components or MOST_COMPONENTS, rows, features)
        return 8.0 * (rows * features + components * (rows + 2 * REFITS * features))

    @staticmethod
    def restore(state: sc.State) -> FittedPLS:
        parts = {"learner": PLS(**state["learner"]), "head": sc.Head(**state["head"])}
        return FittedPLS(**{**state, **parts})


def _kernel_pls(
    X: sc.Array, scale: sc.Array, y: sc.Array, ceiling: int
) -> tuple[sc.Array, sc.Array, sc.Array]:
    """R ``(features, k)``, X's loadings and Q ``(k, outputs)``, with ``y ≈ (X / scale) R Q``.

    X and y are centred. Only the covariance Xᵀy is deflated, and the scale is applied to vectors,
    so X is never written to.
    """
    rows, features = X.shape
    ceiling = max(1, min(ceiling, rows - 1, features))
    rotations, loadings = np.zeros((2, ceiling, features))
    weights = np.zeros((ceiling, y.shape[1]))
    covariance = y.T @ X / (rows * scale)
    least_covariance = _NEGLIGIBLE**3 * np.vdot(covariance, covariance)
    found, widest = 0, 0.0
    while found < ceiling and np.trace(gram := covariance @ covariance.T) > least_covariance:
        direction = covariance[0] if len(gram) == 1 else np.linalg.eigh(gram)[1][:, -1] @ covariance
        direction = direction / math.sqrt(direction @ direction)
        direction -= loadings[:found] @ direction @ rotations[:found]
        scores = X @ (direction / scale)
        size = math.sqrt(scores @ scores / rows)
        widest = max(widest, size)
        if size <= _NEGLIGIBLE * widest:
            break
        rotations[found] = direction / size
        loadings[found] = scores @ X / (size * rows * scale)
        weights[found] = covariance @ rotations[found]
        covariance -= weights[found, :, None] * loadings[found]
        found += 1
    kept = max(found, 1)
    return rotations[:kept].T.copy(), loadings[:kept], weights[:kept]
