"""Faults that have a place on the axis."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from spectracage import Array, State
from spectracage.numerics import AnyArray

from spectracage_diagnosis._arrays import at_columns, dot, largest, running_sums
from spectracage_diagnosis._banded import entries
from spectracage_diagnosis._fault import Estimate, Fault, Mend
from spectracage_diagnosis._ordinary import Look, Ordinary
from spectracage_diagnosis._response import Response

_WIDEST = 3
_NEIGHBOURS = 12.6  # the drop that noise in six more bins stays under, 19 times in 20
_SIDES = ("above", "below", "on both sides of")


@attrs.frozen
class Spike(Fault):
    """One to three neighbouring bins with any values."""

    says = "spike at {place}, {times:,.0f} times the noise"
    cause = "a cosmic ray or a bad pixel"
    echo = 0.05
    portable = True
    profile = "sharp"

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        if len(ordinary.grid) < 3:
            return None
        return {"weights": ordinary.noise}

    def scan(self, state: State, look: Look) -> Array:
        return np.asarray(look.evidence(self.drop(state, look)))

    def drop(self, state: State, look: Look) -> AnyArray:
        return largest(look.squares, axis=1)

    def weigh(self, state: State, response: Response) -> State:
        noise = state["weights"]
        spikes = noise * (np.arange(len(noise)) == _places(response, 0, len(noise)))
        # A spike may be wide, and lie beside the bin that pulls hardest.
        width = min(1 + 2 * _WIDEST * response.ordinary.grid.spectral, len(noise))
        starts = np.clip(np.arange(len(noise)) - width // 2, 0, len(noise) - width)
        windows = starts[:, None] + np.arange(width)
        return {
            "by_place": np.square(response.slopes).max(axis=1) * noise**2,
            "windows": windows,
            "covariances": _covariances(response.ordinary, windows),
            "slopes": response.slopes,
            "leverage": response.leverage(lambda size: size * spikes, beyond_slopes=True),
            "inner": response.inner_share(spikes),
        }

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate:
        """The bin that pulls hardest is fitted alone, and together with those around it."""
        xp, windows = look.xp, state["windows"]
        peak = xp.argmax(look.squares, axis=1)
        near = xp.take(xp.asarray(windows), peak, axis=0)
        pull = at_columns(look.pull, near)
        spike = pull[:, None, :] @ xp.take(xp.asarray(state["covariances"]), peak, axis=0)
        slopes = xp.take(xp.asarray(state["slopes"]), xp.reshape(near, (-1,)), axis=0)
        slopes = xp.reshape(slopes, (-1, windows.shape[1], state["slopes"].shape[1]))
        explained, effects = dot(spike[:, 0, :], pull), (spike @ slopes)[:, 0, :]
        narrow = size * xp.take(xp.asarray(state["by_place"]), peak, axis=0)
        is_wide = explained - size > _NEIGHBOURS * look.unit
        return Estimate(
            explained, xp.maximum(narrow, xp.where(is_wide, dot(effects, effects), 0.0))
        )

    def mend(self, state: State, look: Look) -> Mend:
        bins = len(look.grid)
        widest = min(_WIDEST, max(bins // 10, 1)) if look.grid.spectral else 1
        # In a smooth spectrum a wide spike pulls hardest beside itself.
        window = min(2 * widest + 1, bins)
        peak = np.abs(look.pull * state["weights"]).argmax(axis=1)
        near = np.clip(peak - widest, 0, bins - window)[:, None] + np.arange(window)
        runs = [
            range(start, start + width)
            for width in range(1, widest + 1)
            for start in range(window + 1 - width)
        ]
        fit = look.fit((near[:, :, None] == np.arange(bins)).astype(float), runs)
        return Mend.of(fit, bins, at=look.grid.position[np.abs(fit.change).argmax(axis=1)])

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        place = rng.integers(X.shape[1], size=(len(X), 1))
        return np.asarray(X + size * ordinary.height * (np.arange(X.shape[1]) == place))


@attrs.frozen
class Step(Fault):
    """An offset of all the bins on one side of a place. ``at`` is the first bin above it."""

    says = "step of {rise:+.3g} at {place}, {times:,.0f} times the noise, in the bins {side} it"
    cause = "a change of detector or grating, or parts that were measured apart"
    echo = 0.7
    portable = True
    profile = "sharp"

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        if not ordinary.grid.spectral:
            return None
        bands, relief = ordinary.precision.bands, np.cumsum(ordinary.relief, axis=1)
        below = np.cumsum(2 * bands.sum(axis=0) - bands[0])
        # Either side may have moved, so the bins below a place are tested beside a free offset.
        offset = np.ones((1, len(below)))
        scores, remainder, pull = (one[0] for one in ordinary.split(offset))
        whole, shared = float(remainder @ pull + scores @ scores), np.cumsum(pull)
        whole = np.inf if ordinary.is_free(offset)[0] else whole
        strength = below - np.square(relief).sum(axis=0) - shared**2 / whole
        strength = np.maximum(strength, 1e-9 * bands[0])
        weights = 1 / np.sqrt(strength)
        weights[[0, -2, -1]] = 0  # one bin on its own is a spike
        shared *= weights / whole
        return {"weights": weights, "shared": shared, "whole": whole}

    def scan(self, state: State, look: Look) -> Array:
        return np.asarray(look.evidence(self.drop(state, look)))

    def drop(self, state: State, look: Look) -> AnyArray:
        squares, total = self._squares(state, look)
        return largest(squares, axis=1) + total * total / state["whole"]

    def weigh(self, state: State, response: Response) -> State:
        below = np.cumsum(response.slopes, axis=0)
        either_side = np.maximum(np.square(below), np.square(below[-1] - below)).max(axis=1)
        places = _places(response, 1, len(below) - 2)
        steps = (np.arange(len(below)) <= places) * state["weights"][places]
        steps -= state["shared"][places]
        return {
            "by_place": either_side * state["weights"] ** 2,
            "leverage": response.leverage(lambda size: size * steps, beyond_slopes=True),
            "inner": response.inner_share(steps),
        }

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate:
        xp, squares = look.xp, self._squares(state, look)[0]
        leverage = xp.take(xp.asarray(state["by_place"]), xp.argmax(squares, axis=1), axis=0)
        return Estimate(size, size * leverage)

    def mend(self, state: State, look: Look) -> Mend:
        bins = len(look.grid)
        edge = self._squares(state, look)[0].argmax(axis=1)
        edges = np.clip(edge[:, None] + [0, 1, 2], 2, bins - 2)
        above = np.arange(bins) >= edges[:, :, None]
        sides = [[0], [1], [2], [3], [4], [5], [0, 3], [1, 4], [2, 5]]
        fit = look.fit(np.hstack([above, ~above]).astype(float), sides)
        place = np.abs(np.diff(fit.change, axis=1)).argmax(axis=1)
        rise = fit.change[:, -1] - fit.change[:, 0]
        side = np.select([fit.change[:, 0] == 0, fit.change[:, -1] == 0], _SIDES[:2], _SIDES[2])
        mend = Mend.of(fit, bins, at=look.grid.position[place + 1], rise=rise, side=side)
        return attrs.evolve(mend, rival=fit.rival, lead=fit.lead)

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        place = rng.integers(2, X.shape[1] - 1, size=(len(X), 1))
        return np.asarray(X + size * ordinary.height * (np.arange(X.shape[1]) >= place))

    def _squares(self, state: State, look: Look) -> Any:
        """The squared score of a step after each bin, and the pull on the whole spectrum."""

        def compute() -> tuple[AnyArray, AnyArray]:
            xp, weights, shared = look.xp, state["weights"], state["shared"]
            below = running_sums(look.pull)
            total = below[:, -1]
            scores = below * xp.asarray(weights)
            scores -= total[:, None] * xp.asarray(shared)
            scores *= scores
            return scores, total

        return look.once("steps", compute)


def _covariances(ordinary: Ordinary, windows: Array) -> Array:
    """Of the bins in each window, given all the others: the inverse of that block of Ω."""
    blocks = entries(ordinary.precision.bands, windows[:, :, None], windows[:, None, :])
    blocks, relief = blocks * (1 + 1e-9 * np.eye(windows.shape[1])), ordinary.relief.T[windows]
    return np.asarray(np.linalg.inv(blocks - relief @ relief.mT))


def _places(response: Response, start: int, stop: int) -> Array:
    """A column of bins, one for each of the rows that faults are tried on."""
    return np.linspace(start, stop - 1, len(response)).astype(int)[:, None]
