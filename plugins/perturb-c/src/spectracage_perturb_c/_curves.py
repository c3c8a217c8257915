"""Tier 2: whole response curves, and where they leave a tolerance."""

from __future__ import annotations

import numpy as np
import spectracage as sc

from spectracage_perturb_c._prober import Prober

#: A straight line stands in for a stretch of curve if it errs by less than this share of the
#: largest response of that output.
_STRAIGHT = 3e-4


def trace(prober: Prober, steps: sc.Array, refine: bool) -> tuple[sc.Array, sc.Array]:
    """``f(x)`` and the curves, ``(features, steps, outputs)``, on an odd number of steps.

    With ``refine``, every other step is asked for only where the curve bends.
    """
    if not refine or len(steps) < 9:
        return prober.respond(steps)
    knots, between = steps[::2], steps[1::2]
    base, coarse = prober.respond(knots)
    widths = np.diff(knots)[:, None]
    gradient = np.diff(coarse, axis=1) / widths
    curves = np.empty((len(coarse), len(steps), len(base)))
    curves[:, ::2] = coarse
    curves[:, 1::2] = coarse[:, :-1] + gradient * (between - knots[:-1])[:, None]

    # A change of gradient g at a knot puts a chord of width h off by about g·h / 8.
    sag = np.abs(np.diff(gradient, axis=1)) * (widths[1:] + widths[:-1]) / 16
    bends = (sag > _STRAIGHT * np.abs(coarse).max(axis=1).max(axis=0)).any(axis=2)
    centres, cells = np.nonzero(np.pad(bends, [(0, 0), (1, 0)]) | np.pad(bends, [(0, 0), (0, 1)]))
    if len(centres):
        curves[centres, 2 * cells + 1] = prober.respond(between[cells, None], centres)[1][:, 0]
    return base, curves


def resample(draws: sc.Array, responses: sc.Array, steps: sc.Array) -> sc.Array:
    """Curves on ``steps`` through sorted draws and the origin; NaN past the outermost draws."""
    curves = np.empty((len(draws), len(steps), responses.shape[2]))
    for centre, (drawn, response) in enumerate(zip(draws, responses, strict=True)):
        origin = int(np.searchsorted(drawn, 0))
        drawn, response = np.insert(drawn, origin, 0), np.insert(response, origin, 0, axis=0)
        for output, values in enumerate(response.T):
            curves[centre, :, output] = np.interp(steps, drawn, values, np.nan, np.nan)
    return curves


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
