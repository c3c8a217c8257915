"""What every model that is linear in the spectrum shares."""

from __future__ import annotations

import numpy as np
import spectracage as sc


def constant_gradients(weights: sc.Array, X: sc.Array) -> sc.Array:
    """``weights`` for every row, as a view that takes no memory."""
    return np.broadcast_to(weights, (len(X), *weights.shape))


def affine(X: sc.Array, weights: sc.Array, bias: sc.Array) -> sc.Array:
    """``X @ weights + bias``, in one pass over ``X``."""
    values: sc.Array = X @ weights
    values += bias
    return values
