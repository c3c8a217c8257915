"""Looking up tables in the array API standard, which has no ``interp`` or fancy indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import spectracage as sc
from spectracage.numerics import like, namespace


def gather(table: sc.Array, places: Any) -> Any:
    """``table[places]``, for places of any library that have two dimensions."""
    if isinstance(places, np.ndarray):
        return table.take(places, axis=0)
    xp = namespace(places)
    found = xp.take(like(table, places), xp.reshape(places, (-1,)), axis=0)
    return xp.reshape(found, (-1, places.shape[1], *table.shape[1:]))


def interpolate(values: Any, knots: Sequence[sc.Array], levels: Sequence[sc.Array]) -> sc.Array:
    """``np.interp`` of each column of ``values``, between that column's own knots and levels.

    The knots are searched in two steps, first for a block of them and then within it. That takes
    few operations, whatever the number of columns, which is what a recorded graph needs.
    """
    xp, columns = namespace(values), len(knots)
    side = math.isqrt(max(map(len, knots))) + 1
    starts, heights, slopes = np.zeros((3, columns, side * side))
    for column, (x, y) in enumerate(zip(knots, levels, strict=True)):
        starts[column, : len(x)], starts[column, len(x) :] = x, np.inf
        heights[column, : len(x)] = y
        slopes[column, : len(x) - 1] = np.diff(y) / np.diff(x)
    lowest, highest = (xp.asarray(np.array([x[end] for x in knots], float)) for end in (0, -1))
    values = xp.minimum(xp.maximum(values, lowest), highest)

    def passed(edges: Any) -> Any:
        return xp.sum(xp.astype(values[:, :, None] >= edges, xp.int64), axis=2)

    blocks = starts.reshape(columns, side, side)
    block = passed(xp.asarray(blocks[:, 1:, 0].copy())) + xp.asarray(side * np.arange(columns))
    knot = side * block + passed(gather(blocks.reshape(-1, side)[:, 1:].copy(), block))
    start, height, slope = (gather(table.ravel(), knot) for table in (starts, heights, slopes))
    result: sc.Array = height + (values - start) * slope
    return result
