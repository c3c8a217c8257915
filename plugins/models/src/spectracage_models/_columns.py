"""Matching the data's columns to those that a model was fitted on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import spectracage as sc


def positions(wanted: Sequence[str], offered: Sequence[str]) -> sc.Array | None:
    """Where each of the model's features is in the data, or None if all are in place."""
    if list(wanted) == list(offered):
        return None
    places = {name: place for place, name in enumerate(offered)}
    missing = [name for name in wanted if name not in places]
    if missing:
        raise sc.DataError(
            f"The model was fitted on named columns, and the data lacks {len(missing)} of its "
            f"{len(wanted)} ({', '.join(missing[:3])}{', ...' * (len(missing) > 3)}); the data's "
            f"run from {offered[0]} to {offered[-1]}. Rename them, or resample onto its grid."
        )
    return np.array([places[name] for name in wanted])


def select(X: sc.Array, columns: sc.Array | None, expected: int | None) -> sc.Array:
    """The model's columns as a new array, which it is free to overwrite."""
    chosen = np.array(X) if columns is None else np.asarray(X).take(columns, axis=1)
    if expected not in (None, chosen.shape[1]):
        raise sc.ModelError(
            f"The model was fitted on {expected} features, and the data has {chosen.shape[1]}. "
            "Give spectra as rows, on the model's wavelength grid."
        )
    return chosen
