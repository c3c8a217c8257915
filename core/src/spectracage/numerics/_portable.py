"""What scoring code needs beyond the array API standard."""

from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from spectracage import _elsewhere
from spectracage._base import Array

#: An array of any library that follows the standard.
AnyArray = Any


def namespace(array: Any) -> Any:
    """The array API namespace of an array.

    Parameters
    ----------
    array : array
        An array of any array API library.

    Returns
    -------
    module
        Its library's functions: NumPy itself for a NumPy array.
    """
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def like(constant: Any, rows: AnyArray) -> AnyArray:
    """Move part of a state to the array library and the device of some rows.

    Parameters
    ----------
    constant : array
        A NumPy array.
    rows : array
        An array of any array API library.

    Returns
    -------
    array
        The constant, ready to be combined with the rows.
    """
    if isinstance(rows, np.ndarray):
        return constant
    constant = np.require(constant, requirements="C")  # torch takes no reversed view
    return array_namespace(rows).asarray(constant, device=device(rows), copy=True)


def may_hold(condition: AnyArray) -> bool:
    """Say whether to do work that only some rows need. It must do the other rows no harm.

    Parameters
    ----------
    condition : array of bool
        Where the work is needed.

    Returns
    -------
    bool
        False if it is NumPy's and holds nowhere. The values of other arrays are not looked at.
    """
    return not isinstance(condition, np.ndarray) or bool(np.count_nonzero(condition))


def row_means(values: AnyArray) -> AnyArray:
    """Average each row. For a few columns, this is several times as quick as ``mean``.

    Parameters
    ----------
    values : (n, columns)
        An array of any array API library.

    Returns
    -------
    (n,)
        The means.
    """
    return values @ like(_shares(values.shape[1]), values)


@cache
def _shares(count: int) -> Array:
    return np.full(count, 1 / count)


def interpolate(values: Array, knots: Sequence[Array], levels: Sequence[Array]) -> AnyArray:
    """``np.interp`` of each column of ``values``, between that column's own knots and levels.

    Parameters
    ----------
    values : (n, columns)
        The points to interpolate at, in any array API library.
    knots, levels : sequence of arrays
        For each column, the rising positions and the function's values there.

    Returns
    -------
    (n, columns)
        The interpolated values.
    """
    if not isinstance(values, np.ndarray):
        return _elsewhere.interpolate(values, knots, levels)
    return np.array([*map(np.interp, values.T, knots, levels)]).T


def normal_quantile(probability: Array) -> AnyArray:
    """The inverse of the standard normal distribution function, to six digits.

    Parameters
    ----------
    probability : (n, ...)
        Values between 0 and 1, in any array API library.

    Returns
    -------
    (n, ...)
        The quantile of each.
    """
    xp, (probabilities, quantiles) = namespace(probability), _normal_table()
    found = interpolate(xp.reshape(probability, (-1, 1)), [probabilities], [quantiles])
    return xp.reshape(found, (-1, *probability.shape[1:]))


@cache
def _normal_table() -> tuple[Array, Array]:
    quantiles = np.linspace(-6, 6, 4097)
    return np.array([*map(NormalDist().cdf, quantiles.tolist())]), quantiles


def broadcast_like(rows: Array, values: Array) -> AnyArray:
    """Spread some values over the shape of the rows.

    Parameters
    ----------
    rows : array
        An array of any array API library.
    values : array
        A NumPy array that broadcasts to their shape.

    Returns
    -------
    array
        The values with that shape and in that library, where possible as a view.
    """
    if isinstance(rows, np.ndarray):
        return np.broadcast_to(values, rows.shape)
    return namespace(rows).zeros_like(rows) + like(values, rows)
