"""The corner plot of a posterior."""

from __future__ import annotations

from collections.abc import Sequence

import corner
import numpy as np
import spectracage as sc
from matplotlib.axes import Axes
from matplotlib.ticker import ScalarFormatter
from spectracage_report import drawing

from spectracage_forward_model._posterior._result import Posterior

_INCHES_A_PANEL = 1.35


def draw(result: Posterior, ax: Axes, names: Sequence[str] | None = None) -> None:
    """The panels take the place of ``ax``, and its figure grows if it holds nothing else."""
    draws = {name: one for name, one in result.draws.items() if np.ptp(one) > 0}
    names = [*draws] if names is None else [names] if isinstance(names, str) else [*names]
    if not names or not set(names) <= draws.keys():
        raise sc.ConfigError(f"names must be among {', '.join(draws)}, got {names}.")
    figure = ax.get_figure(root=True)
    assert figure is not None
    if figure.axes != [ax]:
        raise sc.ConfigError("A corner plot needs a figure of its own. Leave out ax.")
    side = max(4.0, 1 + _INCHES_A_PANEL * len(names))
    figure.set_size_inches(side, side)
    figure.set_layout_engine(None)
    grid = figure.add_gridspec(len(names), len(names))
    ax.set_subplotspec(grid[0, 0])
    for place in range(1, len(names) ** 2):
        figure.add_subplot(grid[place])
    answers = dict(zip(result.names, result.prediction.tolist(), strict=True))
    corner.corner(
        np.column_stack([draws[name] for name in names]),
        fig=figure,
        labels=names,
        truths=[answers.get(name) for name in names] if len(names) > 1 else None,
        truth_color=drawing.REJECTED,
        color=drawing.ACCEPTED,
        levels=(0.68, 0.95),
        bins=20,
        smooth=1.0,
        plot_datapoints=False,
        plot_density=False,
        fill_contours=True,
        max_n_ticks=3,
        labelpad=0.12,
        quiet=True,
    )
    for name, panel in zip(names, figure.axes[:: len(names) + 1], strict=True):
        panel.set_title("\n".join([name, *map(str, result.modes(name))]), fontsize=8, loc="left")
    for panel in figure.axes:
        panel.tick_params(labelsize=7)
        for axis in (panel.xaxis, panel.yaxis):
            if isinstance(numbers := axis.get_major_formatter(), ScalarFormatter):
                numbers.set_useOffset(False)  # it would lie on the next panel, or on the name
    figure.subplots_adjust(1.0 / side, 1.0 / side, 1 - 0.6 / side, 1 - 0.7 / side)
    if len(names) > 1:
        key = (
            f"Values: {result.level:.0%} intervals, 95% limits\nContours: 68% and 95%\n"
            "Lines: the model's own answer"
        )
        figure.text(0.97, 0.97, key, ha="right", va="top", fontsize=8 + len(names) / 3)
