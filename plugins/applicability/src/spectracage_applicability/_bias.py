"""The part of a model's error that a smooth function of the latent scores can foresee.

Trees find regions where errors scatter widely. They are slow to find a signed error that bends
through many scores at once, which is what a linear model leaves of a curved response. So ridge
regression on random tanh features fits the signed errors, and the trees are given its size.
"""

from __future__ import annotations

import numpy as np

import spectracage as sc
from spectracage.numerics import RidgeSystem
from spectracage_applicability._latent import Latent

_UNITS = 200
_INPUT_SCORES = 20
_OUTPUT_WEIGHT = 2.0
_GAIN = 0.6
_PENALTIES = (0.01, 0.1, 1.0, 10.0)
_FOLDS = 8


def fit_bias(
    latent: Latent, errors: sc.Array, groups: sc.Array, rng: np.random.Generator
) -> tuple[sc.State, sc.Array]:
    """The state, and each row's foreseen size from a fit that left its group out."""
    width = _scores(latent).shape[1]
    layer = {"weights": rng.normal(0, _GAIN, (width, _UNITS)), "phases": rng.normal(size=_UNITS)}
    features = _expand(layer, latent)
    distinct, codes = np.unique(groups, return_inverse=True)
    folds = (codes if len(distinct) > 1 else np.arange(len(codes))) % _FOLDS
    fits = (_cross_fit(RidgeSystem(features, penalty), errors, folds) for penalty in _PENALTIES)
    head, intercept, foreseen = min(fits, key=lambda fit: _size(fit[2] - errors).mean())
    return {**layer, "head": head, "intercept": intercept}, _size(foreseen)


def bias_size(state: sc.State, latent: Latent) -> sc.Array:
    """The root mean square over outputs of the foreseen error, ``(n,)``."""
    return _size(_expand(state, latent) @ state["head"] + state["intercept"])


def _cross_fit(
    system: RidgeSystem, errors: sc.Array, folds: sc.Array
) -> tuple[sc.Array, sc.Array, sc.Array]:
    head, intercept = system.solve(errors)
    residuals = errors - system.apply(head, intercept)
    foreseen = np.empty_like(errors)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        head_change, intercept_change = system.leave_out(rows, residuals)
        foreseen[rows] = system.apply(head + head_change, intercept + intercept_change, rows)
    return head, intercept, foreseen


def _scores(latent: Latent) -> sc.Array:
    """Scores with a mean squared norm of one."""
    inputs, outputs = latent.inputs[:, :_INPUT_SCORES], latent.outputs
    norm = np.sqrt(inputs.shape[1] + _OUTPUT_WEIGHT**2 * outputs.shape[1])
    return np.asarray(np.concatenate([inputs, _OUTPUT_WEIGHT * outputs], axis=1) / norm)


def _expand(layer: sc.State, latent: Latent) -> sc.Array:
    scores = _scores(latent)
    return np.concatenate([np.tanh(scores @ layer["weights"] + layer["phases"]), scores], axis=1)


def _size(errors: sc.Array) -> sc.Array:
    return np.asarray(np.sqrt(np.square(errors).mean(axis=1)))
