"""Principal scores of a hidden layer's pre-activations, each with unit variance."""

from __future__ import annotations

import numpy as np
import spectracage as sc
from spectracage.numerics import PCA

_MOST_ROWS = 4000


def fit_whitening(context: sc.FitContext, components: int, standardise: bool) -> sc.State:
    """A ``mean`` and a ``projection``: of the inputs if the layer is linear, else of the layer."""
    return context.once(
        ("apm", components, standardise), lambda: _fit(context, components, standardise)
    )


def whiten(state: sc.State, batch: sc.Batch) -> sc.Array:
    """``(n, components)``"""
    values = batch.X if state["linear"] else batch.activations
    return np.asarray((values - state["mean"]) @ state["projection"])


def _fit(context: sc.FitContext, components: int, standardise: bool) -> sc.State:
    layer = getattr(context.model, "activation_map", None)
    rows, features = context.X.shape
    sample = np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).astype(int)
    if layer is None:
        values = np.asarray(context.batch(sample).activations, dtype=np.float64)
        mean = values.mean(axis=0)
    else:
        weights = np.asarray(layer[0], dtype=np.float64)
        X = context.X if 2 * features < len(sample) else context.X[sample]
        mean = X.mean(axis=0)
        values = _fewest_rows_alike(X - mean) @ weights
    pca = PCA.fit(values, components, standardise=standardise)
    projection = pca.loadings / pca.scale[:, None] / np.sqrt(pca.variances)
    if layer is not None:
        projection = weights @ projection
    return {"linear": layer is not None, "mean": mean, "projection": projection}


def _fewest_rows_alike(centred: sc.Array) -> sc.Array:
    """Rows with the same mean and covariance: the given ones, or two per feature if fewer."""
    rows, features = centred.shape
    if rows <= 2 * features:
        return centred
    root = np.linalg.qr(centred, mode="r") * np.sqrt((features - 0.5) / (rows - 1))
    return np.concatenate([root, -root])
