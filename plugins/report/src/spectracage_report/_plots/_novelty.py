"""Hotelling's T² against the Q residual: far along the training spectra's patterns, or off them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import spectracage as sc
from matplotlib.axes import Axes

from spectracage_report._plots._style import GREY, legend, log_scale, points, tidy

T2, Q = "applicability.t2", "applicability.q"
_LEVEL = 0.95


def has_t2_q(values: Mapping[str, sc.Array]) -> bool:
    return T2 in values and Q in values


def t2_q_of(values: Mapping[str, sc.Array]) -> sc.Array:
    """``(2, rows)``, from the indicators' values."""
    if not has_t2_q(values):
        raise sc.ConfigError(f"This plot needs the indicators {T2} and {Q}. Add them to the cage.")
    return np.array([values[T2], values[Q]])


def draw(
    ax: Axes,
    sets: list[tuple[str, str, sc.Array]],
    values: Mapping[str, sc.Array],
    risks: Mapping[str, sc.Array],
) -> None:
    """``sets`` holds (label, colour, T² and Q). ``values`` and ``risks`` place the two limits."""
    everything = np.hstack([pairs for *_, pairs in sets])
    for label, shade, pairs in sets:
        if pairs.size:
            points(ax, pairs[0], pairs[1], everything.shape[1], color=shade, label=label)
    label = f"{_LEVEL:.0%} of calibration rows"
    for name, line in ((T2, ax.axvline), (Q, ax.axhline)):
        known = np.isfinite(values[name]) & np.isfinite(risks[name])
        levels, quantiles = np.sort(risks[name][known]), np.sort(values[name][known])
        if known.any() and levels[0] <= _LEVEL <= levels[-1]:
            limit = float(np.interp(_LEVEL, levels, quantiles))
            line(limit, color=GREY, linewidth=0.9, linestyle="--", label=label)
            label = "_drawn"
    log_scale(ax, "x", everything[0])
    log_scale(ax, "y", everything[1])
    tidy(ax, xlabel="Hotelling's T²", ylabel="Q residual")
    if everything.size:
        legend(ax, 2)
