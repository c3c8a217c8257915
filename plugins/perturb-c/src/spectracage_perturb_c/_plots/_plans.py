"""The planner's results."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from spectracage_perturb_c._planning.ranking import Ranking
from spectracage_perturb_c._planning.results import Plan, headline
from spectracage_perturb_c._plots._canvas import (
    BLUE,
    GOLD,
    GREY,
    INK,
    RED,
    Grid,
    axes,
    plain_log,
    split,
)

_MOST_TARGETS = 30


def plan(result: Plan, ax: Axes | None, log: bool | None = None) -> Axes:
    """Noise per bin against its limits or, with no tolerance, what it does to the output."""
    ax, arrays = axes(ax, 9, 4.2), result.arrays
    grid = Grid.of(result, arrays["segment"], log)
    if result.allowed is not None:
        largest = result.largest_sigma
        marked = np.where(np.isnan(largest), arrays["sigma"], largest)
        grid.line(ax, arrays["sigma_single"], "one visit", color=GREY)
        grid.line(ax, arrays["sigma"], "most tried" if result.problem else "planned", color=BLUE)
        if np.isfinite(largest).any():
            grid.line(ax, largest, "limit for one window alone", color=RED, marker=".", ms=3)
        ax.set(ylabel="noise σ", yscale="log")
        plain_log(ax.yaxis, *ax.get_ylim())
    else:
        marked = np.where(arrays["rise"] >= arrays["fall"], arrays["rise"], -arrays["fall"])
        grid.line(ax, arrays["rise"], "largest rise", color=RED)
        grid.line(ax, -arrays["fall"], "largest fall", color=BLUE)
        ax.set_ylabel(f"change in {result.output} from one window within 2σ")
    bins = result.limiting
    ax.plot(grid.at[bins], marked[bins], "v", color=GOLD, mec=INK, mew=0.4, label="limiting bin")
    grid.frame(ax)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False, fontsize=8)
    accepted = "" if result.accepted is None else f"; the cage accepts {result.accepted:.0%}"
    ax.set_title(f"{result.output}: {headline(result)}{accepted}", loc="left", fontsize=11)

    _, (draws,) = split(ax, beside=[0.22])
    edges = np.histogram_bin_edges(np.quantile(arrays["outputs"], [0.001, 0.999]), 50)
    draws.hist(arrays["outputs"], list(edges), orientation="horizontal", color=BLUE, alpha=0.6)
    draws.axhline(result.prediction, color=INK, linewidth=0.8)
    for bound in result.allowed or result.interval:
        draws.axhline(bound, color=RED, linestyle="--", linewidth=1)
    dashed = "tolerance" if result.allowed else f"{100 * result.confidence:g}% interval"
    draws.set(xticks=[], xlabel=f"answers and\nthe {dashed}", ylabel=result.output)
    draws.yaxis.set(ticks_position="right", label_position="right")
    return ax


def ranking(result: Ranking, ax: Axes | None, top: int = _MOST_TARGETS) -> Axes:
    plans = result.plans[:top]
    ax, backwards = axes(ax, 6.4, 1.2 + 0.24 * len(plans)), any(one.backwards for one in plans)
    sizes = [
        0 if one.problem else one.visits or 0 if backwards else one.interval[1] - one.interval[0]
        for one in plans
    ]
    bars = ax.barh(range(len(plans)), sizes, color=BLUE, alpha=0.85)
    style = "," if backwards else ".4g"
    words = [one.problem or format(size, style) for one, size in zip(plans, sizes, strict=True)]
    ax.bar_label(bars, words, padding=3, fontsize=8)
    ax.set_yticks(range(len(plans)), [one.target for one in plans], fontsize=8)
    ax.set(ylim=(len(plans) - 0.4, -0.6), xlim=(0, 1.15 * max(sizes, default=0) or 1))
    for first in plans[:1]:
        width = f"width of the {100 * first.confidence:g}% interval of {first.output}"
        goals = (
            f"{name} within {one.tolerance}"
            for name, one in first.by_output.items()
            if one.tolerance
        )
        ax.set_xlabel(f"visits for {' and '.join(goals)}" if backwards else width)
    if len(plans) < len(result):
        ax.set_title(f"The best {len(plans)} of {len(result)} targets", loc="left", fontsize=11)
    return ax
