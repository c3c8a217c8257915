"""A cloud of inputs around each row, and what the model predicts on it."""

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import Protocol, cast

import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, namespace

_CHUNK_VALUES = 2**20


class Smooth(Hashable, Protocol):
    """A model whose slopes along some moves cost about one prediction, as those of ``auto`` do."""

    def slopes_along(self, moves: sc.Array) -> Callable[[sc.Batch], AnyArray]:
        """A function from a batch to its gradients times the moves, ``(n, outputs, moves)``."""


def draw_steps(points: int, uncertain: sc.Array, rng: np.random.Generator) -> sc.Array:
    """``(points, features)`` moves in units of σ: normal on a random subset, zero elsewhere.

    Each feature moves in half of the points, with a mean square of one there. No point is spent
    on exact features alone: each moves at least one of those that are ``uncertain``.
    """
    features = len(uncertain)
    moves = rng.permuted(np.tile(np.arange(points)[:, None] % 2 == 0, features), axis=0)
    if uncertain.any():
        idle = np.flatnonzero(~moves[:, uncertain].any(axis=1))
        moves[idle, rng.choice(np.flatnonzero(uncertain), len(idle))] = True
    steps = rng.standard_normal((points, features)) * moves
    return np.asarray(steps / np.sqrt(np.square(steps).sum(axis=0) / moves.sum(axis=0)))


def kept_positive(context: sc.FitContext) -> sc.Array:
    """The features to keep above zero: none, unless the model needs it, as for a logarithm."""
    positive: sc.Array = context.X.min(axis=0) > 0
    if "limits" in context.capabilities:  # its NaN says that the answer is outside them
        return np.zeros_like(positive)
    try:
        with np.errstate(all="ignore"):
            answer = context.model.predict(np.where(positive, -context.X[:2], context.X[:2]))
    except Exception:  # any kind of refusal is an answer
        return positive
    return np.zeros_like(positive) if np.isfinite(answer).all() else positive


class Cloud:
    """Gives (cloud − ŷ) / output scale, ``(points, rows, outputs)``.

    Moves of ``positive`` features are reflected at zero. A point with no finite prediction counts
    as one output scale away.
    """

    def __init__(self, steps: sc.Array, positive: sc.Array) -> None:
        self._steps, self._positive = steps, positive if positive.any() else None

        @lru_cache(maxsize=1)  # setting them up takes longer than scoring a few rows
        def slopes(model: Smooth, sigma: bytes) -> Callable[[sc.Batch], AnyArray]:
            return model.slopes_along(np.frombuffer(sigma) * steps)

        self._slopes = slopes

    def measure(self, batch: sc.Batch, summary: Callable[[AnyArray], AnyArray]) -> AnyArray:
        """``summary`` takes the deviations to ``(rows,)``. A row whose σ is zero gets zero."""
        sigma = batch.shared_sigma
        if batch.xp is not np or (sigma is not None and self._way(batch) == "slopes"):
            return summary(self._deviations(batch, slice(None), sigma))
        values = np.zeros(len(batch.X))
        for rows in self._parts(batch):
            noise = batch.sigma[rows] if sigma is None else sigma
            values[rows] = summary(self._deviations(batch, rows, noise))
        return values

    def _way(self, batch: sc.Batch) -> str:
        """The quickest way to the cloud's predictions that the model offers."""
        if self._positive is not None:
            return "predict"
        if hasattr(batch.model, "slopes_along"):
            return "slopes"
        return next((way for way in ("linear", "cloud") if way in batch.capabilities), "predict")

    def _parts(self, batch: sc.Batch) -> Iterator[sc.Array]:
        """The rows that have a cloud, as many at a time as fit in memory."""
        sigma, (count, outputs) = batch.shared_sigma, batch.prediction.shape
        rows = (
            np.flatnonzero(batch.sigma.any(1)) if sigma is None else np.arange(count * sigma.any())
        )
        width = outputs + (0 if self._way(batch) in ("linear", "cloud") else batch.X.shape[1])
        size = max(1, _CHUNK_VALUES // (len(self._steps) * width))
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def _deviations(self, batch: sc.Batch, rows: AnyArray, sigma: AnyArray) -> AnyArray:
        way, steps, scale = self._way(batch), self._steps, batch.output_scale[rows, ...]
        if way == "linear":
            moves = like(_linear_moves(batch, sigma, steps), scale)
            if batch.xp is np and sigma.ndim == 1 and batch.output_scale.strides[0] == 0:
                scale = scale[:1]  # all rows then have the same deviations
        elif way == "slopes" and sigma.ndim == 1:
            slopes = self._slopes(cast("Smooth", batch.model), sigma.tobytes())
            moves = batch.xp.permute_dims(slopes(batch), (2, 0, 1))
        elif way == "slopes":
            gradients = sc.capability(batch.model, sc.HasGradients).gradients(batch.X[rows])
            moves = np.tensordot(steps, gradients * sigma[:, :, None], (1, 1))
        else:
            moves = self._predicted(batch, batch.X[rows, ...], sigma) - batch.prediction[rows, ...]
        return _relative(moves, scale)

    def _predicted(self, batch: sc.Batch, X: AnyArray, sigma: sc.Array) -> AnyArray:
        xp, steps = batch.xp, self._steps
        takes_these = xp is np or hasattr(batch.model, "score_on_device")
        if takes_these and self._way(batch) == "cloud":
            return sc.capability(batch.model, sc.HasCloud).predict_cloud(X, sigma, steps)
        moved = X + like(sigma * steps[:, None], X)
        if self._positive is not None:
            moved = xp.where(like(self._positive, X) & (X > 0), abs(moved), moved)
        predictions = batch.model.predict(xp.reshape(moved, (-1, X.shape[1])))
        return xp.reshape(predictions, (len(steps), -1, batch.prediction.shape[1]))


def _relative(moves: sc.Array, scale: sc.Array) -> AnyArray:
    xp, deviation = namespace(scale), moves / scale
    return xp.where(xp.isfinite(deviation), deviation, 1.0)


def _linear_moves(batch: sc.Batch, sigma: sc.Array, steps: sc.Array) -> sc.Array:
    """``(σ · step) @ W``, whatever the spectrum. One σ for all gives ``(points, 1, outputs)``."""
    weights = sc.capability(batch.model, sc.IsLinear).linear_map()[0]
    if sigma.ndim == 1:
        return np.asarray((steps @ (sigma[:, None] * weights))[:, None])
    return np.asarray(np.tensordot(sigma, steps[:, :, None] * weights, (1, 1)).swapaxes(0, 1))
