"""``plan``."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import spectracage as sc
import spectracage_cli as cli
import spectracage_formats
from typer import Option

import spectracage_perturb_c


@dataclasses.dataclass(frozen=True)
class Goal:
    """What to plan for."""

    output: Annotated[
        list[str] | None, Option(metavar="NAME", help="An output, by name or number. Repeats.")
    ] = None
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]RANGE",
            help="Such as 0.1 or +15%/-5%, for all outputs or for one. Without it, an interval.",
        ),
    ] = None
    relative: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]SCALE", help="What a percentage is of: linear, log10 or ln outputs."
        ),
    ] = None
    confidence: Annotated[
        float, Option(metavar="SHARE", help="Of the observations that must meet the tolerance.")
    ] = 0.95
    acceptance: Annotated[
        float, Option(metavar="SHARE", help="Of the observations that the cage must accept.")
    ] = 0.8
    draws: Annotated[int, Option(min=1, metavar="N", help="The noise draws.")] = 20_000
    max_visits: Annotated[int, Option(min=1, metavar="N", help="Where to give up.")] = 10_000
    seed: Annotated[int, Option(min=0, metavar="N", help="Of all that is random.")] = 0

    def keywords(self) -> dict[str, Any]:
        """For ``spectracage_perturb_c.plan``."""
        named = {"tolerance": self.tolerance, "relative": self.relative}
        return vars(self) | {key: _one_or_each(texts, str) for key, texts in named.items()}


@dataclasses.dataclass(frozen=True)
class Observing:
    instrument: Annotated[
        list[str] | None,
        Option(metavar="NAME=LOW:HIGH", help="An instrument's range on the axis. Repeats."),
    ] = None
    noise: Annotated[
        list[str] | None,
        Option(metavar="NAME=SIGMA", help="Its noise in one visit, in place of --sigma. Repeats."),
    ] = None
    floor: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]SIGMA", help="Noise that no visits reduce: a number or a file."),
    ] = None
    visits: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]N", help="Visits that are fixed: all, or one instrument's."),
    ] = None

    def keywords(self, axis: sc.Array | None) -> dict[str, Any]:
        given = {"sigma": self.noise, "floor": self.floor, "visits": self.visits}
        keywords = {key: _one_or_each(texts, _numbers) for key, texts in given.items() if texts}
        if self.instrument:
            keywords["instruments"] = _instruments(self.instrument, axis)
        return keywords


@cli.command
def plan(
    *,
    subject: cli.CageOrModel,
    out: Annotated[
        cli.Folder | None, Option(metavar="DIR", help="A folder for the table and the plot.")
    ] = None,
    goal: Goal,
    held_out_error: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]ERROR", help="The model's own error. A cage knows it."),
    ] = None,
    truth: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]VALUE", help="Behind simulated spectra: a number, or a file of them."
        ),
    ] = None,
    observing: Observing,
    plots: cli.Plots,
    chosen: cli.ChosenRows,
    resources: cli.Resources,
) -> None:
    """Find the visits that a tolerance takes, or the interval that the noise gives.

    --sigma is the noise of one visit. Several rows, by default all, are ranked as targets.
    """
    with resources.open() as workers:
        model, x, _, given = chosen.ask(subject, all_by_default=True)
        if isinstance(model, sc.Cage):
            cli.describe_cage(model)
        given |= observing.keywords(model.axis if isinstance(model, sc.Cage) else x.axis)
        given |= {"held_out_error": _one_or_each(held_out_error, _numbers)}
        given |= {"truth": _one_or_each(truth, _numbers)}
        found = spectracage_perturb_c.plan(model, x, workers=workers, **goal.keywords(), **given)
    cli.say(found.summary())
    if out:
        stem = "plan" if len(x) == 1 else "ranking"
        out.table(found.to_frame().rename_axis("feature" if len(x) == 1 else "id"), f"{stem}.csv")
        plots.draw(found, out, stem)


def _one_or_each(texts: list[str] | None, read: Callable[[str], Any]) -> Any:
    """One value for all, or a mapping from the names of instruments or outputs."""
    if not texts:
        return None
    if len(texts) == 1 and "=" not in texts[0]:
        return read(texts[0])
    return {name: read(value) for name, value in map(_named, texts)}


def _named(text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise sc.ConfigError(f"Expected a name, = and a value, got {text!r}.")
    return name.strip(), value.strip()


def _numbers(text: str) -> Any:
    """A file's name stands for its numbers."""
    text = re.sub(r"^0,(\d+)$", r"0.\1", text)
    value = cli.settings([f"value={text}"])["value"]
    return spectracage_formats.read_vector(value) if isinstance(value, str) else value


def _instruments(texts: list[str], axis: sc.Array | None) -> sc.Array:
    if axis is None:
        raise sc.ConfigError("--instrument needs wavelengths, and there are none. Give --axis.")
    labels = np.full(len(axis), "other", dtype=object)
    for name, span in map(_named, texts):
        low, high = cli.axis_range(span)
        inside = (low <= axis) & (axis <= high)
        if not inside.any():
            raise sc.ConfigError(
                f"{name} has no bin from {low:g} to {high:g}: the axis runs from "
                f"{np.nanmin(axis):g} to {np.nanmax(axis):g}."
            )
        if shared := int((inside & (labels != "other") & (labels != name)).sum()):
            cli.warn(f"Two instruments share {shared} of the bins, which go to {name}.")
        labels[inside] = name
    return labels.astype(str)
