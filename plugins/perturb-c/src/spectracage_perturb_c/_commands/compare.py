"""``compare``."""

from __future__ import annotations

from typing import Annotated

import spectracage_cli as cli
from typer import Option

import spectracage_perturb_c


@cli.command
def compare(
    *,
    subject: cli.CageOrModel,
    out: cli.OutFolder,
    explainer: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeats.  [default: PERTURB-c's three explainers]"),
    ] = None,
    output: Annotated[
        str | None, Option(metavar="NAME", help="Which output, by name or number.")
    ] = None,
    band: Annotated[
        list[str] | None,
        Option(metavar="LOW:HIGH", help="A band that is known to matter. Repeats."),
    ] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="The runs of each explainer.")] = 3,
    plots: cli.Plots,
    chosen: cli.ChosenRows,
    memory: cli.Memory = None,
) -> None:
    """Score explainers on your model: cost, stability, faithfulness and probes in distribution."""
    bands = [*map(cli.axis_range, band or [])]
    with cli.memory_budget(memory):
        model, x, _, given = chosen.ask(subject)
        given |= {"explainers": cli.plugin_specs(explainer)} if explainer else {}
        comparison = spectracage_perturb_c.compare(
            model, x, output=output, bands=bands or None, seeds=seeds, **given
        )
    cli.say(comparison.summary())
    out.table(comparison.to_frame(), "comparison.csv")
    plots.draw(comparison, out, "probes")
