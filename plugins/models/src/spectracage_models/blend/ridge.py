"""Ridge regression, with every group's left-out prediction for every penalty in closed form."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np
import scipy
import spectracage as sc
from spectracage.numerics import pooled_rows

from spectracage_models.blend.scoring import Kernel

PENALTIES = 10.0 ** np.arange(-10, 1)  # of the largest eigenvalue
#: The evidence's say in the penalty, beside the left-out loss's one, and the samples that halve it.
_EVIDENCE, _HALVED_AT = 3.0, 100
_DAMPED = 0.15
_JITTER = 1e-9
_CELL_SAMPLES, _CELL_LANDMARKS = 12, 12
_VALUES_AT_ONCE = 2**22


@attrs.frozen(eq=False)
class Targets:
    """What all regressions on the same rows share.

    Attributes
    ----------
    y : (n, outputs)
    groups : (n,) codes from 0 up
    shares : (n,) positive weights that sum to one
    blocks
        The rows of the groups that have several, as arrays ``(groups, rows)`` of groups of like
        size. Row n pads the smaller ones.
    """

    y: sc.Array
    groups: sc.Array
    shares: sc.Array
    blocks: list[sc.Array]

    @classmethod
    def of(cls, y: sc.Array, groups: sc.Array, weights: sc.Array | None = None) -> Targets:
        codes = np.unique(groups, return_inverse=True)[1]
        sizes, order = np.bincount(codes), np.append(codes.argsort(kind="stable"), len(y))
        starts, classes, blocks = sizes.cumsum() - sizes, np.ceil(2 * np.log2(sizes)), []
        for one in np.unique(classes[sizes > 1]):
            alike = np.flatnonzero(classes == one)[:, None]
            places = np.arange(sizes[alike].max())
            blocks.append(order[np.where(places < sizes[alike], starts[alike] + places, len(y))])
        shares = np.ones(len(y)) if weights is None else weights
        return cls(y, codes, shares / shares.sum(), blocks)

    @property
    def samples(self) -> int:
        return int(self.groups.max()) + 1


class Ridge(NamedTuple):
    """``features @ slopes + intercept``. ``left_out`` is from fits without each row's group."""

    slopes: sc.Array
    intercept: sc.Array
    left_out: sc.Array


def regress(features: sc.Array, targets: Targets) -> Ridge:
    """Each output averages the penalties by their merit, which is steadier than picking one.

    With weighted, centred features U·diag(√λ)·Vᵀ, a penalty α gives the hat matrix
    ``U·diag(λ / (λ + α))·Uᵀ``. So one eigendecomposition serves all penalties.
    """
    y, shares, root = targets.y, targets.shares, np.sqrt(targets.shares)[:, None]
    centre, offset = shares @ features, shares @ y
    features, centred = root * (features - centre), root * (y - offset)
    energies, basis = _decomposed(features)
    passed = energies / (energies + PENALTIES[:, None] * energies.max(initial=0))
    along = basis.T @ centred
    moves = passed[:, :, None] * along
    misses = _left_out(
        np.hstack([basis, root]),  # the intercept is one more direction, with no penalty
        np.hstack([passed, np.ones((len(passed), 1))]),
        centred - np.tensordot(moves, basis, (1, 1)).mT,
        targets.blocks,
    )
    votes = _votes(misses, passed, along, centred, targets.samples)
    slopes = features.T @ (basis @ ((votes * moves).sum(axis=0) / energies[:, None]))
    return Ridge(slopes, offset - centre @ slopes, y - (votes * misses).sum(axis=0) / root)


@attrs.frozen(eq=False)
class Landmarks:
    """Nyström's features: a ridge on them is a kernel ridge whose fit rests on the landmarks.

    The kernel is smooth, so these need only lie among the rows and not on them. They are drawn
    from a fitted density, and give no training row away.
    """

    points: sc.Array
    whitening: sc.Array
    trend: sc.Array

    @classmethod
    def among(cls, points: sc.Array, groups: sc.Array, count: int) -> Landmarks:
        drawn = draw_landmarks(points, groups, count)
        own = np.linalg.cholesky(_nearness(drawn, drawn) + _JITTER * np.eye(len(drawn)))
        whitening = scipy.linalg.lapack.dtrtri(own, lower=True)[0].T
        return cls(drawn, whitening, np.empty((points.shape[1], 0)))

    def extrapolating(self, points: sc.Array) -> Landmarks:
        """Far from the points a kernel falls to zero, so it should not carry their straight trend.

        Its directions that follow one are damped, and ``points @ trend`` is to stand in for them.
        """
        centred = points - points.mean(axis=0)
        slopes = np.linalg.pinv(centred.T @ centred, hermitian=True) @ centred.T
        trend = slopes @ _nearness(points, self.points) @ self.whitening
        straight = np.linalg.qr(trend.T)[0]
        damped = self.whitening - (1 - _DAMPED) * self.whitening @ straight @ straight.T
        return Landmarks(self.points, damped, trend @ straight)

    def features(self, points: sc.Array) -> sc.Array:
        return _nearness(points, self.points) @ self.whitening

    def kernel(self, slopes: sc.Array) -> Kernel:
        """The function ``features(points) @ slopes``."""
        return Kernel(self.points, self.whitening @ slopes)


def _nearness(points: sc.Array, landmarks: sc.Array) -> sc.Array:
    return np.asarray(Kernel(landmarks, np.empty(0)).nearness(points))


def draw_landmarks(points: sc.Array, groups: sc.Array, count: int) -> sc.Array:
    """About ``count`` draws from the Gaussians of clusters of a dozen samples or more.

    They depend on a cluster's mean and covariance alone. Mixtures of its rows would be draws too,
    but anyone can repeat the random numbers, and solve for the rows.
    """
    cells = pooled_rows(points, groups, _CELL_SAMPLES, most=max(count // _CELL_LANDMARKS, 1))
    rng, draws = np.random.default_rng(0), []
    for cell in range(cells.max() + 1):
        members = points[cells == cell]
        normal = rng.normal(size=(max(1, count * len(members) // len(points)), points.shape[1]))
        centre = members.mean(axis=0)
        energies, axes = np.linalg.eigh((members - centre).T @ (members - centre))
        sizes = np.sqrt(energies * (energies > 1e-13 * energies[-1]) / len(members))
        draws.append(centre + (normal @ axes * sizes) @ axes.T)
    return np.vstack(draws)


def _decomposed(features: sc.Array) -> tuple[sc.Array, sc.Array]:
    """λ and U, through the smaller Gram matrix."""
    is_tall = len(features) > features.shape[1]
    energies, vectors = np.linalg.eigh(features.T @ features if is_tall else features @ features.T)
    kept = energies > max(1e-13 * energies[-1], 1e-20)
    energies, vectors = energies[kept], vectors[:, kept]
    return energies, features @ (vectors / np.sqrt(energies)) if is_tall else vectors


def _votes(
    misses: sc.Array, passed: sc.Array, along: sc.Array, centred: sc.Array, samples: int
) -> sc.Array:
    """The penalties' weights ``(penalties, 1, outputs)``, which are sharper with more samples.

    The left-out loss is noisy where samples are few. The evidence, a Gaussian process's marginal
    likelihood, is steadier but takes repeats for new samples. Both count, as logs per row.
    """
    tiny, rows = np.finfo(float).tiny, len(centred)
    loss = np.log(np.einsum("pno,pno->po", misses, misses) + tiny)
    total = np.square(centred).sum(axis=0)
    unexplained = np.log(np.maximum(total - passed @ np.square(along), 1e-14 * total + tiny))
    complexity = -np.log1p(-passed).sum(axis=1, keepdims=True)
    say = _EVIDENCE / (1 + samples / _HALVED_AT)
    cost = loss + say * ((rows - 1) * unexplained + complexity) / rows
    votes = np.exp(np.sqrt(samples) * (cost.min(axis=0) - cost))
    return np.asarray(votes / votes.sum(axis=0))[:, None]


def _left_out(
    basis: sc.Array, passed: sc.Array, residuals: sc.Array, blocks: list[sc.Array]
) -> sc.Array:
    """``(I − H_kk)⁻¹ r_k`` for the rows k of each group, ``(penalties, n, outputs)``."""
    if blocks:
        basis = np.vstack([basis, np.zeros_like(basis[:1])])
        residuals = np.hstack([residuals, np.zeros_like(residuals[:, :1])])
    misses = residuals / np.maximum(1 - passed @ np.square(basis).T, _JITTER)[:, :, None]
    for alike in blocks:
        step = max(1, _VALUES_AT_ONCE // (passed.size * alike.shape[1]))
        for first in range(0, len(alike), step):
            rows = alike[first : first + step]
            misses[:, rows] = _solve_blocks(basis[rows], passed, residuals[:, rows])
    return np.asarray(misses[:, :-1] if blocks else misses)


def _solve_blocks(B: sc.Array, passed: sc.Array, right: sc.Array) -> sc.Array:
    """``(I − B·diag(passed)·Bᵀ)⁻¹ right`` for each penalty and group, on the cheaper side of B."""
    rows, width = B.shape[1:]
    if 2 * rows <= width:
        hat = (B * passed[:, None, None]) @ B.mT
        return np.asarray(np.linalg.solve((1 + _JITTER) * np.eye(rows) - hat, right))
    inverse = np.eye(width) * (1 + _JITTER) / passed[:, None, None]
    return np.asarray(right + B @ np.linalg.solve(inverse - B.mT @ B, B.mT @ right))
