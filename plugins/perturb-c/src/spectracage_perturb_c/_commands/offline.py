"""``probes`` and ``answers``: explaining a model that is too slow to call."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import spectracage as sc
import spectracage_cli as cli
from typer import Argument, Option

import spectracage_perturb_c


@cli.command
def probes(
    *,
    out: Annotated[cli.Folder, Option(metavar="DIR", help="A new folder for the probes.")],
    explainer: Annotated[
        str, Option(metavar="SPEC", help="perturb-c or ceteris-paribus, with any options.")
    ] = "perturb-c",
    seed: Annotated[int, Option(min=0, metavar="N", help="Of all that is random.")] = 0,
    chosen: cli.ChosenRows,
) -> None:
    """Write out the spectra that an explanation takes, to run your model on them elsewhere.

    It needs --sigma, or --background to estimate that from.
    """
    _, x, _, background = chosen.ask(None)
    spec = cli.plugin_spec(explainer)
    options = {"name": spec} if isinstance(spec, str) else spec
    options |= background
    path = spectracage_perturb_c.write_probes(
        x, out.root, options.pop("name"), seed=seed, **options
    )
    cli.say(f"Wrote {path}")
    cli.section(
        "Next",
        [
            "Run the model on each row. Save a CSV with the column probe and one for each output.",
            f"spectracage answers {out.root} answers.csv --out DIR",
        ],
    )


@cli.command
def answers(
    *,
    question: Annotated[Path, Argument(metavar="PROBES", help="The folder that probes wrote.")],
    outputs: Annotated[
        Path, Argument(metavar="ANSWERS", help="The model's outputs, as .csv or .npy.")
    ],
    out: cli.OutFolder,
    plots: cli.Plots,
) -> None:
    """Finish the explanation that `spectracage probes` began, from the model's answers."""
    if not question.is_dir():
        raise sc.DataError(f"{question} is no folder. Give the one that `spectracage probes` made.")
    explanation = spectracage_perturb_c.read_answers(question, outputs)
    cli.write_explanation(explanation, range(len(explanation.each)), out, plots)
