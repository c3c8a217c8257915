"""``probes`` and ``answers``: explaining a model that is too slow to call."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import spectracage as sc
import spectracage_perturb_c
from typer import Argument, Option

from spectracage_cli._commands.explain import (
    OutFolder,
    Plots,
    Spectra,
    read_background,
    write_explanation,
)
from spectracage_cli._console import say, section
from spectracage_cli._outputs import Folder
from spectracage_cli._sources import Layout, Rows, Source
from spectracage_cli._specs import plugin_spec


def probes(
    *,
    data: Spectra,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the probes.")],
    rows: Rows = None,
    explainer: Annotated[
        str, Option(metavar="SPEC", help="perturb-c or ceteris-paribus, with any options.")
    ] = "perturb-c",
    background: Annotated[
        Path | None, Option(metavar="FILE", help="Spectra like the model's training set.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Of all that is random.")] = 0,
    layout: Layout,
) -> None:
    """Write out the spectra that an explanation takes, to run your model on them elsewhere.

    It needs --sigma, or --background to estimate that from.
    """
    x, _ = Source(data, layout).pick(rows, None)
    spec = plugin_spec(explainer)
    options = {"name": spec} if isinstance(spec, str) else spec
    options |= read_background(background, layout, x)
    path = spectracage_perturb_c.write_probes(x, out, options.pop("name"), seed=seed, **options)
    say(f"Wrote {path}")
    section(
        "Next",
        [
            "Run the model on each row. Save a CSV with the column probe and one for each output.",
            f"spectracage answers {out} answers.csv --out DIR",
        ],
    )


def answers(
    *,
    question: Annotated[Path, Argument(metavar="PROBES", help="The folder that probes wrote.")],
    outputs: Annotated[
        Path, Argument(metavar="ANSWERS", help="The model's outputs, as .csv or .npy.")
    ],
    out: OutFolder,
    plots: Plots,
) -> None:
    """Finish the explanation that `spectracage probes` began, from the model's answers."""
    if not question.is_dir():
        raise sc.DataError(f"{question} is no folder. Give the one that `spectracage probes` made.")
    folder = Folder(out, outputs, [*question.iterdir()])
    explanation = spectracage_perturb_c.read_answers(question, outputs)
    write_explanation(explanation, range(len(explanation.each)), folder, plots)
