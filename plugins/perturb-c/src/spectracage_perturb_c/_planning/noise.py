"""How the noise of a spectrum falls with visits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np
import spectracage as sc
from numpy.typing import ArrayLike
from spectracage.numerics import in_feature_order

PerBin: TypeAlias = ArrayLike | Mapping[Any, ArrayLike]


@attrs.frozen(eq=False)
class Noise:
    """``max(single / √visits, floor)``; all ``(features,)``. ``fixed`` visits are NaN if free."""

    single: sc.Array
    floor: sc.Array
    fixed: sc.Array

    @classmethod
    def of(
        cls,
        query: sc.Query,
        instruments: sc.Array | None,
        sigma: PerBin | None,
        floor: PerBin,
        visits: PerBin | None,
    ) -> Noise:
        features, floor = len(query.x), in_feature_order(floor, query.feature_names)
        single = query.sigma if sigma is None else _per_bin(sigma, "sigma", instruments, features)
        floors = _per_bin(floor, "floor", instruments, features, absent=0.0)
        fixed = np.full(features, np.nan)
        if visits is not None:
            fixed = _per_bin(visits, "visits", instruments, features, absent=np.nan)
            if (fixed < 1).any():
                raise sc.ConfigError(f"visits must be at least 1, got {np.nanmin(fixed):g}.")
        if query.axis is not None and not np.isnan(query.axis).all():
            off_axis = np.isnan(query.axis)  # a prior is no better known for observing again
            fixed = np.where(off_axis, 1, fixed)
            if np.isscalar(floor):
                floors = np.where(off_axis, 0, floors)
        if not (single.any() or floors.any()):
            raise sc.DataError("sigma is zero for every feature, so there is no noise to plan for.")
        return cls(single, floors, fixed)

    def after(self, visits: float) -> sc.Array:
        counts = np.where(np.isnan(self.fixed), visits, self.fixed)
        return np.asarray(np.maximum(self.single / np.sqrt(counts), self.floor))


def _per_bin(
    given: PerBin,
    name: str,
    instruments: sc.Array | None,
    features: int,
    absent: float | None = None,
) -> sc.Array:
    if not isinstance(given, Mapping):
        return _sizes(given, name, features)
    if instruments is None:
        raise sc.ConfigError(f"{name} is given per instrument, so give each bin's in instruments.")
    known, named = set(instruments.tolist()), set(map(str, given))
    if named - known or (absent is None and known - named):
        raise sc.ConfigError(
            f"{name} names the instruments {', '.join(sorted(named))}, "
            f"but the spectrum has {', '.join(sorted(known))}."
        )
    values = np.full(features, absent or 0.0)
    for label, value in given.items():
        bins = instruments == str(label)
        values[bins] = _sizes(value, f"{name} of {label}", int(bins.sum()))
    return values


def _sizes(given: ArrayLike, name: str, count: int) -> sc.Array:
    try:
        values = np.broadcast_to(np.asarray(given, dtype=float), (count,))
    except (TypeError, ValueError):
        raise sc.DataError(
            f"{name} must be one number or {count} numbers, got {given!r:.60}."
        ) from None
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        raise sc.DataError(f"{name} must be finite and not negative, got {values[bad][0]}.")
    return values
