"""Whole-spectrum noise through the model, and the fewest visits that keep it in bounds."""

from __future__ import annotations

import math
from collections.abc import Callable

import attrs
import numpy as np
import spectracage as sc

from spectracage_perturb_c._planning.noise import Noise
from spectracage_perturb_c._windows import chunks


@attrs.define
class Trials:
    """Every number of visits meets the same standard draws, so that results vary smoothly."""

    model: sc.Model
    x: sc.Array
    output: int
    noise: Noise
    draws: int
    seed: int
    tried: dict[int, sc.Array] = attrs.field(factory=dict)

    def outputs(self, visits: int) -> sc.Array:
        """The output for each draw, ``(draws,)``."""
        if visits not in self.tried:
            sigma, rng = self.noise.after(visits), np.random.default_rng(self.seed)
            outputs = np.empty(self.draws)
            for part in chunks(self.draws, len(self.x)):
                probes = rng.standard_normal((part.stop - part.start, len(self.x)))
                probes *= sigma
                probes += self.x
                outputs[part] = self.model.predict(probes)[:, self.output]
            self.tried[visits] = outputs
        return self.tried[visits]


def overshoot(changes: sc.Array, below: float, above: float) -> sc.Array:
    """Each change as a share of the tolerance on its side: up to 1 is within."""
    return np.asarray(np.maximum(changes / above, changes / -below))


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
