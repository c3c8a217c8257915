"""Mock observations through the model and the cage, and the fewest visits that will do."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence

import attrs
import numpy as np
import spectracage as sc

from spectracage_perturb_c._planning.goals import Goal
from spectracage_perturb_c._planning.noise import Noise
from spectracage_perturb_c._windows import chunks

#: They give the share that a cage accepts to about two points. If it rejects all of the first
#: few, the rest are spared.
_JUDGED_DRAWS, _FIRST_DRAWS = 500, 50


@attrs.define
class Trials:
    """Every number of visits meets the same standard draws, so that results vary smoothly.

    Attributes
    ----------
    base, centre : (goals,)
        The outputs with no noise, and what they should be: the truth, or else the same.
    room : (2, goals)
        How far below and above the centre they may lie.
    own : (draws, goals)
        Draws of the model's own error. They are zero where the truth shows that error itself.
    """

    model: sc.Model
    x: sc.Array
    noise: Noise
    seed: int
    outputs: list[int]
    base: sc.Array
    centre: sc.Array
    room: sc.Array
    own: sc.Array
    _tried: dict[int, sc.Array] = attrs.field(factory=dict)
    _judged: dict[int, sc.Verdict] = attrs.field(factory=dict)

    @classmethod
    def of(
        cls, model: sc.Model, query: sc.Query, noise: Noise, goals: Sequence[Goal], draws: int
    ) -> Trials:
        seed, outputs = int(query.rng.integers(2**63)), [goal.output for goal in goals]
        # Among other rows first, so that core sees it if the answer depends on the batch.
        base = model.predict(query.x + np.outer([0, 2, 4], noise.after(1)))[0, outputs]
        truth = np.array([goal.truth for goal in goals], dtype=float)
        centre = np.where(np.isnan(truth), base, truth)
        room = np.array([goal.room(at) for goal, at in zip(goals, centre, strict=True)]).T
        error = [goal.error or 0 for goal in goals] * np.isnan(truth)
        own = error * query.rng.standard_normal((draws, len(goals)))
        return cls(model, query.x, noise, seed, outputs, base, centre, room, own)

    def responses(self, visits: int) -> sc.Array:
        """The model's outputs for each draw of the noise, ``(draws, goals)``."""
        if visits not in self._tried:
            rng, parts = np.random.default_rng(self.seed), chunks(len(self.own), len(self.x))
            observed = (self._observe(visits, part.stop - part.start, rng) for part in parts)
            self._tried[visits] = np.vstack(
                [self.model.predict(X)[:, self.outputs] for X in observed]
            )
        return self._tried[visits]

    def answers(self, visits: int | None) -> sc.Array:
        """The same with the model's own error. None stands for no noise at all."""
        return np.asarray((self.base if visits is None else self.responses(visits)) + self.own)

    def used(self, visits: int | None) -> sc.Array:
        """Each answer's error as a share of the tolerance on its side: up to 1 is within."""
        error, (below, above) = self.answers(visits) - self.centre, self.room
        return np.asarray(np.maximum(error / above, error / -below))

    def coverage(self, visits: int | None) -> float:
        """The share of draws in which every output is within its tolerance."""
        return float((self.used(visits).max(axis=1) <= 1).mean())

    def excess(self, visits: int | None, confidence: float) -> float:
        """How much of the tolerance that share of the draws needs."""
        return float(np.quantile(self.used(visits).max(axis=1), confidence, method="inverted_cdf"))

    def accepted(self, cage: sc.Cage, visits: int) -> float:
        """The share of such observations, with their error bars, that the cage accepts."""
        if visits not in self._judged:
            X = self._observe(visits, _JUDGED_DRAWS, np.random.default_rng(self.seed))
            sigma = self.noise.after(visits)
            first = _assess(cage, X[:_FIRST_DRAWS], sigma)
            self._judged[visits] = _assess(cage, X, sigma) if first.accepted.any() else first
        return float(self._judged[visits].accepted.mean())

    def usual_rejection(self, visits: int) -> str:
        """The reason for one of those that were rejected with the commonest code."""
        verdict = self._judged[visits]
        codes = list(verdict.codes)
        ((code, _),) = Counter(np.array(codes)[~verdict.accepted].tolist()).most_common(1)
        return str(verdict.reasons[codes.index(code)])

    def _observe(self, visits: int, count: int, rng: np.random.Generator) -> sc.Array:
        probes = rng.standard_normal((count, len(self.x)))
        probes *= self.noise.after(visits)
        probes += self.x
        return probes


def _assess(cage: sc.Cage, X: sc.Array, sigma: sc.Array) -> sc.Verdict:
    try:
        return cage.assess(X, sigma=sigma)
    except sc.DataError:  # a certificate for rows without error bars takes none
        return cage.assess(X)


def fewest_visits(excess: Callable[[int], float], most: int) -> int | None:
    """A count whose ``excess`` is at most 1 where that of one fewer is not; None past ``most``.

    The excess falls roughly as 1/√visits, which guides the first guesses. Bisection finishes.
    """
    failing, passing, visits = 0, most + 1, 1
    for attempt in range(1, 200):
        found = excess(visits)
        failing, passing = (failing, visits) if found <= 1 else (visits, passing)
        if passing - failing == 1:
            break
        if attempt <= 4:
            guess = math.ceil(visits * min(found, most) ** 2)
        elif passing > most:
            guess = failing * 2 ** (attempt - 4)
        else:
            guess = (failing + passing) // 2
        visits = min(max(guess, failing + 1), passing - 1)
    return passing if passing <= most else None
