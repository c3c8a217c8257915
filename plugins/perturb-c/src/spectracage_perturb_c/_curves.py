"""Tier 2: whole response curves, and where they leave a tolerance."""

from __future__ import annotations

import numpy as np
import spectracage as sc

from spectracage_perturb_c._prober import Prober, blank_curves

#: A straight line stands in for a stretch of curve if it errs by less than this share of the
#: largest response of that output.
_STRAIGHT = 3e-4


def trace(prober: Prober, steps: sc.Array, refine: bool) -> tuple[sc.Array, sc.Array]:
    """``f(x)`` and the curves, ``(features, steps, outputs)``, on an odd number of even steps.

    With ``refine``, every other step is asked for only where the curve bends.
    """
    if not refine or len(steps) < 9:
        return prober.respond(steps)
    knots, between = steps[::2], steps[1::2]
    base, coarse = prober.respond(knots)
    curves = blank_curves(len(coarse), len(steps), len(base))
    curves[:, ::2] = coarse
    curves[:, 1::2] = (coarse[:, :-1] + coarse[:, 1:]) / 2

    # A change of gradient g at a knot puts a chord of width h off by about g·h / 8.
    sag = np.abs(np.diff(coarse, 2, axis=1)) / 8
    bends = np.zeros((len(coarse), len(knots)), dtype=bool)
    bends[:, 1:-1] = (sag > _STRAIGHT * np.abs(coarse).max(axis=(0, 1))).any(axis=2)
    centres, cells = np.nonzero(bends[:, :-1] | bends[:, 1:])
    if len(centres):
        curves[centres, 2 * cells + 1] = prober.respond(between[cells, None], centres)[1][:, 0]
    return base, curves


def resample(draws: sc.Array, responses: sc.Array, steps: sc.Array) -> sc.Array:
    """Curves on ``steps`` through sorted draws and the origin; NaN past the outermost draws."""
    after = np.array([drawn.searchsorted(steps) for drawn in draws])
    centres = np.arange(len(draws))[:, None]

    def neighbour(place: sc.Array, side: int) -> tuple[sc.Array, sc.Array]:
        """The nearest known point on one side of each step: a draw, or else the origin."""
        inside = place.clip(0, draws.shape[1] - 1)
        drawn = np.where(inside == place, draws[centres, inside], np.nan)
        is_origin = (side * steps <= 0) & ~(side * drawn < 0)
        response = np.where(is_origin[..., None], 0, responses[centres, inside])
        return np.where(is_origin, 0, drawn), response

    (low, at_low), (high, at_high) = neighbour(after - 1, -1), neighbour(after, 1)
    share = (steps - low) / np.where(high == low, 1, high - low)
    return np.asarray(at_low + share[..., None] * (at_high - at_low))


def limits(
    steps: sc.Array, curves: sc.Array, below: sc.Array | float, above: sc.Array | float
) -> tuple[sc.Array, sc.Array]:
    """The nearest negative and positive step at which each curve leaves ``[-below, above]``.

    ``steps`` rise through zero at their middle. Each result is ``(features, outputs)``, and NaN
    where the limit is beyond the range probed.
    """
    middle = len(steps) // 2
    down, up = (
        _first_exit(steps[side], curves[:, side], below, above)
        for side in (slice(middle, None, -1), slice(middle, None))
    )
    return down, up


def _first_exit(
    steps: sc.Array, curves: sc.Array, below: sc.Array | float, above: sc.Array | float
) -> sc.Array:
    outside = (curves[:, 1:] > above) | (curves[:, 1:] < -below)
    last = outside.argmax(axis=1)
    inner, outer = (np.take_along_axis(curves, (last + k)[:, None], 1)[:, 0] for k in (0, 1))
    share = np.divide(
        np.where(outer > above, above, -below) - inner,
        outer - inner,
        out=np.full(last.shape, np.nan),
        where=outside.any(axis=1),
    )
    return np.asarray(steps[last] + share * np.diff(steps)[last])
