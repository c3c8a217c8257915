"""A few numbers that describe a row: its latent scores, its residual and its prediction."""

from __future__ import annotations

import numpy as np

import spectracage as sc
from spectracage.numerics import PCA
from spectracage_applicability._subspace import fit_subspace


def fit_latent(context: sc.FitContext, components: int) -> sc.State:
    return {
        "inputs": fit_subspace(context, components),
        "outputs": PCA.fit(context.held_out.prediction, 3, standardise=True).state(),
    }


def describe(state: sc.State, X: sc.Array, prediction: sc.Array) -> sc.Array:
    inputs, outputs = PCA(**state["inputs"]), PCA(**state["outputs"])
    return np.column_stack(
        [
            inputs.scores(X) / np.sqrt(inputs.variances),
            outputs.scores(prediction) / np.sqrt(outputs.variances),
            np.log(inputs.q(X) + 1e-12),
        ]
    )
