"""The finite-sample quantile behind conformal prediction."""

import math

import numpy as np

from spectracage._base.arrays import Array
from spectracage._base.errors import DataError

_ROUNDING = 1e-9  # 0.8 * 10 is a hair above 8 in binary


def conformal_rows_needed(level: float) -> int:
    """The fewest scores for which ``conformal_quantile`` exists."""
    return max(1, math.ceil(level / (1 - level) - _ROUNDING))


def conformal_quantile(scores: Array, level: float) -> Array:
    """The ``ceil((n + 1) * level)``-th smallest score along the first axis.

    A new, exchangeable score is at most this with probability at least ``level``.
    """
    rank = max(1, math.ceil((len(scores) + 1) * level - _ROUNDING))
    if rank > len(scores):
        raise DataError(
            f"A level of {level:g} needs at least {conformal_rows_needed(level)} calibration rows, "
            f"got {len(scores)}. Add rows or lower the level."
        )
    return np.asarray(np.partition(scores, rank - 1, axis=0)[rank - 1])
