"""The jackknife variance from a few linear heads, which give no training row away.

With w_i the mean of row i's squared residuals, ``Σ_i w_i K_i²`` is a quadratic form in the head's
features, and so the sum of squares of some linear functions of them. A narrow head needs one for
each feature, and is exact. A wide one would need as many as there are rows, and hold them all. It
gets refits to the residuals with random signs instead (a wild bootstrap), which are right on
average. Each output keeps its mean share of the sum.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import spectracage as sc
from spectracage.numerics import PCA, AnyArray, like, pooled_means, pooled_rows, steady_rows
from spectracage_models import head_system

from spectracage_influence._kernel import head_features, scaled_squares

_MOST_HEADS = 256
_SAMPLES_PER_HEAD, _ROWS_PER_HEAD = 4, 16
_MOST_LEVELS = 256


def fit_summary(context: sc.FitContext) -> sc.State:
    """``V = (features − mean) @ heads.T + offsets``, squared, times ``squares``, in ``unit``²."""
    system, (unit, squares) = head_system(context), scaled_squares(context)
    size = squares.mean(axis=1)
    # Samples of like size share a weight, so that no outlier stands out in the sum.
    levels = pooled_rows(size[:, None], context.groups, most=_MOST_LEVELS)
    root, width = np.sqrt(pooled_means(size, levels))[levels], len(system.mean) + 1
    if width <= min(_MOST_HEADS, len(size) // _SAMPLES_PER_HEAD):
        kernel = np.column_stack([system.sensitivity(), np.full(len(size), 1 / len(size))])
        heads = np.asarray(np.linalg.qr(root[:, None] * kernel, mode="r"))
    else:
        heads = _bootstrap(context, root)
    wide = context.X.shape[1] > len(size)
    shares = squares.mean(axis=0) / (size.mean() or 1)
    return {
        # A model of wide spectra fits each row's noise, so its own rows would all look influential.
        "denoiser": PCA.shared(context).steady(context.X).state() if wide else None,
        "mean": system.mean,
        "unit": unit,
        "heads": np.ascontiguousarray(heads[:, :-1]),
        "offsets": heads[:, -1].copy(),
        "squares": np.tile(shares, (len(heads), 1)),
    }


def variance(summary: sc.State, batch: sc.Batch) -> AnyArray:
    """``(n, outputs)``"""
    features = head_features(batch) if summary["denoiser"] is None else _denoised(summary, batch)
    mean, offsets, squares = (
        like(summary[key], features) for key in ("mean", "offsets", "squares")
    )
    moves = (features - mean) @ like(summary["heads"].T.astype(float, copy=False), features)
    moves += offsets
    return (moves * moves) @ batch.xp.astype(squares, moves.dtype, copy=False)


def _denoised(summary: sc.State, batch: sc.Batch) -> AnyArray:
    """The head's features for what the leading components describe of the rows."""
    model: Any = batch.model
    pca, X = summary["denoiser"], batch.X
    if not hasattr(model, "head_projected"):
        return sc.capability(model, sc.HasHead).head_features(pca.denoised(X))
    matrix, offset = summary["composed"](model)
    return model.head_projected(X @ like(matrix, X) + like(offset, X))


def prepared(summary: sc.State) -> sc.State:
    pca = summary["denoiser"] and PCA(**summary["denoiser"])

    @lru_cache(maxsize=1)
    def composed(model: Any) -> tuple[sc.Array, sc.Array]:
        """Denoising and then the model's projection, as one affine map."""
        matrix = pca.projection @ (pca.loadings.T @ (pca.scale[:, None] * model.projection))
        return matrix, pca.mean @ (model.projection - matrix)

    return {**summary, "denoiser": pca, "composed": composed}


def _bootstrap(context: sc.FitContext, root: sc.Array) -> sc.Array:
    system, order = head_system(context), steady_rows(context.X, context.y)
    samples = len(np.unique(context.groups))
    count = int(
        np.clip(max(samples // _SAMPLES_PER_HEAD, len(root) // _ROWS_PER_HEAD), 1, _MOST_HEADS)
    )
    signs = np.empty((len(root), count))
    signs[order] = np.random.default_rng(0).choice([-1.0, 1.0], signs.shape)
    weights, intercept = system.solve(signs * (root[:, None] / np.sqrt(count)))
    return np.column_stack([weights.T, intercept + system.mean @ weights])
