"""Reductions for any array library, in the form that is quickest on NumPy."""

import numpy as np
from spectracage.numerics import AnyArray, namespace

_RUN = 16
_RUNNING = np.triu(np.ones((_RUN, _RUN)))
_FEW_VALUES = 2**13


def dot(first: AnyArray, second: AnyArray) -> AnyArray:
    """The dot product of each pair of rows."""
    return namespace(first).vecdot(first, second)


def stacked(rows: list[AnyArray]) -> AnyArray:
    xp = namespace(rows[0])
    return np.array(rows) if xp is np else xp.stack(rows)


def largest(values: AnyArray, axis: int) -> AnyArray:
    xp = namespace(values)
    return np.maximum.reduce(values, axis) if xp is np else xp.max(values, axis=axis)


def smallest(values: AnyArray) -> AnyArray:
    """Of each row."""
    xp = namespace(values)
    return np.minimum.reduce(values, 1) if xp is np else xp.min(values, axis=1)


def running_sums(values: AnyArray) -> AnyArray:
    """Along each row. NumPy adds one value at a time, so short runs are summed by a product."""
    xp = namespace(values)
    if xp is not np or values.size < _FEW_VALUES:
        return xp.cumulative_sum(values, axis=1)
    rows, bins = values.shape
    runs = np.zeros((rows, -(-bins // _RUN), _RUN))
    runs.reshape(rows, -1)[:, :bins] = values
    totals = runs.reshape(-1, _RUN) @ _RUNNING[:, -1].copy()
    runs[:, 1:, 0] += totals.reshape(rows, -1)[:, :-1].cumsum(axis=1)
    return (runs.reshape(-1, _RUN) @ _RUNNING).reshape(rows, -1)[:, :bins]


def at_columns(values: AnyArray, columns: AnyArray) -> AnyArray:
    """From each row of ``values``, those at that row of ``columns``."""
    xp = namespace(values)
    if xp is np:
        return values[np.arange(len(values))[:, None], columns]
    return xp.take_along_axis(values, columns, axis=1)
