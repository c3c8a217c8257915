"""Whether a window suits the spectra, and whether probes stay among them."""

from __future__ import annotations

from itertools import cycle

import numpy as np
import spectracage as sc
from matplotlib.axes import Axes

from spectracage_perturb_c._compare import Comparison
from spectracage_perturb_c._plots._canvas import (
    GOLD,
    INK,
    PALETTE,
    Grid,
    axes,
    plain_log,
)
from spectracage_perturb_c._width import WidthFit


def width(result: WidthFit, ax: Axes | None) -> Axes:
    """Bins are evenly spaced here, as the window is, and labelled by their place on the axis."""
    ax, features = axes(ax, 6.8, 5.8), len(result.per_bin)
    ends, bins = (-0.5, features - 0.5), np.arange(features)
    image = ax.imshow(
        result.correlation, "RdBu_r", vmin=-1, vmax=1, origin="lower", extent=ends * 2
    )
    half = result.epsilon / 4
    label = f"half maximum of the window, ε = {result.epsilon:.3g}"
    ax.plot(bins, bins + half, "--", color=INK, linewidth=1, label=label)
    ax.plot(bins, bins - half, "--", color=INK, linewidth=1)
    poor = result.poor
    label = f"described badly ({len(poor)} bins)"
    ax.plot(poor, poor, "o", color=GOLD, mec=INK, mew=0.3, ms=4, label=label)
    name = Grid.of(result, np.zeros(features), log=False).label
    if result.axis is not None and np.isfinite(result.axis).any():
        on = np.flatnonzero(np.isfinite(result.axis))
        ticks = np.unique(on[np.linspace(0, len(on) - 1, 7).astype(int)])
        labels = [f"{at:.{3 if abs(at) < 100 else 5}g}" for at in result.axis[ticks]]
        ax.set_xticks(ticks, labels)
        ax.set_yticks(ticks, labels)
    ax.set(xlim=ends, ylim=ends, xlabel=name, ylabel=name)
    ax.figure.colorbar(image, ax=ax, label="correlation", shrink=0.8)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=8)
    return ax


def probes(result: Comparison, ax: Axes | None, against: str = "residual") -> Axes:
    """The first principal component against the ``"residual"``, or the ``"second"`` one."""
    if against not in ("residual", "second"):
        raise sc.ConfigError(f"against must be 'residual' or 'second', got {against!r}.")
    if not result.projection:
        raise sc.DataError("Drawing the probes takes background spectra. Give them to compare().")
    ax, column = axes(ax, 6.4, 5.4), 2 if against == "residual" else 1
    background, x = result.projection["background"], result.projection["x"]
    ax.plot(*background[:, [0, column]].T, ".", color="#c4c4c4", ms=4, label="training spectra")
    clouds = result.projection["probes"]
    for (label, rows), colour, marker in zip(clouds.items(), cycle(PALETTE), cycle("^vsDo")):
        share = result.scores[label]["in_distribution"]
        ax.plot(
            *rows[:, [0, column]].T,
            marker,
            color=colour,
            ms=4,
            mew=0,
            alpha=0.6,
            zorder=2 + 1 / (1 + rows.std(axis=0).sum()),  # a tight cloud lies on top
            label=f"{label}: {share:.0%} in distribution",
        )
    ax.plot(x[0], x[column], "+", color=INK, ms=14, mew=1.3, zorder=4, label="the spectrum")
    ax.set(xlabel="first principal component", ylabel="second principal component")
    if against == "residual":
        ax.set_ylabel("distance from the leading components (√Q)")
        distances = np.concatenate([rows[:, 2] for rows in (background, *clouds.values())])
        if distances.max() > 10 * distances.min() > 0:
            ax.set_yscale("log")
            plain_log(ax.yaxis, distances.min(), distances.max())
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=8)
    return ax
