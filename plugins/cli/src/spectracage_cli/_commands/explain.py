"""``explain`` and ``compare``."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import spectracage as sc
import spectracage_perturb_c
from typer import Argument, Option

from spectracage_cli._console import say, section
from spectracage_cli._outputs import Folder
from spectracage_cli._recipe import CageOrModel, describe_cage, features_of
from spectracage_cli._resources import Memory, Resources, memory_budget
from spectracage_cli._sources import Layout, Rows, Source
from spectracage_cli._specs import axis_range, plugin_spec, plugin_specs, settings

_MOST_ROWS_SHOWN = 12

Spectra = Annotated[Path, Argument(metavar="DATA", help="A file with the spectra.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Background = Annotated[
    Path | None,
    Option(metavar="FILE", help="Spectra like the model's training set. A cage has its own."),
]
Output = Annotated[
    str | None, Option(metavar="NAME", help="Which of the model's outputs, by name or number.")
]


class Of(StrEnum):
    prediction = "prediction"
    risk = "risk"


class PlotFormat(StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


@dataclasses.dataclass(frozen=True)
class Plots:
    plot_format: Annotated[PlotFormat, Option(help="The pictures' format.")] = PlotFormat.png
    plot: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="An option of the plot. Repeats.")
    ] = None

    def draw(self, result: sc.Result, folder: Folder, stem: str) -> None:
        folder.plot(result, f"{stem}.{self.plot_format}", **settings(self.plot or []))


def explain(
    *,
    subject: CageOrModel,
    data: Spectra,
    out: OutFolder,
    rows: Rows = None,
    of: Annotated[Of, Option(help="With risk: why the cage doubts the spectrum.")] = Of.prediction,
    explainer: Annotated[
        str | None,
        Option(metavar="SPEC", help="A name, or one with options such as perturb-c:tier=2."),
    ] = None,
    background: Background = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="By default the cage's.")] = None,
    plots: Plots,
    layout: Layout,
    resources: Resources,
) -> None:
    """Show which wavelengths a prediction, or its risk, rests on.

    Writes values.csv, explanation.zip and a plot. For several rows these hold the mean size of the
    values, and the first rows also get files of their own.
    """
    folder = Folder(out, subject, data, background, layout)
    with resources.open() as workers:
        model, x, numbers, given = open_question(subject, data, rows, background, layout)
        given |= {"workers": workers} | ({} if seed is None else {"seed": seed})
        given |= {} if explainer is None else {"explainer": plugin_spec(explainer)}
        if isinstance(model, sc.Cage):
            describe_cage(model)
            _say_verdicts(model.assess(x[:_MOST_ROWS_SHOWN]), numbers)
            explanation = model.explain(x, of=of.value, **given)
        elif of is Of.risk:
            raise sc.ConfigError("A bare model has no risk. Fit a cage around it, and give that.")
        else:
            explanation = sc.explain(model, x, **given)
        write_explanation(explanation, numbers, folder, plots)


def compare(
    *,
    subject: CageOrModel,
    data: Spectra,
    out: OutFolder,
    rows: Rows = None,
    explainer: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeats.  [default: PERTURB-c's three explainers]"),
    ] = None,
    output: Output = None,
    band: Annotated[
        list[str] | None,
        Option(metavar="LOW:HIGH", help="A band that is known to matter. Repeats."),
    ] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="The runs of each explainer.")] = 3,
    background: Background = None,
    plots: Plots,
    layout: Layout,
    memory: Memory = None,
) -> None:
    """Score explainers on your model: cost, stability, faithfulness and probes in distribution."""
    folder, bands = Folder(out, subject, data, background, layout), [*map(axis_range, band or [])]
    with memory_budget(memory):
        model, x, _, given = open_question(subject, data, rows, background, layout)
        given |= {"explainers": plugin_specs(explainer)} if explainer else {}
        comparison = spectracage_perturb_c.compare(
            model, x, output=output_of(output, model), bands=bands or None, seeds=seeds, **given
        )
    say(comparison.summary())
    folder.table(comparison.to_frame(), "comparison.csv")
    plots.draw(comparison, folder, "probes")


def open_question(
    subject: CageOrModel,
    data: Path,
    rows: list[str] | None,
    background: Path | None,
    layout: Layout,
) -> tuple[Any, sc.Dataset, list[int], dict[str, Any]]:
    """The cage or model, the chosen spectra, their row numbers, and the background as a keyword."""
    model = subject.open()
    x, numbers = Source(data, layout).pick(rows, features_of(model))
    return model, x, numbers, read_background(background, layout, x)


def read_background(path: Path | None, layout: Layout, x: sc.Dataset) -> dict[str, Any]:
    if path is None:
        return {}
    bare = dataclasses.replace(layout.for_another_file(), sigma=None, id=None)
    return {"background": Source(path, bare).read("background", x.feature_names)}


def output_of(text: str | None, model: object) -> int | str | None:
    is_name = isinstance(model, sc.Cage) and text in model.target_names
    return int(text) if text and text.isdecimal() and not is_name else text


def write_explanation(
    explanation: sc.Explanation, numbers: Sequence[int], folder: Folder, plots: Plots
) -> None:
    label = explanation.info.get("label", "value")
    strongest = np.argsort(-np.abs(explanation.values), axis=0)[:5].T
    section(
        f"Explained by {explanation.method} ({label}), from {explanation.model_rows:,} model rows",
        [
            f"{name} rests most on {', '.join(explanation.feature_names[at] for at in features)}"
            for name, features in zip(explanation.output_names[:6], strongest, strict=False)
        ]
        + list(explanation.notes),
    )
    folder.table(explanation.to_frame(), "values.csv")
    folder.save(explanation, "explanation.zip")
    if explanation.each:
        rows = zip(numbers, explanation.each, strict=True)
        folder.table((_with_row(one.to_frame(), number) for number, one in rows), "rows.csv")
    plots.draw(explanation, folder, "explanation")
    if len(explanation.output_names) > 1 and not plots.plot:
        say(f"  To draw another output: --plot output={explanation.output_names[-1]}")
    for number, one in zip(numbers[:_MOST_ROWS_SHOWN], explanation.each, strict=False):
        plots.draw(one, folder, f"row-{number}")


def _with_row(frame: Any, number: int) -> Any:
    frame = frame.reset_index()
    frame.insert(0, "row", number, allow_duplicates=True)
    return frame


def _say_verdicts(verdict: sc.Verdict, numbers: Sequence[int]) -> None:
    for place, number in enumerate(numbers[: len(verdict)]):
        label = number if verdict.ids is None else verdict.ids[place]
        row = f"Row {number}" + ("" if str(label) == str(number) else f" (id {label})")
        if verdict.accepted[place]:
            say(f"{row} is accepted, at a risk of {verdict.risk[place]:.3g}.")
        else:
            say(f"{row} is rejected: {verdict.reasons[place]}.")
