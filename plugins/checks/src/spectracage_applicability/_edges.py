"""The error to add to a prediction at or past an end of the calibrated range.

Held-out errors come from samples inside the range, so they say nothing about one outside it. A
model pulls such a sample toward the middle, and may predict it up to a few errors short of the
end. That is likely where lab values crowd up to the end, as when the range was cut off, and
unlikely where they thin out before it.

Arrays of shape ``(2, outputs)`` hold the lower end and then the upper one.
"""

from __future__ import annotations

import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, may_hold, namespace

_OUTWARD = np.array([[-1.0], [1.0]])
_RIM = 0.15  # of the range: the part in which an end's crowding is counted
_REACH = 3.0  # held-out errors: how far inside a crowded end the added error starts
_SLOPE = 0.8  # its growth toward the end, per unit of the prediction
_MOST_INSIDE = 1.5  # held-out errors, so that no end alone doubles the usual error
_BUDGET = 0.35  # of the held-out rows' mean squared error: the most that they gain on average


def crowding(y: sc.Array) -> sc.Array:
    """How dense the values are at each end, from 0 to 1 for an even spread or denser."""
    rim = _RIM * np.ptp(y, axis=0)
    near = np.array([y < y.min(axis=0) + rim, y > y.max(axis=0) - rim])
    return np.asarray(np.minimum(near.mean(axis=1) / _RIM, 1))


def fit_edges(limits: sc.Array, crowded: sc.Array, held_out: sc.HeldOut) -> sc.State:
    """Where the added error starts, and how high it gets inside the range."""
    error = np.sqrt(np.square(held_out.y - held_out.prediction).mean(axis=0))
    reach = np.minimum(_REACH * crowded * error, (limits[1] - limits[0]) / 2)
    # Targets of one sign are taken to keep it, so no sample lies far beyond an end near zero.
    room = np.where([limits[0] >= 0, limits[1] <= 0], np.abs(limits) / 2, np.inf)
    height = np.minimum(_MOST_INSIDE * error, room)
    edges = {"reach": reach, "height": height, "gain": np.ones(len(error))}
    spent = np.square(_inside(edges, _past(limits, held_out.prediction))).sum(axis=1).mean(axis=0)
    allowed = np.maximum(_BUDGET * error**2, np.finfo(float).tiny)
    return {**edges, "gain": np.sqrt(allowed / np.maximum(spent, allowed))}


def added_variance(limits: sc.Array, edges: sc.State, prediction: sc.Array) -> AnyArray:
    """``(n, outputs)``. Past an end, the error also grows by the distance from it."""
    xp, past = namespace(prediction), _past(limits, prediction)
    if not may_hold(~(past <= -like(edges["reach"], past))):
        return np.zeros(prediction.shape)
    return xp.sum(xp.square(_inside(edges, past) + xp.maximum(past, 0.0)), axis=1)


def _past(limits: sc.Array, prediction: sc.Array) -> AnyArray:
    """How far beyond each end, ``(n, 2, outputs)``. Negative inside the range."""
    return (prediction[:, None, :] - like(limits, prediction)) * like(_OUTWARD, prediction)


def _inside(edges: sc.State, past: sc.Array) -> AnyArray:
    xp = namespace(past)
    reach, gain, height = (like(edges[key], past) for key in ("reach", "gain", "height"))
    ramp = _SLOPE * (xp.minimum(past, 0.0) + reach)
    return gain * xp.minimum(xp.maximum(ramp, 0.0), height)
