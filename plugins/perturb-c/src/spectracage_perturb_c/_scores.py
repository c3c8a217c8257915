"""The yardsticks by which explainers are compared."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import spectracage as sc
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from spectracage.numerics import in_feature_order, spread

from spectracage_perturb_c._references import nearest_first
from spectracage_perturb_c._windows import chunks

_PATCHES, _PATCH_SHARE, _NEIGHBOURS = 100, 0.04, 8


def correlation(first: sc.Array, second: sc.Array) -> float:
    """Pearson's, or NaN if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else np.nan


def stability(runs: list[sc.Array]) -> float:
    """The mean correlation between the values of two seeds."""
    pairs = [correlation(*pair) for pair in combinations(runs, 2)]
    return float(np.mean(pairs)) if pairs else np.nan


def patches(features: int) -> sc.Array:
    """Runs of neighbouring bins along the whole spectrum, as masks ``(patches, features)``."""
    width = max(1, round(_PATCH_SHARE * features))
    starts = np.unique(np.linspace(0, features - width, _PATCHES).round())[:, None]
    return np.asarray((starts <= np.arange(features)) & (np.arange(features) < starts + width))


def patch_effects(
    output: Callable[[sc.Array], sc.Array], x: sc.Array, others: sc.Array
) -> sc.Array:
    """The rms change of the output when each patch of x is taken from one of ``others``."""
    base, masks = output(np.array([x]))[0], patches(len(x))
    changes = [output(np.where(masks, other, x)) - base for other in others]
    return np.asarray(np.sqrt(np.square(changes).mean(axis=0)))


def faithfulness(values: sc.Array, effects: sc.Array) -> float:
    """The rank correlation between the size of each patch's total value and its real effect."""
    return correlation(rankdata(np.abs(patches(len(values)) @ values)), rankdata(effects))


def neighbours(x: sc.Array, background: sc.Array) -> sc.Array:
    return background[nearest_first(x, background)[:_NEIGHBOURS]]


def nearest_distance(rows: sc.Array, background: sc.Array) -> float:
    """The median distance to the nearest other background row, in standardised features."""
    scale = spread(background)
    rows, background = rows / scale, background / scale
    nearest = []
    for part in chunks(len(rows), len(background)):
        distance = cdist(rows[part], background)
        nearest.append(distance.min(axis=1, where=distance > 0, initial=np.inf))
    return float(np.median(np.concatenate(nearest)))


def band_masks(bands: Any, rows: int, query: sc.Query) -> sc.Array:
    """``(rows, features)``, from masks or from ``(low, high)`` ranges on the axis, else of bins."""
    features = len(query.x)
    expected = f"a boolean mask of {features} bins, one for each spectrum, or (low, high) ranges"
    at = np.arange(features) if query.axis is None else query.axis
    try:
        given = np.asarray(in_feature_order(bands, query.feature_names))
        if given.dtype == bool:
            masks = np.broadcast_to(given, (rows, features))
        else:
            low, high = np.sort(np.atleast_2d(given).astype(float), axis=1).T[..., None]
            masks = np.broadcast_to(((low <= at) & (at <= high)).any(axis=0), (rows, features))
    except (TypeError, ValueError):
        raise sc.DataError(f"bands must be {expected}, got {bands!r:.80}.") from None
    if not masks.any():
        raise sc.DataError(
            f"bands cover no bin: the axis runs from {np.nanmin(at):g} to {np.nanmax(at):g}."
        )
    return masks


def weight_inside(values: sc.Array, mask: sc.Array) -> float:
    """The share of the positive values that lies inside the mask."""
    positive = np.maximum(values, 0)
    return float(positive[mask].sum() / positive.sum()) if positive.any() else np.nan
