"""Forecasts of how large errors are, from a few numbers that describe each row."""

from __future__ import annotations

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, namespace, spread
from spectracage_models.blend import Kernel, Landmarks, Targets, regress

_RADIUS = 0.6
_RELEVANCE_BINS = 6
_LEAST_ROOT = 0.35  # no forecast is under an eighth of the usual one


@attrs.frozen(eq=False)
class Forecast:
    """A kernel regression of the sizes' square roots, which tames heavy tails."""

    centre: sc.Array
    spread: sc.Array
    relevance: sc.Array
    kernel: Kernel
    intercept: sc.Array
    unit: sc.Array

    @classmethod
    def fit(
        cls, traits: sc.Array, sizes: sc.Array, groups: sc.Array, landmarks: int
    ) -> tuple[Forecast, sc.Array]:
        """With its left-out forecasts of ``sizes``, which is ``(n, kinds)``.

        A trait counts by how much it alone says about the first kind.
        """
        centre, scale = traits.mean(axis=0), spread(traits)
        points = _softened(traits, centre, scale)
        relevance = _relevance(points, sizes[:, 0])
        relevance *= _RADIUS / (np.linalg.norm(points.std(axis=0) * relevance) or 1)
        points, roots = points * relevance, np.sqrt(sizes)
        usual = np.where(roots.any(axis=0), roots.mean(axis=0), 1)
        marks = Landmarks.among(points, groups, landmarks)
        fit = regress(marks.features(points), Targets.of(roots / usual, groups))
        shapes, kernel = _squared(fit.left_out), marks.kernel(fit.slopes)
        unit = sizes.mean(axis=0) / shapes.mean(axis=0)
        return cls(centre, scale, relevance, kernel, fit.intercept, unit), shapes * unit

    @classmethod
    def restore(cls, state: sc.State) -> Forecast:
        return cls(**{**state, "kernel": Kernel(**state["kernel"])})

    def __call__(self, traits: AnyArray) -> AnyArray:
        points = _softened(traits, self.centre, self.spread) * like(self.relevance, traits)
        roots = self.kernel(points) + like(self.intercept, traits)
        return _squared(roots) * like(self.unit, traits)


def _squared(roots: AnyArray) -> AnyArray:
    return at_least(roots, _LEAST_ROOT) ** 2


def _softened(traits: AnyArray, centre: sc.Array, scale: sc.Array) -> AnyArray:
    return namespace(traits).asinh((traits - like(centre, traits)) / like(scale, traits))


def at_least(values: AnyArray, least: float) -> AnyArray:
    return namespace(values).maximum(values, float(least))


def _relevance(traits: sc.Array, size: sc.Array) -> sc.Array:
    """The variance of the size's rank between bins of equal count along each trait."""
    ranks = size.argsort().argsort() - (len(size) - 1) / 2
    bins = np.array_split(ranks[traits.argsort(axis=0)], min(_RELEVANCE_BINS, len(ranks)))
    variance = np.mean([np.square(part.mean(axis=0)) for part in bins], axis=0)
    return np.where(traits.std(axis=0) > 1e-6, variance, 0.0)
