"""The range of values in which a cage has measured its errors."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import spectracage as sc

_RANGE_INDICATOR = "applicability.range"
_BELOW_ZERO = 3  # held-out errors
_RANGES: WeakKeyDictionary[sc.Cage, sc.Array] = WeakKeyDictionary()


def passable_range(cage: sc.Cage) -> sc.Array:
    """The least and the most that a prediction may be and still pass, ``(2, outputs)``."""
    if cage not in _RANGES:  # a service asks at every request
        _RANGES[cage] = _measured(cage)
    return _RANGES[cage].copy()


def _measured(cage: sc.Cage) -> sc.Array:
    if _RANGE_INDICATOR in cage.indicators:
        state = cage.state(_RANGE_INDICATOR)[1]
        least, most = state["least"], state["most"]
    else:
        usual = np.reshape(
            cage.model.predict(np.array(cage.background)), (-1, len(cage.target_names))
        )
        least, most = np.nanmin(usual, axis=0), np.nanmax(usual, axis=0)
    if (error := cage.held_out_error) is not None:
        # Where the range starts at zero, half of all blanks read below it, and are no novelty.
        least = np.where((least >= 0) & (least <= error), -_BELOW_ZERO * error, least)
    return np.array([least, most])
