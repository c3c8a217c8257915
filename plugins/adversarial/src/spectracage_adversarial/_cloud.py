"""A cloud of inputs around each row, and what the model predicts on it."""

from collections.abc import Iterator

import numpy as np
import spectracage as sc

_CHUNK_VALUES = 2**20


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
    try:
        with np.errstate(all="ignore"):
            answer = context.model.predict(np.where(positive, -context.X[:2], context.X[:2]))
    except Exception:  # any kind of refusal is an answer
        return positive
    return np.zeros_like(positive) if np.isfinite(answer).all() else positive


def deviations(
    batch: sc.Batch, steps: sc.Array, positive: sc.Array
) -> Iterator[tuple[sc.Array, sc.Array]]:
    """Yield a few rows at a time, with (cloud − ŷ) / output scale, ``(points, rows, outputs)``.

    Rows whose σ is zero throughout have no cloud, and are skipped. Moves of ``positive`` features
    are reflected at zero. A point with no finite prediction counts as one output scale away.
    """
    shared = batch.sigma.strides[0] == 0
    reflect = positive.any()
    fast = "cloud" in batch.capabilities and not reflect
    width = batch.prediction.shape[1] + (0 if fast else batch.X.shape[1])
    size = max(1, _CHUNK_VALUES // (len(steps) * width))
    uncertain = np.flatnonzero(batch.sigma.any(axis=1))
    for start in range(0, len(uncertain), size):
        rows = uncertain[start : start + size]
        X, sigma = batch.X[rows], batch.sigma[0 if shared else rows]
        if fast:
            cloud = batch.model.predict_cloud(X, sigma, steps)
        else:
            moved = X + sigma * steps[:, None]
            if reflect:
                np.abs(moved, out=moved, where=positive & (X > 0))
            cloud = batch.model.predict(moved.reshape(-1, X.shape[1]))
        cloud = np.reshape(cloud, (len(steps), len(rows), -1))
        deviation = (cloud - batch.prediction[rows]) / batch.output_scale[rows]
        deviation[~np.isfinite(deviation)] = 1.0
        yield rows, deviation
