"""Ridge regression."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import RidgeSystem, spread

from spectracage_models import _options


def ridge_head(features: sc.Array, y: sc.Array, penalty: float, power: float = 1.0) -> sc.Head:
    """The exact head from label-free ``features``, which are overwritten, to ``y ** power``."""
    system = RidgeSystem(features, penalty, overwrite=True)
    weights, intercept = system.solve(np.copysign(np.abs(y) ** power, y))
    return sc.Head(np.ascontiguousarray(weights), intercept, system.penalty, power, exact=True)


@attrs.frozen(eq=False, repr=False)
class FittedRidge:
    """``ŷ = head((X - mean) / scale)``"""

    mean: sc.Array
    scale: sc.Array
    head: sc.Head

    def head_features(self, X: sc.Array) -> sc.Array:
        features: sc.Array = X - self.mean
        features /= self.scale
        return features

    def predict(self, X: sc.Array) -> sc.Array:
        return self.head.predict(self.head_features(X))

    def refit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> FittedRidge:
        """The scaling never saw a label and is kept, so a refit equals the closed form."""
        return attrs.evolve(self, head=ridge_head(self.head_features(X), y, self.head.penalty))

    def store(self) -> tuple[str, sc.State]:
        return "ridge", attrs.asdict(self)

    def __repr__(self) -> str:
        return f"ridge(alpha={self.head.penalty:g})"


@attrs.frozen
class Ridge:
    """Ridge regression, with a free intercept.

    Parameters
    ----------
    alpha
        The penalty on the squared weights.
    standardise
        Divide each feature by its spread, so that the penalty does not depend on the units.
    """

    api_version: ClassVar[int] = 1
    capabilities: ClassVar[frozenset[str]] = frozenset({"refit", "head", "store"})
    citation: ClassVar[str] = "Hoerl and Kennard (1970), Technometrics 12, 55"

    alpha: float = attrs.field(default=1.0, validator=_options.non_negative)
    standardise: bool = attrs.field(default=True, validator=_options.flag)

    def fit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> FittedRidge:
        mean = X.mean(axis=0, dtype=np.float64)
        scale = spread(X) if self.standardise else np.ones_like(mean)
        return FittedRidge(mean, scale, ridge_head((X - mean) / scale, y, self.alpha))

    @staticmethod
    def restore(state: sc.State) -> FittedRidge:
        return FittedRidge(state["mean"], state["scale"], sc.Head(**state["head"]))
