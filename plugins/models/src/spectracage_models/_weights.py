"""Statistics of rows that may have weights. A weight of 2 counts as the row given twice."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import spectracage as sc

#: One for each row, or None.
Weights: TypeAlias = "sc.Array | None"

_CONSTANT = 1e-12  # a spread this small beside the mean is rounding error


def shares(weights: Weights, rows: int) -> sc.Array:
    """Each row's share of the whole."""
    return np.full(rows, 1 / rows) if weights is None else np.asarray(weights / np.sum(weights))


def centre(values: sc.Array, weights: Weights) -> tuple[sc.Array, sc.Array, sc.Array]:
    """The mean, the spread, and the centred values as a new array.

    The spread is safe to divide by: a constant column gets the median of the others.
    """
    share = shares(weights, len(values))
    mean = share @ values
    centred = values - mean
    if weights is None:
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values))
    else:
        deviation = np.sqrt(share @ np.square(centred))
    varies = deviation > _CONSTANT * np.abs(mean)
    if not varies.all():
        centred[:, ~varies] = 0
        deviation[~varies] = np.median(deviation[varies]) if varies.any() else 1.0
    return mean, deviation, centred
