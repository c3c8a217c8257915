"""How much a prediction's error grows with what a repair had to guess."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import spectracage as sc
from spectracage import Array

from spectracage_diagnosis._fault import Mend
from spectracage_diagnosis._ignored import predicted
from spectracage_diagnosis._ordinary import Ordinary


def added_variance(model: sc.Model, ordinary: Ordinary, x: Array, mends: Sequence[Mend]) -> Array:
    """``(outputs,)`` for one mended row: the model is run on what the truth might have been."""
    grid, errors, weights = ordinary.grid, [], []
    look = ordinary.look(grid.take(x)[None])
    roughness = np.clip(look.distance[0] / len(grid), 1, 10) * look.unit[0]
    for mend in mends:
        if mend.doubt is not None:
            errors.append(mend.doubt)
            weights += [roughness] * len(mend.doubt)
        if mend.variance is not None and mend.variance.any():
            guess = ordinary.guess(mend.variance > 0, float(mend.variance.max()))
            errors.append(guess.errors)
            weights += [roughness / len(guess.errors)] * len(guess.errors)
    probes = np.repeat(x[None], 1 + len(weights), axis=0)
    probes[1:, grid.columns] += np.vstack([*errors, np.empty((0, len(grid)))])
    answers = predicted(model, probes)
    return np.asarray(weights @ np.square(answers[1:] - answers[0]))
