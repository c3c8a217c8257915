"""A few numbers that describe a row to the boosters."""

from __future__ import annotations

import numpy as np

import spectracage as sc
from spectracage.numerics import PCA


def fit_features(context: sc.FitContext) -> sc.State:
    return {
        "inputs": PCA.fit(
            context.X, max(1, min(20, context.X.shape[1] // 2)), standardise=True
        ).state(),
        "outputs": PCA.fit(context.held_out.prediction, 3, standardise=True).state(),
    }


def describe(state: sc.State, X: sc.Array, prediction: sc.Array) -> sc.Array:
    inputs, outputs = PCA(**state["inputs"]), PCA(**state["outputs"])
    return np.column_stack([inputs.scores(X), outputs.scores(prediction), inputs.q(X)])
