"""The spectra that contrast compares x with."""

from __future__ import annotations

from typing import Any

import numpy as np
import spectracage as sc
from spectracage.numerics import spread

from spectracage_perturb_c._windows import chunks

_SURVEY_ROWS = 200
#: For each reference wanted, how many of the nearest rows are tried at a time.
_TRIED = 4


def reference_rows(given: Any, query: sc.Query) -> sc.Array:
    """The user's references as ``(rows, features)``, with named columns in the order of x's."""
    if hasattr(given, "to_frame") and np.ndim(given) == 1:
        given = given.to_frame().T
    if not isinstance(given, sc.Dataset):
        try:
            given = sc.Dataset(given if np.ndim(given) == 2 else np.atleast_2d(given))
        except (ValueError, sc.DataError) as error:
            raise sc.DataError(f"references must be a count or rows of spectra: {error}") from None
    rows, theirs, ours = given.X, given.feature_names, query.feature_names
    if rows.shape[1] != len(query.x) or not len(rows) or not np.isfinite(rows).all():
        raise sc.DataError(
            f"references must be finite spectra of {len(query.x)} features, like x, "
            f"got shape {rows.shape} with {(~np.isfinite(rows)).sum()} missing values."
        )
    if theirs is None or ours is None:
        return np.asarray(rows)
    places = {name: place for place, name in enumerate(theirs)}
    if missing := [name for name in ours if name not in places]:
        raise sc.DataError(f"references lack the feature {missing[0]!r}. Name them as x's are.")
    return np.asarray(rows[:, [places[name] for name in ours]])


def nearest_first(x: sc.Array, background: sc.Array) -> sc.Array:
    """The order of the background's rows by distance from x, with any copy of x last."""
    scale = spread(_survey(background))
    distance = np.concatenate(
        [
            np.square((background[part] - x) / scale).sum(axis=1)
            for part in chunks(*background.shape)
        ]
    )
    return np.argsort(np.where(distance > 0, distance, np.inf), kind="stable")


def across_median(
    model: sc.Model, x: sc.Array, background: sc.Array, count: int, judged: sc.Array
) -> tuple[sc.Array, sc.Array]:
    """For each output, the nearest rows whose ``judged`` output is across the median from x's.

    They come with a mask ``(rows, outputs)`` of what each one serves.
    """
    outputs = model.predict(np.vstack([x, _survey(background)]))[:, judged]
    median = np.median(outputs[1:], axis=0)
    side, order = np.where(outputs[0] >= median, 1, -1), nearest_first(x, background)
    across = np.zeros((0, len(judged)), dtype=bool)
    while len(across) < len(order) and across.sum(axis=0).min() < count:
        rows = order[len(across) : len(across) + _TRIED * count]
        outputs = model.predict(background[rows])[:, judged]
        across = np.vstack([across, side * (outputs - median) <= 0])
    across[:, ~across.any(axis=0)] = True  # rounding can exclude every row of a constant output
    used = across & (across.cumsum(axis=0) <= count)
    kept = np.flatnonzero(used.any(axis=1))
    return background[order[kept]], used[kept]


def safest_nearby(model: sc.Model, x: sc.Array, background: sc.Array, count: int) -> sc.Array:
    """The nearest rows from the safer half of x's neighbours."""
    near = background[nearest_first(x, background)[: 2 * _TRIED * count]]
    risk = model.predict(np.vstack([x, near]))[1:, 0]
    return np.asarray(near[np.argsort(risk > np.median(risk), kind="stable")[:count]])


def _survey(background: sc.Array) -> sc.Array:
    return background[:: -(-len(background) // _SURVEY_ROWS)]
