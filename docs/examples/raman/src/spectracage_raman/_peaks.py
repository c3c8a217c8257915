"""Finding the peaks of a spectrum, and moving one."""

from itertools import pairwise

import attrs
import numpy as np
import spectracage as sc
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks


@attrs.frozen(eq=False)
class Peak:
    """``bins`` are the features that it spans, by rising wavenumber; ``top`` is the highest."""

    top: int
    fwhm: float
    bins: sc.Array

    def moved(self, x: sc.Array, axis: sc.Array, shift: float) -> sc.Array:
        """The spectrum with this peak ``shift`` further along the axis, on the same baseline."""
        at, height = axis[self.bins], x[self.bins]
        baseline = np.interp(at, at[[0, -1]], height[[0, -1]])
        profile = CubicSpline(at, height - baseline)
        probe = x.copy()
        probe[self.bins] = baseline + profile(np.clip(at - shift, at[0], at[-1]))
        return probe


def peaks_of(x: sc.Array, axis: sc.Array, least: sc.Array, reach: float) -> list[Peak]:
    """The peaks of prominence ``least`` or more. Two neighbours part at the dip between them."""
    order = np.argsort(axis)[: np.isfinite(axis).sum()]  # features off the axis sort last
    at, height = axis[order], x[order]
    tops, found = find_peaks(height, prominence=(least[order], None), width=0)
    dips = [left + int(height[left:right].argmin()) for left, right in pairwise(tops)]
    edges = [0, *dips, len(at) - 1]
    places = np.arange(len(at))
    widths = np.interp(found["right_ips"], places, at) - np.interp(found["left_ips"], places, at)
    peaks = []
    for top, fwhm, (first, last) in zip(tops, widths, pairwise(edges), strict=False):
        near = (np.abs(at - at[top]) <= reach * fwhm) | (np.abs(places - top) <= 1)
        bins = order[near & (first <= places) & (places <= last)]
        peaks.append(Peak(int(order[top]), float(fwhm), bins))
    return peaks
