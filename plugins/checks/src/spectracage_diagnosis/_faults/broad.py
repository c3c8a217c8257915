"""Faults of the whole spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from spectracage import Array, State
from spectracage.numerics import AnyArray

from spectracage_diagnosis._bases import Distortion, Noisy, Shaped
from spectracage_diagnosis._fault import Estimate, Mend
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._ordinary import Look, Ordinary
from spectracage_diagnosis._response import Response

_PASSES = 32
_TRIALS = (1 / 16, 1 / 4, 1.0)  # sizes of blur, among which the drop is near its highest
_PLAIN_DROP = 100.0  # ten standard deviations
_HEAVY_HARM = 2.0  # the least squared effect that a heavy blur is taken to have
_MOST_GAIN = 5  # beyond it, the spectrum is in other units or of something else


@attrs.frozen
class Baseline(Shaped):
    """A polynomial along the axis, of the lowest degree that will do."""

    cause = "drift, stray light, or a background that was not taken off"
    broad = True
    false_alarm = 0.008  # a harmful one can be close to ordinary scatter
    portable = True
    degree: int = attrs.field(default=5, validator=attrs.validators.in_(range(11)))

    def shapes(self, spectra: Array, grid: Grid) -> Sequence[Array]:
        degree = min(self.degree, len(grid) // 6)
        return list(np.polynomial.legendre.legvander(grid.span, degree).T) if grid.spectral else []

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        """Most baselines are nearly parabolas, and fewer terms make a keener scan."""
        return Shaped.fit(attrs.evolve(self, degree=min(self.degree, 2)), ordinary, X)


@attrs.frozen
class Offset(Shaped):
    """An offset of one block against the others, as between joined instruments."""

    says = "offset of {amount:+.3g} in {block}, {times:,.0f} times the noise"
    cause = "instruments that were calibrated apart"
    portable = True

    def shapes(self, spectra: Array, grid: Grid) -> Sequence[Array]:
        names = np.unique(grid.blocks)
        return [grid.blocks == name for name in names] if len(names) > 1 else []

    def choices(self, count: int) -> Sequence[Sequence[int]]:
        return [[block] for block in range(count)]

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        state = super().fit(ordinary, X)
        return state and {**state, "averaged": False}

    def mend(self, state: State, look: Look) -> Mend:
        names = np.unique(look.grid.blocks)
        shapes = (look.grid.blocks == names[None, :, None]).astype(float)
        fit = look.fit(shapes, self.choices(len(names)), averaged=state["averaged"])
        middles = np.array([np.median(look.grid.position[look.grid.blocks == n]) for n in names])
        block = np.abs(fit.amounts).argmax(axis=1)
        amount = fit.amounts[np.arange(len(block)), block]
        mend = Mend.of(fit, at=middles[block], block=names[block], amount=amount)
        return attrs.evolve(mend, rival=fit.rival, lead=fit.lead)


@attrs.frozen
class Gain(Distortion):
    """A factor on the whole spectrum. Within the ordinary range it is a brighter sample."""

    says = "gain of ×{factor:.3g}"
    cause = "another path length, exposure or reference"
    portable = True

    def shapes(self, spectra: Array, grid: Grid) -> Sequence[Array]:
        return [spectra]

    def mend(self, state: State, look: Look) -> Mend:
        fit = self.fitted(look)
        factor = 1 + fit.amounts[:, 0]
        plausible = (factor > 1 / _MOST_GAIN) & (factor < _MOST_GAIN)
        # A gain above 1 has raised the noise with the signal. One below has seldom lowered it.
        divided = look.X * (1 - 1 / np.maximum(factor, 1))[:, None]
        change = np.where(factor[:, None] > 1, divided, fit.change)
        return Mend(change, np.where(plausible, fit.evidence, 0), {"factor": factor}, fit.doubt)

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        return X * (1 + 2 * size)

    def amount(self, ordinary: Ordinary, size: float) -> str:
        return f"{200 * size:+.3g}%"


@attrs.frozen
class Blur(Distortion):
    """Lower resolution. A kernel of variance ``s²`` adds ``s²/2`` times the second derivative."""

    says = "blur over about {width:.2g}{unit}"
    cause = "a wider slit, lost focus or extra smoothing"
    lossy = True
    portable = True

    def shapes(self, spectra: Array, grid: Grid) -> Sequence[Array]:
        second = grid.by_bin.derivative(spectra, 2)
        return [second, grid.by_bin.derivative(second, 2)]

    def weigh(self, state: State, response: Response) -> State:
        ordinary, sharp = response.ordinary, response.spectra
        trials = (self.example(state, ordinary, sharp, size, response.rng) for size in _TRIALS)
        most = max(float(np.median(self.drop(state, ordinary.look(one)))) for one in trials)
        return {**super().weigh(state, response), "heavy": max(most / 2, _PLAIN_DROP)}

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate:
        """With the fine detail gone, the drop stops growing. Such a blur may be of any width."""
        return Estimate(size, _HEAVY_HARM * look.xp.astype(size > state["heavy"], look.xp.float64))

    def mend(self, state: State, look: Look) -> Mend:
        fit = self.fitted(look)
        variance = 2 * fit.amounts[:, 0]
        evidence = np.where(variance > 0, fit.evidence, 0)
        return Mend(fit.change, evidence, {"width": _width(variance, look.grid)}, fit.doubt)

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        first, last = ordinary.grid.ends
        bins = np.arange(X.shape[1])
        before, after = np.maximum(bins - 1, first), np.minimum(bins + 1, last)
        for _ in range(_PASSES):
            X = X + size / 4 * (X[:, before] + X[:, after] - 2 * X)
        return X

    def amount(self, ordinary: Ordinary, size: float) -> str:
        return ordinary.grid.length(_width(_PASSES * size / 2, ordinary.grid))


def _width(variance: Any, grid: Grid) -> Any:
    """The full width at half height on the axis, of a Gaussian with this variance in bins²."""
    return np.sqrt(8 * np.log(2) * np.abs(variance)) * grid.step


@attrs.frozen
class Noise(Noisy):
    """More white noise in every bin than ordinary spectra have."""

    says = "extra noise of {level:.2g} in each bin"
    cause = "a weak signal, or too short a measurement"
    broad = True
    solitary = True
    portable = True

    def where(self, grid: Grid) -> Array:
        return np.full(len(grid), grid.spectral)

    def mend(self, state: State, look: Look) -> Mend:
        mend = super().mend(state, look)
        change, bins = mend.change, len(look.grid)
        energy = np.maximum(np.vecdot(change, change), 1e-300)
        # Enough noise explains anything, so what it takes away must look like noise.
        smoothness = np.vecdot(change[:, 1:], change[:, :-1]) / energy
        peakedness = np.square(change**2 / energy[:, None]).sum(axis=1) * bins
        white = (smoothness < 0.1 + 2.5 / np.sqrt(bins)) & (peakedness < min(8, bins / 3))
        # Student's t half expects more noise of the usual kind, and gives it little evidence. So
        # white noise gets most of what its fall in distance would earn a shape.
        drop = np.maximum(np.vecdot(change, look.pull), 0)
        plain = drop > look.distance * look.unit / 4
        evidence = white * np.maximum(mend.evidence, plain * (10 + 0.7 * look.evidence(drop)))
        return attrs.evolve(mend, evidence=evidence, fields={"level": np.sqrt(energy / bins)})
