"""Principal components, and the noise that they leave."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, Protocol

import attrs
import numpy as np
import scipy

from spectracage import _elsewhere
from spectracage._base import Array, DataError
from spectracage.numerics._portable import AnyArray, like, namespace

_SHARED_COMPONENTS = 40
_MOST_NOISE = 0.15  # the share of a steady component's variance that it may owe to fitted noise


class _Shared(Protocol):
    """An indicator's context or batch."""

    @property
    def X(self) -> Array: ...
    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any: ...


def spread(X: Array) -> Array:
    """Each column's standard deviation, safe to divide by.

    A constant column gets the median of the others, so that it has no say until it moves.

    Parameters
    ----------
    X : (n, columns)
        The rows.

    Returns
    -------
    (columns,)
        Positive numbers.
    """
    deviation = X.std(axis=0)
    varies = deviation > 1e-12 * np.abs(X).max(axis=0)
    return np.where(varies, deviation, np.median(deviation[varies]) if varies.any() else 1.0)


def steady_rows(X: Array, *more: Array, most: int | None = None) -> Array:
    """Pick rows, evenly spread, in an order that their values alone decide.

    Whatever is then drawn with a fixed seed depends on neither the user's seed nor the rows' order.

    Parameters
    ----------
    X : (n, features)
        The rows.
    *more : (n, columns)
        Arrays that decide between equal rows, such as the targets.
    most : int, optional
        The most rows to pick. By default all.

    Returns
    -------
    (picked,) int
        Their positions.
    """
    keys = [np.einsum("ij,j->i", part, np.cos(np.arange(part.shape[1]))) for part in (*more, X)]
    count = min(len(X), most or len(X))
    return np.asarray(np.lexsort(keys)[(2 * np.arange(count) + 1) * len(X) // (2 * count)])


@attrs.frozen(eq=False)
class PCA:
    """``scores = ((X - mean) / scale) @ loadings``. Keep ``state()``; ``PCA(**state)`` rebuilds.

    Attributes
    ----------
    mean, scale : (features,)
        What is subtracted from each feature, and what it is then divided by.
    loadings : (features, components)
        The components, which are orthonormal.
    variances : (components,)
        The variance of each score. They are positive and falling.
    """

    mean: Array
    scale: Array
    loadings: Array
    variances: Array

    @classmethod
    def fit(cls, X: Array, components: int, *, standardise: bool = False) -> PCA:
        """Find the principal components of some rows.

        Parameters
        ----------
        X : (n, features)
            The rows.
        components : int
            The most to keep. Directions without variance are left out, but at least one is kept.
        standardise : bool
            Scale each feature to unit variance first.

        Returns
        -------
        PCA
            The components, largest first.
        """
        rows, features = X.shape
        mean, scale = X.mean(axis=0), spread(X) if standardise else np.ones(features)
        centred = (X - mean) / scale
        # The smaller Gram matrix has the same eigenvalues, and costs far less than an SVD.
        gram = centred.T @ centred if features <= rows else centred @ centred.T
        top = {"subset_by_index": (len(gram) - components, len(gram) - 1)}
        how = top if 10 * components < len(gram) else {"driver": "evd"}  # then all come quicker
        energies, vectors = scipy.linalg.eigh(gram, check_finite=False, **how)
        energies, vectors = energies[::-1][:components], vectors[:, ::-1][:, :components]
        if not energies[0] > 0:
            return cls(mean, scale, np.eye(features, 1), np.ones(1))
        kept = energies > 1e-12 * energies[0]
        energies, vectors = energies[kept], vectors[:, kept]
        loadings = vectors if features <= rows else centred.T @ vectors / np.sqrt(energies)
        largest = np.abs(loadings).round(9).argmax(axis=0)  # rounding errors must not break a tie
        signs = np.sign(loadings[largest, np.arange(len(energies))])
        return cls(mean, scale, np.ascontiguousarray(loadings * signs), energies / max(rows - 1, 1))

    @classmethod
    def shared(cls, context: _Shared, components: int = _SHARED_COMPONENTS) -> PCA:
        """The components of the standardised training rows, found once for all indicators.

        Parameters
        ----------
        context : FitContext
            It holds the training rows.
        components : int
            How many you need. You may get more, but never more than a third of the number of rows.

        Returns
        -------
        PCA
            The shared components.
        """
        most = min(max(components, _SHARED_COMPONENTS), -(-len(context.X) // 3))
        pca: PCA = context.once(("pca", most), lambda: cls.fit(context.X, most, standardise=True))
        return pca

    def leading(self, count: int) -> PCA:
        return PCA(self.mean, self.scale, self.loadings[:, :count].copy(), self.variances[:count])

    def noise_shares(self, X: Array) -> Array:
        """How much of each component's variance comes from fitting the noise of its rows, ``X``.

        It is about (the variance left over) / rows, which is much with many features and few rows.
        New rows score lower on such a component than those that it was fitted on.

        Parameters
        ----------
        X : (n, features)
            The rows that the components were fitted on.

        Returns
        -------
        (components,)
            Shares from 0 to 1.
        """
        left_over = (X.var(axis=0, ddof=1) / self.scale**2).sum() - self.variances.cumsum()
        return np.asarray(np.clip(left_over / (len(X) * self.variances), 0, 1))

    def steady(self, X: Array) -> PCA:
        """The components before the first noisy one. If that leaves none, one feature stands in.

        Parameters
        ----------
        X : (n, features)
            The rows that the components were fitted on.

        Returns
        -------
        PCA
            Those components.
        """
        if count := int(np.logical_and.accumulate(self.noise_shares(X) < _MOST_NOISE).sum()):
            return self.leading(count)
        middle = len(self.mean) // 2
        variance = X[:, middle].var() / self.scale[middle] ** 2 or 1.0
        return PCA(self.mean, self.scale, np.eye(len(self.mean), 1, -middle), np.array([variance]))

    def state(self) -> Mapping[str, Any]:
        return attrs.asdict(self, recurse=False)

    @cached_property
    def projection(self) -> Array:
        """``scores = (X - mean) @ projection``. Name it in an indicator's ``projections``."""
        return np.asarray(self.loadings / self.scale[:, None])

    def scores(self, X: Array) -> AnyArray:
        return (X - like(self.mean, X)) @ like(self.projection, X)

    def split(self, X: Array, projected: Array | None = None) -> tuple[AnyArray, AnyArray]:
        """Find the scores of some rows, and their distance from the mean.

        Parameters
        ----------
        X : (n, features)
            The rows.
        projected : (n, components), optional
            ``X @ projection``, if you have it already.

        Returns
        -------
        scores : (n, components)
            The rows' scores.
        energy : (n,)
            Each row's squared distance from the mean, in scaled units.
        """
        projected = X @ like(self.projection, X) if projected is None else projected
        squares, (centre, weights) = X - like(self.mean, X), self._centre_and_weights
        squares *= squares
        return projected - like(centre, X), squares @ like(weights, X)

    def split_once(self, batch: Any) -> tuple[AnyArray, AnyArray]:
        """As ``split``, computed once for all indicators that hold equal components.

        Parameters
        ----------
        batch : Batch
            The rows.

        Returns
        -------
        scores, energy
            As from ``split``.
        """
        split: tuple[AnyArray, AnyArray] = batch.once(
            self._key, lambda: self.split(batch.X, batch.project(self.projection))
        )
        return split

    @cached_property
    def _centre_and_weights(self) -> tuple[Array, Array]:
        return self.mean @ self.projection, self.scale**-2.0

    @cached_property
    def _key(self) -> int:
        return hash(b"".join(part.tobytes() for part in self.state().values()))

    def denoised(self, X: Array) -> AnyArray:
        """The part of the rows that the components describe.

        Parameters
        ----------
        X : (n, features)
            The rows.

        Returns
        -------
        (n, features)
            That part, in the units of ``X``.
        """
        return self.scores(X) @ like(self.loadings.T * self.scale, X) + like(self.mean, X)

    def residuals(self, X: Array) -> AnyArray:
        """Find what the components leave unexplained.

        Parameters
        ----------
        X : (n, features)
            The rows.

        Returns
        -------
        (n, features)
            The residuals, in scaled units.
        """
        centred, loadings = (X - like(self.mean, X)) / like(self.scale, X), like(self.loadings, X)
        return centred - centred @ loadings @ loadings.T

    def filled(self, X: Array) -> Array:
        """Fill in missing values. This needs the distribution ``spectracage-models``.

        Parameters
        ----------
        X : (n, features)
            Rows that may hold NaN.

        Returns
        -------
        (n, features)
            A copy with each NaN replaced by its mean given the row's other values.
        """
        return _elsewhere.filled_in(self, X)

    def t2(self, X: Array) -> AnyArray:
        """Hotelling's T²: the squared Mahalanobis distance within the components.

        Parameters
        ----------
        X : (n, features)
            The rows.

        Returns
        -------
        (n,)
            Each row's T².
        """
        return self.t2_from(self.scores(X))

    def t2_from(self, scores: Array) -> AnyArray:
        """T² within the leading components, from their scores.

        Parameters
        ----------
        scores : (n, k)
            The scores on the first k components.

        Returns
        -------
        (n,)
            Each row's T².
        """
        return (scores * scores) @ like(1 / self.variances[: scores.shape[1]], scores)

    @staticmethod
    def q_from(scores: Array, energy: Array) -> AnyArray:
        """Q beyond the leading components, from ``split``. It is quick, but inexact near zero.

        Parameters
        ----------
        scores : (n, k)
            The scores on the first k components.
        energy : (n,)
            Each row's squared distance from the mean.

        Returns
        -------
        (n,)
            Each row's Q.
        """
        return energy - namespace(scores).vecdot(scores, scores)

    def q(self, X: Array) -> AnyArray:
        """The squared reconstruction residual.

        Parameters
        ----------
        X : (n, features)
            The rows.

        Returns
        -------
        (n,)
            Each row's Q, in scaled units.
        """
        residuals = self.residuals(X)
        return namespace(X).vecdot(residuals, residuals)


_FEWEST_ROWS = 5
_MOST_ROWS = 2000
_ALONE = 0.9  # the share of a feature in the components, from which it has one to itself


def estimate_sigma(X: Array) -> tuple[Array, str]:
    """Estimate each feature's noise from a set of spectra.

    Noise is what the leading principal components of the standardised spectra leave unexplained,
    corrected for the share of it that they absorb. It is at least a thousandth of a feature's
    spread, since smoothed spectra leave next to nothing. The axis plays no part.

    Parameters
    ----------
    X : (n, features)
        The spectra.

    Returns
    -------
    sigma : (features,)
        The standard deviation of the noise.
    sentence : str
        How it was found, for the user.
    """
    if len(X) < _FEWEST_ROWS:
        raise DataError(
            f"sigma was not given, and estimating it takes at least {_FEWEST_ROWS} spectra, got "
            f"{len(X)}. Give sigma, or more spectra as the background."
        )
    X = X[:: -(-len(X) // _MOST_ROWS)]
    rows, features = X.shape
    pca = PCA.fit(X, max(1, min(20, features // 4, rows // 10)), standardise=True)
    components = len(pca.variances)
    absorbed = np.minimum(np.square(pca.loadings).sum(axis=1), _ALONE)
    variance = np.square(pca.residuals(X)).sum(axis=0) / (rows - components - 1) / (1 - absorbed)
    sigma = np.clip(np.sqrt(variance), 1e-3, 1) * X.std(axis=0)
    # A bin of pure noise becomes a component of its own, which leaves nothing. It is like the rest.
    typical = np.minimum(np.median(sigma), X.std(axis=0))
    sigma = np.where(absorbed < _ALONE, sigma, np.maximum(sigma, typical))
    return sigma, (
        f"σ was not given. It is estimated from {rows:,} spectra, as their scatter about "
        f"{components} principal component{'s' * (components > 1)}."
    )
