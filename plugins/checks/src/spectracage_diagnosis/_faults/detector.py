"""A detector that stopped responding, in some bins or in all."""

from __future__ import annotations

from functools import lru_cache

import attrs
import numpy as np
from spectracage import Array, State
from spectracage.numerics import AnyArray, may_hold

from spectracage_diagnosis._arrays import smallest
from spectracage_diagnosis._fault import Fault, Mend
from spectracage_diagnosis._ordinary import Look, Ordinary, alike
from spectracage_diagnosis._response import Response

_CERTAIN = 1e9  # evidence that no fitted shape can rival
_FAINT = 20
_SURPRISE = 15.0  # the most evidence that one pair of equal bins gives


@attrs.frozen
class Stuck(Fault):
    """A run of bins that hold one value, longer than rounding makes them."""

    says = "{bins} bins stuck at {value:.4g} near {place}"
    cause = "dead pixels, or a gap that was filled with a constant"
    elusive = True
    distinct = True
    portable = True

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        if not ordinary.grid.spectral:
            return None
        equal = X[:, 1:] == X[:, :-1]
        chance = (equal.sum(axis=0) + 20 * equal.mean() + 1e-2) / (len(X) + 21)
        # Whole numbers add up exactly, also in single precision.
        surprise = np.round(np.minimum(-2 * np.log(chance), _SURPRISE))
        return {
            "surprise": surprise,
            "usual": float(surprise.mean()),
            "weights": np.column_stack([surprise, np.ones(len(surprise))])[1:].astype(np.float32),
            "each_run": False,
        }

    def scan(self, state: State, look: Look) -> AnyArray:
        if state["each_run"]:
            equal = look.X[:, 1:] == look.X[:, :-1]
            return self._possible(equal) * self._flat(look.X, equal, state["surprise"])[1]
        if (ties := look.once("ties", lambda: _ties(look, state["weights"]))) is None:
            return np.zeros(len(look.X))
        continued, runs = ties
        # Two equal bins prove nothing, and nor do more in a spectrum that has ties all over.
        surprise = self._surprise(state, look, continued, runs) - _SURPRISE
        return look.xp.maximum(surprise, 0.0) / look.xp.maximum(runs - 2, 1.0)

    def weigh(self, state: State, response: Response) -> State:
        """A stuck run that matters also shows as a spike, a step or a large distance."""
        return {"leverage": float(self.severe)}

    def mend(self, state: State, look: Look) -> Mend:
        X = look.X
        flat, surprise = self._flat(X, X[:, 1:] == X[:, :-1], state["surprise"])
        flat &= surprise[:, None] > _SURPRISE / 2
        change, drop = np.zeros(X.shape), np.zeros(len(X))
        for bins, rows in alike(flat):
            if bins.any() and not bins.all():
                filled = look.at(X[rows], rows, hiding=bins)
                change[rows] = X[rows] - filled.X
                drop[rows] = np.maximum(look.distance[rows] - filled.distance, 0) * look.unit[rows]
        count = flat.sum(axis=1)
        middle = (2 * flat.cumsum(axis=1) >= count[:, None]).argmax(axis=1)
        fields = {
            "at": look.grid.position[middle],
            "value": X[range(len(X)), middle],
            "bins": count,
        }
        # A run at an edge is also what a shift leaves, so there the tie earns nothing.
        inside = ~flat[:, np.unique(look.grid.ends)].any(axis=1)
        evidence = (count > 0) * np.maximum(
            look.evidence(drop) - count + 2 * _SURPRISE * inside, 10
        )
        return Mend(change, evidence, fields, variance=np.where(flat, np.inf, 0))

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        bins, width = np.arange(X.shape[1]), round(size * X.shape[1] / 4)
        start = rng.integers(X.shape[1] - width, size=(len(X), 1))
        held = np.take_along_axis(X, start, axis=1)
        return np.where((bins >= start) & (bins < start + width), held, X)

    def amount(self, ordinary: Ordinary, size: float) -> str:
        return f"{round(size * len(ordinary.grid) / 4)} bins"

    def _surprise(self, state: State, look: Look, continued: AnyArray, runs: AnyArray) -> AnyArray:
        return continued + state["usual"]

    def _possible(self, equal: Array) -> Array:
        return np.asarray((equal[:, 1:] & equal[:, :-1]).any(axis=1))

    def _flat(self, X: Array, equal: Array, surprise: Array) -> tuple[Array, Array]:
        """The bins of each row's most surprising run, and the evidence that it is no accident."""
        total = np.cumsum(equal * surprise, axis=1)
        running = total - np.maximum.accumulate(np.where(equal, 0, total), axis=1)
        runs = np.pad(np.cumsum(~equal, axis=1), [(0, 0), (1, 0)])
        flat = runs == np.take_along_axis(runs, running.argmax(axis=1)[:, None] + 1, axis=1)
        return flat, _beyond_rounding(running.max(axis=1), flat, equal)


@attrs.frozen
class Clipped(Stuck):
    """Bins that share the spectrum's highest value, wherever they are."""

    says = "{bins} bins clipped at {value:.4g} near {place}"
    cause = "a saturated detector"
    severe = True
    portable = True

    def mend(self, state: State, look: Look) -> Mend:
        mend = super().mend(state, look)
        # A clipped peak is also a stuck run. It is clipped if the truth lies above.
        above = mend.change.sum(axis=1) < 0
        return attrs.evolve(mend, evidence=mend.evidence * np.where(above, 1.1, 0.9))

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array:
        return np.asarray(np.minimum(X, np.quantile(X, 1 - size / 4, axis=1, keepdims=True)))

    def _surprise(self, state: State, look: Look, continued: AnyArray, runs: AnyArray) -> AnyArray:
        xp = look.xp
        at_top = _total(look, look.highest[:, None] == look.X, _ones(len(look.grid)))
        return (at_top - 1) * state["usual"] * xp.minimum(runs, 1.0)

    def _possible(self, equal: Array) -> Array:
        return np.asarray(equal.any(axis=1))

    def _flat(self, X: Array, equal: Array, surprise: Array) -> tuple[Array, Array]:
        flat = X.max(axis=1, keepdims=True) == X
        return flat, _beyond_rounding((flat.sum(axis=1) - 1) * surprise.mean(), flat, equal)


def _ties(look: Look, weights: Array) -> tuple[AnyArray, AnyArray] | None:
    """The surprise of all ties that continue a run of equal bins, and the number of runs."""
    if not may_hold(equal := look.X[:, 1:] == look.X[:, :-1]):
        return None
    continued = _total(look, equal[:, 1:] & equal[:, :-1], weights)
    return continued[:, 0], _total(look, equal, _ones(len(look.grid) - 1)) - continued[:, 1]


def _total(look: Look, mask: AnyArray, weights: Array) -> AnyArray:
    xp = look.xp
    return xp.astype(xp.astype(mask, xp.float32) @ xp.asarray(weights), xp.float64)


@lru_cache(maxsize=8)
def _ones(count: int) -> Array:
    return np.ones(count, dtype=np.float32)


def _beyond_rounding(surprise: Array, flat: Array, equal: Array) -> Array:
    """Two equal bins prove nothing, and nor do more in a spectrum that has ties all over."""
    elsewhere = equal & ~flat[:, 1:]
    runs = np.count_nonzero(elsewhere[:, 1:] > elsewhere[:, :-1], axis=1)
    return np.asarray(np.maximum(surprise - _SURPRISE, 0) / np.maximum(runs - 1, 1))


@attrs.frozen
class Dead(Fault):
    """A spectrum with a twentieth of the faintest ordinary one's range, which SNV would hide."""

    fatal = True
    says = "almost no signal: {share:.1%} of the usual"
    cause = "a dead detector, or no light reaching it"
    portable = True

    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        if not ordinary.grid.spectral:
            return None
        faint, usual = np.quantile(np.ptp(X, axis=1), [0.05, 0.5])
        return {"least": float(faint) / _FAINT, "usual": float(usual)} if faint else None

    def scan(self, state: State, look: Look) -> AnyArray:
        xp = look.xp
        return _CERTAIN * xp.astype(look.highest - smallest(look.X) < state["least"], xp.float64)

    def mend(self, state: State, look: Look) -> Mend:
        share = np.ptp(look.X, axis=1) / state["usual"]
        return Mend(look.X - look.ordinary.mean, self.scan(state, look), {"share": share})
