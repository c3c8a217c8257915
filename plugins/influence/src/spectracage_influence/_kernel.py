"""How each training row's residual reaches a new prediction.

With head features φ, training row i moves output j by ``I_ij = K_i r_ij``, where r is the residual
in the encoded target space and ``K_i = 1/n + (φ − mean) · G_i``. Sums of squared influences are
then products of K² and r², and the rows × training × outputs tensor is never built.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, spread
from spectracage_models import head_residuals, head_system

_STORED_VALUES = 2**23  # of G, all of which is read to assess even one row
_FEWEST_ROWS, _MOST_ROWS = 1024, 8192
_SINGLE_FROM_VALUES = 2**21
_SINGLE_TOLERANCE = 1e-5
_CHUNK_VALUES, _MOST_CHUNK_ROWS = 2**16, 512


def fit_kernel(context: sc.FitContext, limit: int | None) -> sc.State:
    """The kept training rows, and what their influences are computed from.

    ``rows`` are their positions, and each ``stands_for`` that many of the ``total``. ``size``
    is the mean of r² over the standardised outputs.
    """
    if limit is None:
        width = len(head_system(context).mean)
        limit = min(max(_STORED_VALUES // width, _FEWEST_ROWS), _MOST_ROWS)
    return context.once((__name__, limit), lambda: _fit(context, limit))


def head_features(batch: sc.Batch) -> AnyArray:
    """If they are linear in the rows, as those of PLS are, they come from the shared product."""
    model: Any = batch.model
    if hasattr(model, "head_projected"):
        return model.head_projected(batch.project(model.projection))
    return batch.head_features


def squared_influences(kernel: sc.State, batch: sc.Batch) -> Iterator[tuple[slice, AnyArray]]:
    """Yield a few rows of the batch at a time, with I²'s mean over outputs, ``(rows, kept)``."""
    kept, width = kernel["sensitivity"].shape
    # With a narrow head the product is cheap, and what counts is that K stays in the cache.
    size = max(1, _CHUNK_VALUES // kept, min(width, _MOST_CHUNK_ROWS))
    xp, features = batch.xp, head_features(batch)
    size = size if xp is np else features.shape[0]
    sensitivity = like(kernel["sensitivity"], features)
    centred = xp.astype(features - like(kernel["mean"], features), sensitivity.dtype, copy=False)
    for start in range(0, features.shape[0], size):
        rows = slice(start, min(start + size, features.shape[0]))
        values = centred[rows, :] @ sensitivity.T
        values += 1 / int(kernel["total"])
        values *= values
        values *= like(kernel["size"], features)
        yield rows, values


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


def scaled_squares(context: sc.FitContext) -> tuple[sc.Array, sc.Array]:
    """A unit for each output, and r² in it. They are near 1, which suits float32."""
    residuals = head_residuals(context)
    unit = spread(sc.capability(context.model, sc.HasHead).head.encode(context.y))
    unit = unit * (np.sqrt(np.square(residuals / unit).mean()) or 1.0)
    return unit, np.square(residuals / unit)


def _fit(context: sc.FitContext, limit: int) -> sc.State:
    system, size = head_system(context), scaled_squares(context)[1].mean(axis=1)
    total = len(size)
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
        "stands_for": stands_for.astype(sensitivity.dtype),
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
