"""Gaussian windows, and the stretches of a spectrum that they may not leave."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any

import attrs
import numpy as np
import spectracage as sc

from spectracage_perturb_c._arguments import warn_and_note

DEFAULT_EPSILON = 4.0
#: A step along the axis this many times longer than those around it is a gap.
_GAP = 3.0
#: Below exp(-37) a weight is lost in rounding, and only slows the arithmetic.
_NEGLIGIBLE = 37.0
_CHUNK_VALUES = 2**20
#: A limit on a number of items that never binds before the one on their values does.
ANY_NUMBER = _CHUNK_VALUES


def chunks(count: int, values_each: int, most: int = ANY_NUMBER) -> list[slice]:
    """Split ``count`` items so that those handled together take a few megabytes, at most."""
    size = max(1, min(_CHUNK_VALUES // values_each, most))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def segments(features: int, axis: sc.Array | None, blocks: sc.Array | None) -> sc.Array:
    """Number the unbroken runs of bins, ``(features,)``.

    A run ends at a block boundary, at a gap, and where the axis turns back, as it does between
    overlapping instruments. An input that is not on the axis is a run by itself.
    """
    if axis is None and blocks is None:
        return np.zeros(features, dtype=int)
    breaks = np.zeros(features - 1, dtype=bool) if blocks is None else blocks[1:] != blocks[:-1]
    if axis is not None:
        steps = np.diff(axis)
        breaks |= np.isnan(steps)
        joined = np.flatnonzero(~breaks)
        steps = steps[joined]
        block = np.cumsum(breaks)[joined]  # each may run in a direction of its own
        steps *= np.where(np.bincount(block, np.sign(steps))[block] >= 0, 1, -1)
        breaks[joined] = (steps < 0) | (steps > _GAP * _usual(np.abs(steps)))
    return np.concatenate([[0], np.cumsum(breaks)])


def _usual(steps: sc.Array) -> sc.Array:
    """The median of each step and two on either side, which follows a change of resolution."""
    last = len(steps) - 1
    around = np.abs(np.arange(len(steps))[:, None] + np.arange(-2, 3))
    mirrored = np.abs(last - np.abs(last - around))
    usual = np.sort(steps[np.minimum(mirrored, last)], axis=1)[:, 2]
    return np.where(usual > 0, usual, np.inf)


@attrs.frozen(eq=False)
class Windows:
    """``w_m(j) = exp(-4 ln 2 (p_j - p_m)² / fwhm²)`` within the segment of ``m``, else 0."""

    position: sc.Array
    segment: sc.Array
    fwhm: float

    @classmethod
    def of(cls, query: sc.Query, epsilon: float, fwhm: float | None = None) -> Windows:
        """``fwhm`` is in the axis's units. Without it, the width is ``epsilon / 2`` bins."""
        if fwhm is not None:
            _check_fwhm(query, fwhm)
        axis = None if query.axis is None else np.asarray(query.axis, float).tobytes()
        blocks = None if query.blocks is None else tuple(query.blocks.tolist())
        return _on_grid(len(query.x), axis, blocks, epsilon, fwhm)

    @classmethod
    def single(cls, features: int) -> Windows:
        """Windows of one bin each."""
        return cls(np.zeros(features), np.arange(features), 1.0)

    def at(self, centres: sc.Array) -> sc.Array:
        """The windows around these bins, ``(centres, features)``."""
        is_small = len(self.segment) ** 2 <= _CHUNK_VALUES
        return self._all[centres] if is_small else self._around(centres)

    @cached_property
    def _all(self) -> sc.Array:
        return self._around(np.arange(len(self.segment)))

    def _around(self, centres: sc.Array) -> sc.Array:
        exponent = np.square((self.position - self.position[centres, None]) / self.fwhm)
        exponent *= -4 * np.log(2)
        near = (exponent > -_NEGLIGIBLE) & (self.segment == self.segment[centres, None])
        return np.asarray(np.exp(exponent, where=near, out=np.zeros_like(exponent)))

    @cached_property
    def total(self) -> sc.Array:
        """The sum of all windows at each bin. Divided by it, they sum to one."""
        bins = np.arange(len(self.segment))
        return np.concatenate([self.at(bins[p]).sum(axis=1) for p in chunks(len(bins), len(bins))])


def _check_fwhm(query: sc.Query, fwhm: float) -> None:
    if query.axis is None:
        raise sc.ConfigError(
            "fwhm is in the units of the axis, and these spectra have no axis. "
            "Give axis, or set the width in bins with epsilon."
        )
    steps = np.diff(np.unique(query.axis[np.isfinite(query.axis)]))
    if len(steps) and not steps.min() / 10 <= fwhm <= steps.sum():
        warn_and_note(
            query,
            f"fwhm is {fwhm:g}, but the bins are at least {steps.min():.3g} apart and span "
            f"{steps.sum():.3g}. Check that it is in the units of the axis.",
        )


@lru_cache(maxsize=1)
def _on_grid(
    features: int,
    axis: bytes | None,
    blocks: tuple[Any, ...] | None,
    epsilon: float,
    fwhm: float | None,
) -> Windows:
    """Spectra on one grid share their windows, which can cost more than a small network does."""
    position = None if axis is None else np.frombuffer(axis)
    segment = segments(features, position, None if blocks is None else np.array(blocks))
    segment.flags.writeable = False  # every explanation on this grid holds it
    if fwhm is None or position is None:
        return Windows(np.arange(features, dtype=float), segment, epsilon / 2)
    return Windows(np.nan_to_num(position), segment, fwhm)
