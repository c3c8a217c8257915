"""Three kinds of fault that take a few lines to extend."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from spectracage import Array, State
from spectracage.numerics import AnyArray

from spectracage_diagnosis._arrays import dot
from spectracage_diagnosis._fault import Estimate, Fault, Mend
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._ordinary import LEADING, Fit, Look, Ordinary, chosen
from spectracage_diagnosis._response import Response


class Shaped(Fault):
    """A fault that adds some amount of each of a few shapes. Define ``shapes`` and ``cause``."""

    false_alarm = 0.002
    profile = "smooth"

    def shapes(self, spectra: Array, grid: Grid) -> Sequence[Array]:
        """Give the shapes that the fault adds to a spectrum, the likeliest first.

        Parameters
        ----------
        spectra : (n, bins)
            The spectra, for shapes that depend on them.
        grid : Grid
            The positions of the bins.

        Returns
        -------
        sequence of arrays
            Each is ``(bins,)``, or ``(n, bins)`` if it depends on the spectra. Return an empty one
            if spectra on this grid cannot have the fault.
        """
        raise NotImplementedError

    def choices(self, count: int) -> Sequence[Sequence[int]]:
        """Say which shapes may occur together.

        Parameters
        ----------
        count : int
            The number of shapes.

        Returns
        -------
        sequence of sequences of int
            The positions of the shapes in each choice. By default the first, the first two, and so
            on.
        """
        return [range(used + 1) for used in range(count)]

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        if not len(self.shapes(ordinary.mean[None], ordinary.grid)):
            return None
        shapes = self._stacked(ordinary.mean[None], ordinary.grid)[0]
        scores, remainder, pull = ordinary.split(shapes)
        gram = remainder @ pull.T + scores @ scores.T
        length = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        length[ordinary.is_free(shapes)] = np.inf
        values, vectors = np.linalg.eigh(gram / np.outer(length, length))
        return {"tests": (shapes.T / length) @ (vectors / np.sqrt(np.maximum(values, 1e-10)))}

    def scan(self, state: State, look: Look) -> AnyArray:
        return look.smooth_evidence(self.drop(state, look))

    def drop(self, state: State, look: Look) -> AnyArray:
        scores = look.tested(state["tests"])
        return dot(scores, scores)

    def weigh(self, state: State, response: Response) -> State:
        tests = state["tests"]
        amounts = response.rng.normal(size=(len(response), tests.shape[1]))
        shapes = amounts / np.linalg.norm(amounts, axis=1, keepdims=True) @ tests.T
        plain = self._stacked(response.ordinary.mean[None], response.ordinary.grid)[0]
        plain = (plain / _peak(plain))[: tests.shape[1]]
        return {
            "effects": tests @ (tests.T @ response.slopes),
            "leverage": response.leverage(lambda size: size * shapes, beyond_slopes=True),
            "inner": response.inner_share(shapes),
            "removed": response.is_removed(amounts @ plain * response.ordinary.height),
        }

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate:
        effects = look.tested(state["effects"])
        return Estimate(size, dot(effects, effects))

    def mend(self, state: State, look: Look) -> Mend:
        return Mend.of(self.fitted(look))

    def fitted(self, look: Look) -> Fit:
        shapes = self._stacked(look.smooth, look.grid)
        return look.fit(shapes, self.choices(shapes.shape[1]))

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        shapes = self._stacked(X, ordinary.grid)
        used = chosen(self.choices(shapes.shape[1]), shapes.shape[1])
        amounts = rng.normal(size=(len(X), shapes.shape[1])) * rng.choice(used, len(X))
        change = (amounts[:, None] @ (shapes / _peak(shapes)))[:, 0]
        return np.asarray(X + size * ordinary.height * change / _peak(change))

    def _stacked(self, spectra: Array, grid: Grid) -> Array:
        shapes = [np.atleast_2d(shape) for shape in self.shapes(spectra, grid)]
        return np.stack(np.broadcast_arrays(*shapes), axis=1, dtype=float)


class Distortion(Shaped):
    """A fault whose shapes are linear in the spectrum, as its derivative is.

    The scan uses the first shape of each row's own leading components.
    """

    broad = True

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        if not ordinary.grid.spectral:
            return None
        parts = np.vstack([ordinary.mean, ordinary.loadings[:LEADING]])
        shapes = self.shapes(parts, ordinary.grid)[0]
        if ordinary.is_free(shapes[:1])[0]:
            return None
        scores, remainder, pull = ordinary.split(shapes)
        return {"tests": shapes.T.copy(), "gram": remainder @ pull.T + scores @ scores.T}

    def drop(self, state: State, look: Look) -> AnyArray:
        xp, leading = look.xp, look.leading
        fall = dot(look.tested(state["tests"]), leading)
        strength = dot(leading @ xp.asarray(state["gram"]), leading)
        return fall * fall / xp.maximum(strength, 1e-300)

    def weigh(self, state: State, response: Response) -> State:
        """To the second order, since a model may have learned to ignore the first."""
        look = response.ordinary.look(response.spectra)
        strength = np.vecdot(look.leading @ state["gram"], look.leading)
        amounts = (-1) ** np.arange(len(response)) / np.sqrt(np.maximum(strength, 1e-300))
        first = amounts[:, None] * (look.leading @ state["tests"].T)
        second = amounts[:, None] * self.shapes(first, look.grid)[0]
        return {
            "leverage": response.leverage(lambda size: size * first + size**2 / 2 * second),
            "inner": response.inner_share(first),
            "removed": response.is_removed(first),
        }

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate:
        return Estimate(size)

    def fitted(self, look: Look) -> Fit:
        """Fit the amount of the distortion in each row.

        The shapes belong to the spectrum without the fault, so they are taken again from that.

        Parameters
        ----------
        look : Look
            The spectra, compared with ordinary ones.

        Returns
        -------
        Fit
            The amounts, the change that they make, and the evidence.
        """
        fit = super().fitted(look)
        for _ in range(2):
            shapes = self._stacked(look.at(look.X - fit.change).smooth, look.grid)
            fit = look.fit(shapes, self.choices(shapes.shape[1]))
        return fit


class Noisy(Fault):
    """A fault that adds noise, or lines of unknown shape. Define ``where`` and ``cause``."""

    elusive = True
    distinct = True
    says = "{name} near {place}, {times:,.0f} times the noise"

    def where(self, grid: Grid) -> Array:
        """Say which bins the noise can reach.

        Parameters
        ----------
        grid : Grid
            The positions of the bins.

        Returns
        -------
        (bins,) bool
            True for those bins.
        """
        raise NotImplementedError

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        bins = np.asarray(self.where(ordinary.grid), dtype=bool)
        return {"weights": bins / ordinary.sharpness / bins.sum()} if bins.any() else None

    def scan(self, state: State, look: Look) -> AnyArray:
        return 10 * look.xp.square(look.xp.log(1 + self._roughness(state, look) / look.unit))

    def weigh(self, state: State, response: Response) -> State:
        """Measure how the model responds to white noise with a roughness of 1.

        Parameters
        ----------
        state : State
            What ``fit`` returned.
        response : Response
            Measures how the model's predictions move when spectra are changed.

        Returns
        -------
        State
            The entries to add, with that noise's ``distance`` and ``harm``.
        """
        weights = state["weights"]
        noise = response.rng.normal(size=response.spectra.shape) * (weights > 0)
        pull = response.ordinary.split(noise)[2]
        roughness = np.mean(np.square(pull) @ weights)
        return {
            "leverage": 0.0,
            "inner": response.inner_share(noise),
            "distance": float(np.vecdot(noise, pull).mean() / roughness),
            "harm": response.leverage(lambda size: size * noise / np.sqrt(roughness)),
        }

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate:
        extra = self._roughness(state, look) - look.unit
        # What neighbouring bins have in common is a ripple or a new band, and no white noise.
        smooth = look.xp.maximum(dot(look.remainder[:, 1:], look.pull[:, :-1]), 0.0)
        return Estimate(extra * state["distance"] - smooth, extra * state["harm"])

    def _roughness(self, state: State, look: Look) -> AnyArray:
        """The mean of ``look.squares`` in its bins: about ``look.unit`` in an ordinary spectrum."""
        weights = state["weights"]
        return look.once(
            id(weights), lambda: look.squares @ look.xp.asarray(weights * look.ordinary.sharpness)
        )

    def mend(self, state: State, look: Look) -> Mend:
        bins, ordinary = state["weights"] > 0, look.ordinary
        # White noise of variance v gives a pull whose variance is 1 to 3 times v·Ωᵢᵢ².
        rough = np.square(look.pull / ordinary.sharpness)[:, bins].mean(axis=1)
        rung = np.round(np.log2(np.maximum(rough, 1e-300)))
        evidence = np.full(len(rung), -np.inf)
        change, variance = np.zeros(look.X.shape), np.zeros(look.X.shape)
        # Levels are powers of two, so that rows share the factorisation.
        for level in np.unique(rung[:, None] + [-2, -1, 0, 1]):
            rows = np.flatnonzero(np.abs(rung - level - 0.5) < 2)
            guess = ordinary.guess(bins, 2.0**level)
            departures = look.X[rows] - ordinary.mean
            excess = guess.excess(departures)
            drop = np.zeros(len(rung))
            drop[rows] = np.maximum(np.vecdot(excess, look.pull[rows]), 0)
            net = look.evidence(drop)[rows] - guess.cost - np.log(len(bins))
            better = net > evidence[rows]
            rows = rows[better]
            evidence[rows], change[rows], variance[rows] = (
                net[better],
                excess[better],
                2**level * bins,
            )
        at = look.grid.position[np.abs(change).argmax(axis=1)]
        return Mend(change, evidence, {"at": at}, variance=variance)

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        noise = rng.normal(size=X.shape) * (state["weights"] > 0)
        return np.asarray(X + size * ordinary.height * noise / 3)


def _peak(values: Array) -> Array:
    return np.asarray(np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-300))
