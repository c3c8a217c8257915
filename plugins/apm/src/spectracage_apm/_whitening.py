"""Principal scores of a hidden layer's pre-activations, of equal variances that sum to one."""

from __future__ import annotations

import numpy as np
import spectracage as sc
from spectracage.numerics import PCA, steady_rows

_MOST_ROWS = 4000


def fit_whitening(context: sc.FitContext, components: int, standardise: bool) -> sc.State:
    """A ``mean`` and a ``projection``: of the inputs if the layer is linear, else of the layer."""
    return context.once(
        ("apm", components, standardise), lambda: _fit(context, components, standardise)
    )


def whiten(state: sc.State, batch: sc.Batch) -> sc.Array:
    """``(n, components)``"""
    if state["denoiser"] is None:
        values = batch.X if state["linear"] else batch.activations
    else:
        values = PCA(**state["denoiser"]).denoised(batch.X)
        if not state["linear"]:
            values = sc.capability(batch.model, sc.HasActivations).activations(values)
    return np.asarray((values - state["mean"]) @ state["projection"])


def _fit(context: sc.FitContext, components: int, standardise: bool) -> sc.State:
    layer, (rows, features) = getattr(context.model, "activation_map", None), context.X.shape
    every = layer is not None and 2 * features < min(rows, _MOST_ROWS)
    X = context.X if every else context.X[steady_rows(context.X, most=_MOST_ROWS)]
    # A layer on wide spectra fits each row's noise, so its own rows would all look odd.
    steady = PCA.shared(context).steady(context.X) if features > rows else None
    if steady:
        X, components = steady.denoised(X), min(components, len(steady.variances))
    if layer is None:
        model = sc.capability(context.model, sc.HasActivations)
        values = np.asarray(model.activations(X), dtype=np.float64)
        mean = values.mean(axis=0)
    else:
        weights, mean = np.asarray(layer[0], dtype=np.float64), X.mean(axis=0)
        values = _fewest_rows_alike(X - mean) @ weights
    pca = PCA.fit(values, components, standardise=standardise)
    projection = pca.loadings / pca.scale[:, None] / np.sqrt(pca.variances)
    projection /= np.sqrt(len(pca.variances))  # folds may have fewer than the final fit
    if layer is not None:
        projection = weights @ projection
    denoiser = steady.state() if steady else None
    return {
        "linear": layer is not None,
        "mean": mean,
        "projection": projection,
        "denoiser": denoiser,
    }


def _fewest_rows_alike(centred: sc.Array) -> sc.Array:
    """Rows with the same mean and covariance: the given ones, or two per feature if fewer."""
    rows, features = centred.shape
    if rows <= 2 * features:
        return centred
    root = np.linalg.qr(centred, mode="r") * np.sqrt((features - 0.5) / (rows - 1))
    return np.concatenate([root, -root])
