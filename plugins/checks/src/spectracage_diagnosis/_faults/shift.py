"""A shift along the axis."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from spectracage import Array, State

from spectracage_diagnosis._bases import Distortion
from spectracage_diagnosis._fault import Mend
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._ordinary import Look, Ordinary, alike

_STEPS, _RUNGS = 8, 8
_GROSS = 6  # times the usual distance
_SETTLED = 0.003  # of a bin
_MOST_LOST = 0.05  # of the usual distance: from here, what interpolation loses is put back
_FARTHEST = 0.06  # of the bins


@attrs.frozen
class Shift(Distortion):
    """The same shift everywhere: in the axis's units or, on an uneven grid, in bins.

    The spectrum is resampled, and the bins that this leaves empty at each edge are guessed.
    """

    elusive = True
    distinct = True
    false_alarm = 0.004
    says = "shift of {by:+.2g}{unit} along the axis"
    cause = "a drifted wavelength calibration"
    portable = True

    def shapes(self, spectra: Array, grid: Grid) -> Sequence[Array]:
        return [grid.derivative(spectra)]

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        state, edges = super().fit(ordinary, X), np.unique(ordinary.grid.ends)
        weights = 1 / ordinary.sharpness[edges]
        return state and {**state, "edges": edges, "weights": weights, "most_lost": _MOST_LOST}

    def scan(self, state: State, look: Look) -> Array:
        """In a smooth spectrum, the padded edge can be the plainest trace of a shift."""
        edge = (look.pull[:, state["edges"]] ** 2 * state["weights"]).max(axis=1)
        return np.asarray(np.maximum(super().scan(state, look), look.evidence(edge) * 0.6 - 12))

    def mend(self, state: State, look: Look) -> Mend:
        mend = _undone(look, look.grid, np.ones(len(look.X), dtype=bool), state["most_lost"])
        # A slight shift looks the same both ways.
        gross = look.distance > _GROSS * len(look.grid)
        if gross.any() and not _is_even(look.grid):
            return mend.or_better(_undone(look, look.grid.by_bin, gross, state["most_lost"]))
        return mend

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        grid = ordinary.grid
        return grid.shifted(X, size * _farthest(grid) * rng.choice([-1, 1], len(X)))

    def amount(self, ordinary: Ordinary, size: float) -> str:
        return ordinary.grid.length(size * _farthest(ordinary.grid))


def _is_even(grid: Grid) -> bool:
    spacing = grid.spacing[grid.spacing > 0]
    return bool(spacing.size and np.ptp(spacing) < 0.02 * spacing.min())


def _farthest(grid: Grid) -> float:
    return float(max(_FARTHEST * len(grid), 1) * grid.step)


def _undone(look: Look, way: Grid, wanted: Array, most_lost: float) -> Mend:
    """Gauss-Newton steps on the shift. Interpolation blurs a little, which is fitted too."""
    rows, bins = look.X.shape
    by, moving = _coarse(look, way), wanted.copy()
    mended, distance, sure = look.X.copy(), look.distance.copy(), np.zeros(rows)
    doubt, empty = np.zeros((rows, 3, bins)), np.zeros((rows, bins), dtype=bool)
    for _ in range(_STEPS):
        active = np.flatnonzero(moving)
        for lost, within in alike(_lost(way, by[active])):
            part = active[within]
            if lost.mean() > 0.5:
                moving[part] = False
                continue
            now = look.at(way.shifted(look.X[part], by[part]), part, lost)
            shapes = np.stack([way.derivative(now.smooth, order) for order in (1, 2)], axis=1)
            fit = now.fit(shapes, [[0], [0, 1]])
            after = look.at(now.X - fit.change, part, lost)
            # It has settled once a step gains next to nothing on the one before.
            moving[part] = np.abs(distance[part] - after.distance) > 0.05 * after.distance
            moving[part] &= np.abs(fit.amounts[:, 0]) > _SETTLED * way.step
            mended[part], distance[part] = after.X, after.distance
            doubt[part, :2], empty[part] = fit.doubt, lost
            sure[part] = np.linalg.norm(shapes[:, 0], axis=1) / np.linalg.norm(
                fit.doubt, axis=(1, 2)
            )
            by[part] = np.clip(by[part] - fit.amounts[:, 0], -_farthest(way), _farthest(way))
        moving &= _evidence(look, distance, empty) > look.rival / 2
        if not moving.any():
            break
    real = np.abs(by) * sure > 3  # or guessing the edges would explain a spike there
    hopeful = np.flatnonzero(real & (_evidence(look, distance, empty) > look.rival / 2))
    for lost, within in alike(empty[hopeful]):
        part = hopeful[within]
        loss = _round_trip(way, look.at(mended[part], part).smooth, by[part]) * ~lost
        part = part[look.at(look.ordinary.mean + loss, part, lost).distance > most_lost * bins]
        if part.size:
            back = look.at(way.shifted(look.X[part], by[part]), part, lost)
            sharp = _sharpened(back, way, by[part])
            mended[part], distance[part] = _denoised(sharp, way, by[part]), sharp.distance
            doubt[part, 2] = sharp.X - mended[part]
    evidence = real * _evidence(look, distance, empty)
    size = by * look.grid.step / way.step
    return Mend(look.X - mended, evidence, {"by": size}, doubt, np.where(empty, np.inf, 0))


def _evidence(look: Look, distance: Array, empty: Array) -> Array:
    drop = np.maximum(look.distance - distance, 0) * look.unit
    return np.asarray(look.evidence(drop) - (2 + np.log(len(look.grid))) - empty.sum(axis=1))


def _round_trip(way: Grid, X: Array, by: Array) -> Array:
    """What interpolation changes in spectra that are shifted there and back."""
    return np.asarray(way.shifted(way.shifted(X, -by), by) - X)


def _sharpened(back: Look, way: Grid, by: Array) -> Look:
    """Lines of a few bins lose depth and shape to interpolation. That is fitted and put back."""
    after = back
    for _ in range(2):
        smooth = after.smooth
        first, second = (way.derivative(smooth, order) for order in (1, 2))
        higher = (way.derivative(second, order) for order in (1, 2))
        shapes = np.stack([first, second, _round_trip(way, smooth, by), *higher], axis=1)
        after = back.at(back.X - back.fit(shapes, [range(2), range(3), range(5)]).change)
    return after


def _denoised(look: Look, way: Grid, by: Array) -> Array:
    """What is left of that loss counts as white noise, of no more than its size."""
    X, ordinary, everywhere = look.X.copy(), look.ordinary, np.ones(len(way), dtype=bool)
    seen = everywhere if look.hidden is None else ~look.hidden
    variance = np.square(_round_trip(way, look.smooth, by))[:, seen].mean(axis=1)
    rungs = np.round(np.log2(np.maximum(variance, 1e-300)))  # so that rows share a factorisation
    for rung in np.unique(rungs):
        rows = rungs == rung
        X[rows] -= ordinary.guess(everywhere, 2.0**rung).excess(X[rows] - ordinary.mean)
    return np.asarray(X)


def _lost(way: Grid, by: Array) -> Array:
    """For each row, the bins to guess once it is shifted back.

    At one end of a segment they are read from beyond it. At the other the fault brought in
    values from beyond, which interpolation spreads over three bins.
    """
    (first, last), bins = way.ends, np.arange(len(way))
    wanted, margin = way.position + by[:, None], 0.6 * way.spacing
    beyond = (wanted - margin < way.position[first]) | (wanted + margin > way.position[last])
    return np.asarray(beyond | (np.minimum(bins - first, last - bins) < min(3, len(way) // 16)))


def _coarse(look: Look, way: Grid) -> Array:
    """The best rung of a ladder, since a line that moved by its width has no slope to follow."""
    step = way.step
    ladder = step * np.unique(
        np.round(np.linspace(-1, 1, 2 * _RUNGS + 1) ** 3 * _farthest(way) / step)
    )
    edges = np.logical_or(*_lost(way, ladder[[0, -1]]))
    if edges.mean() > 0.7:
        return np.zeros(len(look.X))
    left, right, share = way.between(ladder)
    moved = look.X[:, left]
    if share.any():
        moved += share * (look.X[:, right] - moved)
    tried = look.at(
        moved.reshape(-1, len(way)), np.repeat(np.arange(len(moved)), len(ladder)), edges
    )
    return np.asarray(ladder[tried.distance.reshape(len(moved), -1).argmin(axis=1)])
