"""Stretching intervals until they cover held-out targets as often as promised.

An interval is held as its reach below and above the prediction, ``(2, n, outputs)``, positive.
The correction is a factor, not an added margin (Sesia & Candès 2020): it cannot cross the bounds,
and it lets outputs of any unit share one joint score.
"""

from __future__ import annotations

import numpy as np
import spectracage as sc
from spectracage.numerics import conformal_quantile, like

_LEAST_STRETCH = 1e-3


def intervals(
    state: sc.State, prediction: sc.Array, below: sc.Array, above: sc.Array
) -> dict[str, sc.Array]:
    stretch, joint = like(state["stretch"], below), like(state["joint_stretch"], below)
    return {
        "lower": prediction - stretch * below,
        "upper": prediction + stretch * above,
        "joint_lower": prediction - joint * below,
        "joint_upper": prediction + joint * above,
    }


def reach_of(state: sc.State, held_out: sc.HeldOut) -> sc.Array:
    """The inverse of ``intervals``."""
    details, prediction = held_out.details, held_out.prediction
    stretched = np.stack([prediction - details["lower"], details["upper"] - prediction])
    return np.asarray(np.maximum(stretched, np.spacing(np.abs(prediction))) / state["stretch"])


def stretches(held_out: sc.HeldOut, reach: sc.Array, level: float) -> dict[str, sc.Array]:
    """The factors with which intervals cover ``y − ŷ``: in each output, and in all at once."""
    errors = held_out.y - held_out.prediction
    needed = np.abs(errors) / np.where(errors < 0, *reach)
    scores = np.column_stack([needed, needed.max(axis=1)])
    limits = conformal_quantile(scores, level, held_out.groups)
    each = np.maximum(limits[:-1], _LEAST_STRETCH)
    return {"stretch": each, "joint_stretch": np.maximum(limits[-1], each)}
