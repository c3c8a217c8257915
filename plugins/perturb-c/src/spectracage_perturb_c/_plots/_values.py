"""One value for each bin: slopes, contributions, and slopes at several widths."""

from __future__ import annotations

import numpy as np
import spectracage as sc
from matplotlib import colormaps
from matplotlib.axes import Axes

from spectracage_perturb_c._plots._canvas import (
    BLUE,
    GREY,
    INK,
    RED,
    Contributions,
    Grid,
    axes,
    chosen,
    context,
    split,
)
from spectracage_perturb_c._scan import WidthScan
from spectracage_perturb_c._windows import segments

#: Past this ρ, more of a response's variance lies in its bend than in its slope.
_BENT = 1.0
_MOST_ERROR_BARS = 200


def slopes(
    result: sc.Explanation,
    ax: Axes | None,
    output: int | str | None = None,
    contributions: Contributions | None = None,
    log: bool | None = None,
) -> Axes:
    ax, _, grid, index = _bars(result, ax, output, contributions, log, "change in {} per σ")
    bent = (result.arrays["nonlinearity"][:, index] > _BENT) & np.isfinite(grid.at)
    if bent.any():
        style = {"color": INK, "mfc": "white", "ms": 3.5, "label": "more bent than sloped (ρ > 1)"}
        ax.plot(grid.at[bent], result.values[bent, index], "o", **style)  # type: ignore[arg-type]
        ax.legend(frameon=False, fontsize=8)
    return ax


def contrast(
    result: sc.Explanation,
    ax: Axes | None,
    output: int | str | None = None,
    contributions: Contributions | None = None,
    log: bool | None = None,
) -> Axes:
    ax, spectrum, grid, index = _bars(result, ax, output, contributions, log, "contribution to {}")
    references = result.arrays["references"][result.arrays["used"][:, index]]
    grid.line(spectrum, references.mean(axis=0), "mean reference", color=GREY, zorder=1)
    spectrum.legend(frameon=False, fontsize=8)
    return ax


def scan(
    result: WidthScan, ax: Axes | None, output: int | str | None = None, log: bool | None = None
) -> Axes:
    ax, first = axes(ax, height=4), result.explanations[0]
    segment = first.arrays.get("segment", segments(len(first.values), first.axis, None))
    grid, (index, name) = Grid.of(first, segment, log), chosen(first.output_names, output)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(result.widths)))
    for width, values, colour in zip(result.widths, result.values, colours, strict=True):
        grid.line(ax, values[:, index], f"{width:g}", color=colour)
    grid.frame(ax)
    ax.axhline(0, color=INK, linewidth=0.6)
    ax.set_ylabel(f"{name}: {first.info.get('label', 'value')}")
    ax.legend(title=result.option, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _bars(
    result: sc.Explanation,
    ax: Axes | None,
    output: int | str | None,
    contributions: Contributions | None,
    log: bool | None,
    label: str,
) -> tuple[Axes, Axes, Grid, int]:
    index, name = chosen(result.output_names, output)
    grid, above = Grid.of(result, result.arrays["segment"], log), 1 + (contributions is not None)
    ax = axes(ax, height=3.7 + 0.9 * above)
    strips, beside = split(ax, above, grid.aside_width)
    context(strips, grid, result, contributions)
    values, error = result.values[:, index], result.arrays["error"][:, index]

    def draw(panel: Axes, bins: sc.Array, at: sc.Array, edges: sc.Array) -> None:
        panel.stairs(np.maximum(values[bins], 0), edges, fill=True, color=RED, alpha=0.85)
        panel.stairs(np.minimum(values[bins], 0), edges, fill=True, color=BLUE, alpha=0.85)
        low, high = values[bins] - error[bins], values[bins] + error[bins]
        panel.vlines(at, low, high, INK, lw=0.7 * min(1, _MOST_ERROR_BARS / len(values)))
        panel.axhline(0, color=INK, linewidth=0.6)

    for run in grid.runs:
        draw(ax, run, grid.at[run], grid.edges(run))
    grid.frame(ax)
    if count := len(grid.off_axis):
        grid.frame_aside(beside[0], ax, result.feature_names)
        draw(beside[0], grid.off_axis, np.arange(count), np.arange(count + 1) - 0.5)
    low, high = min((values - error).min(), 0), max((values + error).max(), 0)
    margin = 0.06 * (high - low) or 1
    ax.set(ylabel=label.format(name), ylim=(low - margin, high + margin))
    return ax, strips[0], grid, index
