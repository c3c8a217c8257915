"""Reading a model's own uncertainty out of what it returns."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
import spectracage as sc


def normal_quantiles(mean: sc.Array, sigma: sc.Array, levels: sc.Array) -> sc.Array:
    return np.asarray(mean + _probits(levels)[:, None, None] * sigma)


def _probits(levels: sc.Array) -> sc.Array:
    return np.array([NormalDist().inv_cdf(level) for level in levels])
