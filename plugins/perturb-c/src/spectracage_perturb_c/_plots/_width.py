"""Whether a window suits the spectra."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import spectracage as sc
from matplotlib.axes import Axes

from spectracage_perturb_c._plots._canvas import (
    BLUE,
    GOLD,
    GREY,
    INK,
    RED,
    Grid,
    axes,
    indices,
    split,
)
from spectracage_perturb_c._width import WidthFit, window_at


def width(
    result: WidthFit, ax: Axes | None, style: str = "matrix", bins: Sequence[int] | None = None
) -> Axes:
    """Bins are evenly spaced here, as the window is, and labelled by their place on the axis."""
    if style not in ("matrix", "profiles"):
        raise sc.ConfigError(f"style must be 'matrix' or 'profiles', got {style!r}.")
    if style == "matrix" and bins is None:
        return _matrix(result, axes(ax, 6.8, 5.8))
    chosen = (
        _examples(result) if bins is None else dict.fromkeys(indices(bins, len(result.misfit)), "")
    )
    ax = axes(ax, 7.5, 1.4 + 1.6 * len(chosen))
    strips, _ = split(ax, len(chosen) - 1, height=1)
    panels = [*reversed(strips), ax]
    for panel, (centre, words) in zip(panels, chosen.items(), strict=True):
        _profile(result, panel, centre, words)
    ax.set_xlabel(_label_bins(result, ax.xaxis))
    panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
    return ax


def _examples(result: WidthFit) -> dict[int, str]:
    fitted = result.shown[np.isfinite(result.misfit[result.shown])]
    order = fitted[np.argsort(result.misfit[fitted])].tolist()
    return {order[0]: "best fit\n", order[len(order) // 2]: "typical\n", order[-1]: "worst fit\n"}


def _profile(result: WidthFit, panel: Axes, centre: int, words: str) -> None:
    """One bin's correlation with all others, under the window around it."""
    row = int(np.abs(result.shown - centre).argmin())
    centre, along = result.shown[row], np.linspace(0, len(result.misfit) - 1, 1000)
    panel.plot(result.shown, result.correlation[row], ".", color=BLUE, ms=4, label="correlation")
    label = f"the window, ε = {result.epsilon:.3g}"
    panel.plot(along, window_at(along - centre, result.epsilon), color=INK, lw=1, label=label)
    panel.axhline(0.5, color=GREY, linestyle="--", linewidth=0.8, label="one half")
    panel.plot(centre, 1, "o", color=RED, ms=5)
    on_axis = result.axis is not None and np.isfinite(result.axis[centre])
    place = f"{result.axis[centre]:.4g} {result.axis_unit or ''}" if on_axis else f"bin {centre}"  # type: ignore[index]
    panel.set(ylim=(-1.05, 1.1), ylabel=f"{words}{place}")


def _label_bins(result: WidthFit, *sides: Any) -> str:
    if result.axis is not None and np.isfinite(result.axis).any():
        on = np.flatnonzero(np.isfinite(result.axis))
        ticks = np.unique(on[np.linspace(0, len(on) - 1, 7).astype(int)])
        for side in sides:
            side.set_ticks(
                ticks, [f"{at:.{3 if abs(at) < 100 else 5}g}" for at in result.axis[ticks]]
            )
    return Grid.of(result, np.zeros(len(result.misfit)), log=False).label


def _matrix(result: WidthFit, ax: Axes) -> Axes:
    features, shown, title = len(result.per_bin), result.correlation, "correlation"
    if result.raw_correlation is not None:
        shown = np.where(np.tri(len(shown), dtype=bool), result.raw_correlation, shown)
        title += ": as given above the diagonal, normalised below"
    ends, bins = (-0.5, features - 0.5), np.arange(features)
    image = ax.imshow(shown, "RdBu_r", vmin=-1, vmax=1, origin="lower", extent=ends * 2)
    half = result.epsilon / 4
    label = f"half maximum of the window, ε = {result.epsilon:.3g}"
    ax.plot(bins, bins + half, "--", color=INK, linewidth=1, label=label)
    ax.plot(bins, bins - half, "--", color=INK, linewidth=1)
    poor = result.poor
    label = f"described badly ({len(poor)} bins)"
    ax.plot(poor, poor, "o", color=GOLD, mec=INK, mew=0.3, ms=4, label=label)
    name = _label_bins(result, ax.xaxis, ax.yaxis)
    ax.set(xlim=ends, ylim=ends, xlabel=name, ylabel=name)
    ax.figure.colorbar(image, ax=ax, label=title, shrink=0.8)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=8)
    return ax
