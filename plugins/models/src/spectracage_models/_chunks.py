"""Working through many rows in bounded memory."""

from collections.abc import Callable

import numpy as np
import spectracage as sc

#: The models that a cage holds while it is fitted: one, and one without each fold or pair of folds.
REFITS = 16


def in_chunks(function: Callable[[sc.Array], sc.Array], X: sc.Array, rows: int) -> sc.Array:
    """``function(X)``, given at most ``rows`` rows at a time."""
    if len(X) <= rows:
        return function(X)
    return np.concatenate([function(X[start : start + rows]) for start in range(0, len(X), rows)])
