"""``fit`` and ``recalibrate``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import spectracage as sc
from typer import Argument, Option

from spectracage_cli._kit.cages import OutCage, SavedCage, describe_cage
from spectracage_cli._kit.command import command
from spectracage_cli._kit.console import say
from spectracage_cli._kit.outputs import Folder
from spectracage_cli._kit.reading import Labelled
from spectracage_cli._kit.resources import Memory, memory_budget
from spectracage_cli._kit.sources import Source
from spectracage_cli._kit.specs import find_metric
from spectracage_cli._recipe import GateOptions, Recipe

Calibration = Annotated[
    Path | None, Option(metavar="FILE", help="Labelled rows that the model never saw.")
]


@command
def fit(
    *,
    data: Annotated[
        Path | None, Argument(metavar="DATA", help="The spectra that the model is trained on.")
    ] = None,
    out: OutCage,
    reading: Labelled,
    recipe: Recipe,
    metric: Annotated[
        str,
        Option(metavar="NAME", help="scaled-error, rmse, mae, rmspe, sam or module:function."),
    ] = "scaled-error",
    gate: GateOptions,
    calibration: Calibration = None,
    calibration_where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Calibrate on such rows of that file, or of DATA."),
    ] = None,
    memory: Memory = None,
) -> None:
    """Fit a cage around a model, and save it.

    An unfitted model is fitted on DATA. A fitted one is used as it is; if its training spectra are
    not at hand, leave out DATA and give --calibration.
    """
    training = None if data is None else Source(data, reading)
    held_out = None if calibration is None else Source(calibration, reading)
    if training is not None and calibration is not None:
        held_out = training.another(calibration)
    if calibration_where and (both := held_out or training):
        held_out = both.having(where=calibration_where)
    folder = Folder(out.parent)
    with memory_budget(memory):
        runner = recipe.runner(gate, metric)
        sets = read_sets(runner, training, held_out)
        with keeping_the_work(folder, out.name, recipe.allow_pickle):
            cage = runner.fit(*sets)
        describe_cage(cage)
        folder.save(cage, out.name, allow_pickle=recipe.allow_pickle)


@command
def recalibrate(
    *,
    saved: SavedCage,
    out: OutCage,
    gate: GateOptions,
    calibration: Calibration = None,
    reading: Labelled,
    metric: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="The cage's metric, if it is yours.")
    ] = None,
    memory: Memory = None,
) -> None:
    """Give a saved cage a new gate, new calibration data or both. Nothing is refitted.

    The targets are by default the columns that the cage was fitted on.
    """
    new_gate, rows = gate.gate(), None
    if new_gate is None and calibration is None:
        raise sc.ConfigError("Give a new gate, such as --coverage 0.9, or --calibration FILE.")
    folder = Folder(out.parent)
    with memory_budget(memory):
        cage = saved.load()
        if calibration is not None:
            source = Source(calibration, reading)
            if not reading.target:
                source = Source(calibration, reading, ("target",)).having(target=cage.target_names)
            rows = source.read(cage, "calibration")
        with keeping_the_work(folder, out.name, saved.allow_pickle, wanted=rows is not None):
            cage = cage.recalibrate(rows, gate=new_gate, metric=find_metric(metric))
        describe_cage(cage)
        folder.save(cage, out.name, allow_pickle=saved.allow_pickle)


def read_sets(
    runner: sc.Runner, training: Source | None, held_out: Source | None
) -> tuple[sc.Dataset | None, sc.Dataset | None]:
    """The two arguments of ``Runner.fit``."""
    if training is None and held_out is None:
        raise sc.ConfigError("Give a file of spectra, as in: spectracage fit DATA --target NAME")
    data = training.read() if training else None
    if data is not None and data.y is None and isinstance(runner.model, str | Mapping):
        raise sc.ConfigError("`target` is missing. Name the column that the model should predict.")
    return data, held_out.read(data, "calibration") if held_out else None


@contextmanager
def keeping_the_work(
    folder: Folder, name: str, allow_pickle: bool, wanted: bool = True
) -> Iterator[None]:
    """If the gate cannot be certified, save the rest under another name, to need no refit."""
    try:
        yield
    except sc.CertificationError as error:
        if wanted and isinstance(error.cage, sc.Cage):
            shut = f"{Path(name).stem}.uncertified{Path(name).suffix}"
            folder.save(error.cage, shut, allow_pickle=allow_pickle)
            say("It rejects every row. `spectracage recalibrate` gives it another gate.")
        raise
