"""A few numbers that describe a row to the boosters."""

from __future__ import annotations

import numpy as np
import spectracage as sc
from spectracage.numerics import PCA

_INPUT_COMPONENTS = 30
_OUTPUT_COMPONENTS = 3
_NEGLIGIBLE = 1e-6  # far above rounding, so that an empty residual stays a constant


def fit_features(context: sc.FitContext) -> sc.State:
    inputs = context.once(
        ("standardised input components", _INPUT_COMPONENTS),
        lambda: PCA.fit(context.X, _INPUT_COMPONENTS, standardise=True),
    )
    outputs = PCA.fit(context.held_out.prediction, _OUTPUT_COMPONENTS, standardise=True)
    return {"inputs": inputs.state(), "outputs": outputs.state()}


def describe(state: sc.State, X: sc.Array, prediction: sc.Array) -> sc.Array:
    """The principal scores of spectrum and prediction, and what their first halves leave over."""
    columns = []
    for pca, values in ((PCA(**state["inputs"]), X), (PCA(**state["outputs"]), prediction)):
        centred = (values - pca.mean) / pca.scale
        scores = centred @ pca.loadings
        leading = scores[:, : -(-scores.shape[1] // 2)]
        rest = np.einsum("ij,ij->i", centred, centred) - np.square(leading).sum(axis=1)
        columns += [scores, np.maximum(rest, _NEGLIGIBLE)]
    # A booster may split at a training value. Rounding keeps that row on one side in any batch.
    return np.column_stack(columns).astype(np.float32).astype(np.float64)
