"""How each training row's residual reaches a new prediction.

With head features φ, training row i moves output j by ``I_ij = K_i r_ij``, where r is the residual
in the encoded target space and ``K_i = 1/n + (φ − mean) · G_i``. Sums of squared influences are
then products of K² and r², and the rows × training × outputs tensor is never built.
"""

from collections.abc import Iterator

import numpy as np
import spectracage as sc
from spectracage.numerics import spread

_STORED_VALUES = 2**23  # of G, all of which is read to assess even one row
_FEWEST_ROWS, _MOST_ROWS = 1024, 8192
_SINGLE_FROM_VALUES = 2**21
_SINGLE_TOLERANCE = 1e-5
_CHUNK_VALUES = 2**20


def fit_kernel(context: sc.FitContext, limit: int | None) -> sc.State:
    """The kept training rows, and what their influences are computed from.

    ``rows`` are their positions, and each ``stands_for`` that many of the ``total``. ``squares``
    are r² in units of ``unit``², and ``size`` is their mean over the outputs.
    """
    if limit is None:
        width = len(context.head_system.mean)
        limit = min(max(_STORED_VALUES // width, _FEWEST_ROWS), _MOST_ROWS)
    return context.once((__name__, limit), lambda: _fit(context, limit))


def squared_kernel(kernel: sc.State, batch: sc.Batch) -> Iterator[tuple[slice, sc.Array]]:
    """Yield a few rows of the batch at a time, with their K², ``(rows, kept rows)``."""
    size = max(1, _CHUNK_VALUES // len(kernel["rows"]))
    for start in range(0, len(batch.X), size):
        rows = slice(start, start + size)
        values = _product(batch.head_features[rows], kernel["mean"], kernel["sensitivity"])
        values += 1 / kernel["total"]
        yield rows, np.square(values, out=values)


def choose_rows(importance: sc.Array, limit: int) -> tuple[sc.Array, sc.Array]:
    """``limit`` rows, and one over each one's chance of being chosen.

    Chances are proportional to importance, up to certainty. The uncertain rows are taken at equal
    steps of cumulative chance, in order of importance, so every level of it gets its due.
    """
    order = np.argsort(-importance, kind="stable")
    ranked = importance[order] + (1e-12 * importance.max() or 1.0)
    rest = np.cumsum(ranked[::-1])[::-1]
    certain = int(np.argmax(ranked[:limit] * (limit - np.arange(limit)) < rest[:limit]))
    chance = np.minimum(ranked * (limit - certain) / rest[certain], 1.0)
    chosen = np.searchsorted(np.cumsum(chance), np.arange(limit) + 0.5)
    return order[chosen], 1 / chance[chosen]


def _fit(context: sc.FitContext, limit: int) -> sc.State:
    system, residuals = context.head_system, context.head_residuals
    unit = spread(context.model.head.encode(context.y))
    unit = unit * (np.sqrt(np.square(residuals / unit).mean()) or 1.0)  # near 1, for float32
    squares = np.square(residuals / unit)
    size, total = squares.mean(axis=1), len(squares)
    rows, stands_for = np.arange(total), np.ones(total)
    if total > limit:
        # K_i² is at most the new row's leverage times row i's, which bounds what row i can add.
        rows, stands_for = choose_rows(system.leverages() * size, limit)
    sensitivity = _narrowest(system.sensitivity(rows), system.centred[:: -(-total // 16)])
    return {
        "rows": rows,
        "total": total,
        "mean": system.mean,
        "sensitivity": sensitivity,
        "unit": unit,
        "stands_for": stands_for.astype(sensitivity.dtype),
        "squares": (squares[rows] * stands_for[:, None]).astype(sensitivity.dtype),
        "size": size[rows].astype(sensitivity.dtype),
    }


def _narrowest(sensitivity: sc.Array, probes: sc.Array) -> sc.Array:
    """G in float32, if it is large and that leaves K on some training rows as it was."""
    if sensitivity.size < _SINGLE_FROM_VALUES:
        return np.ascontiguousarray(sensitivity)
    with np.errstate(over="ignore", invalid="ignore"):
        single = np.ascontiguousarray(sensitivity, dtype=np.float32)
        exact = probes @ sensitivity.T
        error = np.linalg.norm(probes.astype(np.float32) @ single.T - exact)
    harmless = error <= _SINGLE_TOLERANCE * np.linalg.norm(exact)
    return single if harmless else np.ascontiguousarray(sensitivity)


def _product(features: sc.Array, mean: sc.Array, sensitivity: sc.Array) -> sc.Array:
    centred = np.subtract(features, mean, out=np.empty(features.shape, sensitivity.dtype))
    return np.asarray(centred @ sensitivity.T)
