"""The features that a ridge gets from a view, and the ridges that are fitted on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import spectracage as sc

from spectracage_models.blend.ridge import Landmarks, Ridge, Targets, regress
from spectracage_models.blend.scoring import Member
from spectracage_models.blend.views import Basis

_LANDMARK_ROWS = 5000

Rows = sc.Array | slice


class Shape(NamedTuple):
    """A kernel. ``radius`` is that of the rows about their mean, in widths of the kernel."""

    radius: float = 0.2
    softened: bool = True
    components: int = 40


class Prior(NamedTuple):
    """How much of a target is linear in the scores, softened or not, beside a kernel's one."""

    linear: float
    softened: bool = False
    curved: bool = True


@attrs.frozen(eq=False)
class Design:
    """A view's features: its leading scores, and then its kernel's.

    Attributes
    ----------
    softening : (scores,)
        Factors that half whiten the scores, so that minor patterns count but do not rule.
    metric : (scores, k)
        From the scores to the points that the kernel compares.
    """

    basis: Basis
    softening: sc.Array
    metric: sc.Array
    landmarks: Landmarks
    features: sc.Array

    @classmethod
    def of(
        cls,
        basis: Basis,
        scores: sc.Array,
        groups: sc.Array,
        shape: Shape,
        landmarks: int,
        stretch: sc.Array | None = None,
    ) -> Design:
        """``stretch`` is another design's, for the same view and shape."""
        rows, variances = len(basis.scores), basis.variances[: scores.shape[1]]
        # The last components fit the noise of these very rows, and whitening them would fool the
        # left-out errors.
        softening = (variances + basis.variances[rows // 2 :][:1].sum()) ** -0.25
        softening /= np.sqrt(variances @ softening**2)
        metric = np.diag(softening**shape.softened)[:, : max(1, min(shape.components, rows // 3))]
        if stretch is not None:
            metric = metric @ stretch
        metric *= shape.radius / np.sqrt(variances @ np.square(metric).sum(axis=1))
        points, few = scores @ metric, slice(None, None, -(-len(scores) // _LANDMARK_ROWS))
        marks = Landmarks.among(points[few], groups[few], landmarks).extrapolating(points[few])
        return cls(basis, softening, metric, marks, np.hstack([scores, marks.features(points)]))

    def ridges(self, priors: Sequence[Prior], rows: Rows, targets: Targets) -> list[Ridge]:
        """One for each prior, on these rows, with slopes for all the features."""
        (scores, curves), fits = np.split(self.features[rows], [len(self.softening)], axis=1), []
        for prior in priors:
            root = self._root(prior)
            fit = regress(np.hstack([scores @ root, *[curves] * prior.curved]), targets)
            slopes = np.zeros((self.features.shape[1], fit.slopes.shape[1]))
            slopes[: len(fit.slopes)] = fit.slopes
            slopes[: len(root)] = root @ slopes[: len(root)]
            fits.append(fit._replace(slopes=slopes))
        return fits

    def _root(self, prior: Prior) -> sc.Array:
        """A root of the prior covariance of the scores' slopes. A kernel's trend adds to it."""
        own = np.diag(prior.linear * self.softening**prior.softened)
        if not prior.curved:
            return own
        trend = self.metric @ self.landmarks.trend
        return np.linalg.cholesky(own**2 + trend @ trend.T)

    def stretch(self, slopes: sc.Array, rows: sc.Array) -> sc.Array:
        """The fourth root of the mean outer product of a fit's gradients, ``(k, k)``.

        A kernel that is stretched by it spends its detail on the directions that matter.
        """
        linear, curved = np.split(slopes, [len(self.softening)])
        points, count = self.features[rows, : len(linear)] @ self.metric, self.metric.shape[1]
        trend = linear[:count] / np.diag(self.metric)[:, None]
        gradients = self.landmarks.kernel(curved).gradients(points).mT + trend
        sizes = np.sqrt(np.square(gradients).sum(axis=(0, 1)))
        gradients = (gradients / np.where(sizes > 0, sizes, 1)).mT.reshape(-1, count)
        energies, vectors = np.linalg.eigh(gradients.T @ gradients + 1e-12 * np.eye(count))
        return np.asarray(vectors * np.abs(energies) ** 0.25 @ vectors.T)

    def member(self, slopes: sc.Array, intercept: sc.Array) -> Member:
        """The function ``features @ slopes + intercept``, of the spectra as they come."""
        linear, curved = np.split(slopes, [len(self.softening)])
        kernel = self.landmarks.kernel(curved)
        matrix = np.hstack([linear, self.metric]) if curved.any() else linear
        scores = self.basis.times(np.eye(len(self.basis.variances), len(matrix)) @ matrix)
        return Member(scores, intercept, kernel if curved.any() else None)
