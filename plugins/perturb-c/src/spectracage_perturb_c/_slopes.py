"""Tier 1: the slope of each response, how far from straight it is, and how sure the slope is."""

from __future__ import annotations

import math
from functools import cache, cached_property

import attrs
import numpy as np
import spectracage as sc
from numpy.polynomial import hermite_e

from spectracage_perturb_c._prober import Prober

#: The grid, in σ, that replaces quadrature where a response has steps.
_STEPPED_GRID = np.linspace(-4, 4, 128)
#: Slopes whose error is above this share of their size are rough.
ROUGH = 0.02
#: Pairs of steps so close that few splits of a forest part them, though float32 still does.
_CLOSE_PAIRS = (np.linspace(-2, 2, 16)[:, None] + [0, 3e-4]).ravel()


@attrs.frozen(eq=False)
class Slopes:
    """Of responses R(z) to z ~ N(0, 1), with δ = R - slope·z. Each is ``(features, outputs)``.

    Attributes
    ----------
    slope : E[zR] / E[z²]
    nonlinearity : Var(δ) / Var(slope·z)
    scatter : E[z²δ²] / E[z²]², which over K is the variance of a slope from K random draws
    error : the likely size of the slope's error
    """

    slope: sc.Array
    nonlinearity: sc.Array
    scatter: sc.Array
    error: sc.Array

    @cached_property
    def rough(self) -> bool:
        return bool(np.vdot(self.error, self.error) > ROUGH**2 * np.vdot(self.slope, self.slope))

    def arrays(self, accuracy: float, z: float) -> dict[str, sc.Array]:
        """With the draws that give the slope to within ``accuracy``, at ``z`` standard errors."""
        factor = (z / accuracy) ** 2
        return {
            "error": self.error,
            "nonlinearity": self.nonlinearity,
            "draws_needed": np.ceil(factor * _ratio(self.scatter, np.square(self.slope))),
            "draws_needed_paper": np.ceil(factor * self.nonlinearity),
        }


def by_quadrature(prober: Prober, samples: int, refine: bool) -> tuple[Slopes, bool]:
    """Gauss-Hermite slopes, and whether the model answers in steps.

    The rule has an odd number of nodes, since the response at the middle one is known to be zero.
    """
    half = samples // 2
    steps, weights, highest = _gauss_hermite(2 * half + 1)
    _, moved = prober.respond(steps[np.arange(len(steps)) != half])
    responses = np.concatenate([moved[:, :half], np.zeros_like(moved[:, :1]), moved[:, half:]], 1)
    slope, nonlinearity, scatter = _moments(steps, weights, responses)
    error = np.sqrt(np.square(highest @ responses).sum(axis=1))
    slopes, stepped = Slopes(slope, nonlinearity, scatter, error), has_steps(responses)
    if refine and (stepped or (slopes.rough and _has_fine_steps(prober, error))):
        return on_grid(_STEPPED_GRID, prober.respond(_STEPPED_GRID)[1]), True
    return slopes, stepped


def from_draws(steps: sc.Array, responses: sc.Array) -> Slopes:
    """Least squares on random draws, ``(features, k)``. The error is a standard error."""
    draws = steps.shape[1]
    slope, nonlinearity, scatter = _moments(steps, np.full(draws, 1 / draws), responses)
    return Slopes(slope, nonlinearity, scatter, np.sqrt(scatter / (draws - 1)))


def on_grid(steps: sc.Array, responses: sc.Array) -> Slopes:
    """The trapezoid rule on an even grid. The error is the change on leaving out every other."""
    weights = np.exp(-np.square(steps) / 2)
    slope, nonlinearity, scatter = _moments(steps, weights / weights.sum(), responses)
    half = (weights * steps)[::2]
    coarse = half @ responses[:, ::2] / (half @ steps[::2])
    return Slopes(slope, nonlinearity, scatter, np.abs(slope - coarse))


def has_steps(responses: sc.Array) -> bool:
    """Whether most curves that move at all, sampled in rising order, also stand quite still."""
    still = responses[:, 1:] == responses[:, :-1]
    if not still.any():
        return False
    moves = ~still.all(axis=1)
    return bool(2 * (moves & still.any(axis=1)).sum() > moves.sum())


def _has_fine_steps(prober: Prober, error: sc.Array) -> bool:
    """A large forest steps between any two nodes, and stands still only over far shorter moves."""
    centre, output = np.unravel_index(error.argmax(), error.shape)
    curve = prober.respond(_CLOSE_PAIRS, np.array([centre]))[1][0, :, output]
    # Not ==, since a forest's threads add up its trees in any order.
    still = np.abs(curve[::2] - curve[1::2]) <= 1e-9 * np.ptp(curve)
    return bool(still.mean() > 0.5)


def _moments(
    steps: sc.Array, weights: sc.Array, responses: sc.Array
) -> tuple[sc.Array, sc.Array, sc.Array]:
    """The slope, nonlinearity and scatter. ``steps`` is ``(k,)`` or ``(features, k)``."""
    curves, weighted = responses.transpose(2, 0, 1), weights * steps
    power = np.vecdot(weighted, steps)
    slope = np.vecdot(curves, weighted) / power
    residual = slope[..., None] * steps
    residual -= curves
    offset = residual @ weights
    squares = np.square(residual, out=residual)
    variance = squares @ weights - np.square(offset)
    straight = np.square(slope) * (power - np.square(steps @ weights))
    scatter = np.vecdot(squares, weighted * steps) / np.square(power)
    return slope.T, _ratio(variance, straight).T, scatter.T


def _ratio(top: sc.Array, bottom: sc.Array) -> sc.Array:
    """A flat response counts as straight, and a bent one with no slope as infinitely bent."""
    with np.errstate(all="ignore"):
        return np.asarray(np.fmax(top / bottom, 0))


@cache
def _gauss_hermite(nodes: int) -> tuple[sc.Array, sc.Array, sc.Array]:
    """Nodes, weights, and ``(2, nodes)`` weights whose two sums have the error as their norm.

    The sums are the two highest Hermite coefficients that the nodes resolve. They are scaled so
    that they match the slope's true error, in the rms, over responses ``max(z - t, 0)`` with a
    kink at any t. That suits ReLU networks, and is cautious for smooth models.
    """
    steps, weights = hermite_e.hermegauss(nodes)
    weights /= weights.sum()
    polynomials = hermite_e.hermevander(steps, nodes - 1).T[-2:]
    highest = weights * polynomials / np.sqrt(np.square(polynomials) @ weights)[:, None]
    kinks = np.linspace(-4, 4, 401)
    ramps = np.maximum(steps[:, None] - kinks, 0)
    errors = (weights * steps) @ ramps - [math.erfc(kink / math.sqrt(2)) / 2 for kink in kinks]
    return steps, weights, highest * np.linalg.norm(errors) / np.linalg.norm(highest @ ramps)
