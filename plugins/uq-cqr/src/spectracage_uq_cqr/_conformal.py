"""Stretching intervals until they cover held-out targets as often as promised."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

import spectracage as sc
from spectracage.numerics import conformal_quantile


def intervals(state: sc.State, prediction: sc.Array, reach: sc.Array) -> dict[str, sc.Array]:
    """Bounds from the reach below and above the prediction, ``(2, n, outputs)`` and positive."""
    (below, above), stretch, joint = reach, state["stretch"], state["joint_stretch"]
    return {
        "lower": prediction - stretch * below,
        "upper": prediction + stretch * above,
        "joint_lower": prediction - joint * below,
        "joint_upper": prediction + joint * above,
    }


def stretches(scores: sc.Array, level: float) -> dict[str, sc.Array]:
    """The factors that cover each output, and all at once, from conformity ``(n, outputs)``."""
    each = np.maximum(conformal_quantile(scores, level), _LEAST_STRETCH)
    together = np.maximum(conformal_quantile(scores.max(axis=1), level), each)
    return {"stretch": each, "joint_stretch": together}


def conformity(error: sc.Array, reach: sc.Array) -> sc.Array:
    """The least stretch with which each interval would cover ``error = y - prediction``."""
    return np.asarray(np.abs(error) / np.where(error < 0, *reach))


def recalibrated(state: sc.State, held_out: sc.HeldOut, level: float) -> Mapping[str, sc.Array]:
    details, prediction = held_out.details, held_out.prediction
    reach = np.stack([prediction - details["lower"], details["upper"] - prediction])
    reach = np.maximum(reach, np.spacing(np.abs(prediction)) + 1e-150) / state["stretch"]
    return stretches(conformity(held_out.y - prediction, reach), level)


_LEAST_STRETCH = 1e-3
