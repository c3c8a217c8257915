"""Hotelling's T² against the Q residual: far along the training spectra's patterns, or off them."""

from __future__ import annotations

from collections.abc import Container, Mapping

import numpy as np
import spectracage as sc
from matplotlib.axes import Axes

from spectracage_report._plots._style import GREY, legend, log_scale, points, tidy

T2, Q = "applicability.t2", "applicability.q"
_LEVEL = 0.95
#: A limit is drawn only if rows lie this close to it on both sides, on the common scale.
_NEAR = 0.1
_FEW = 10


def has_t2_q(indicators: Container[str]) -> bool:
    return T2 in indicators and Q in indicators


def t2_q_of(values: Mapping[str, sc.Array]) -> sc.Array:
    """``(2, rows)``, from the indicators' values or risks."""
    if not has_t2_q(values):
        raise sc.ConfigError(f"This plot needs the indicators {T2} and {Q}. Add them to the cage.")
    return np.array([values[T2], values[Q]])


def draw(
    ax: Axes, sets: list[tuple[str, str, sc.Array]], values: sc.Array, risks: sc.Array
) -> None:
    """``sets`` holds (label, colour, T² and Q). ``values`` and ``risks`` place the two limits."""
    everything = np.hstack([pairs for *_, pairs in sets])
    for label, shade, pairs in sets:
        if 0 < pairs.shape[1] <= _FEW:  # or they would be lost among the rest
            ax.plot(*pairs, "o", ms=8, mec="white", color=shade, label=label, zorder=3)
        elif pairs.size:
            points(ax, pairs[0], pairs[1], everything.shape[1], color=shade, label=label)
    label = f"{_LEVEL:.0%} of calibration rows"
    for value, risk, line in zip(values, risks, (ax.axvline, ax.axhline), strict=True):
        near = np.abs(risk - _LEVEL) < _NEAR
        if (risk[near] <= _LEVEL).any() and (risk[near] >= _LEVEL).any():
            limit = float(np.interp(_LEVEL, np.sort(risk[near]), np.sort(value[near])))
            line(limit, color=GREY, linewidth=0.9, linestyle="--", label=label)
            label = "_drawn"
    log_scale(ax, "x", everything[0])
    log_scale(ax, "y", everything[1])
    tidy(ax, xlabel="Hotelling's T²", ylabel="Q residual")
    if everything.size:
        legend(ax, 2)
