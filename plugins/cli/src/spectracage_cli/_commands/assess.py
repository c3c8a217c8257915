"""``assess``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import spectracage as sc
from typer import Option

from spectracage_cli._assess.stream import assess_stream
from spectracage_cli._assess.tally import Tally
from spectracage_cli._kit.assessing import AssessJob, AssessOptions
from spectracage_cli._kit.cages import SavedCage, describe_cage
from spectracage_cli._kit.command import command
from spectracage_cli._kit.console import Status, say
from spectracage_cli._kit.inputs import files_in
from spectracage_cli._kit.outputs import OutFile
from spectracage_cli._kit.reading import Grouped
from spectracage_cli._kit.resources import Resources
from spectracage_cli._kit.sources import Source, Spectra


@command
def assess(
    *,
    saved: SavedCage,
    data: Spectra,
    out: Annotated[OutFile, Option(metavar="FILE", help="The verdicts: .csv, .json or .parquet.")],
    fail_on_reject: Annotated[
        bool, Option("--fail-on-reject", help="Exit with status 5 if any row is rejected.")
    ] = False,
    added: tuple[AssessOptions, ...],
    monitor: Annotated[
        OutFile | None,
        Option(metavar="STATE", help="Watch for drift across runs. An alarm exits with status 3."),
    ] = None,
    false_alarm: Annotated[
        float | None,
        Option(metavar="SHARE", help="A new monitor's false-alarm probability.  [default: 0.01]"),
    ] = None,
    reading: Grouped,
    resources: Resources,
    part_rows: Annotated[
        int | None, Option(min=1, metavar="N", help="The rows in each part of the stream.")
    ] = None,
) -> Status:
    """Predict for each row of DATA, and accept or reject it.

    The file is streamed. If a run is interrupted, the same command goes on where it stopped.
    """
    with resources.open() as workers:
        cage = saved.load()
        tally = Tally(monitor=_open_monitor(cage, monitor, false_alarm))
        describe_cage(cage)
        job = AssessJob(cage, Source(data, reading), out, workers)
        assess_stream(job, added, tally, makers=files_in(saved), part_rows=part_rows)
    if monitor is not None and tally.monitor is not None:
        tally.monitor.save(monitor)
        say(tally.monitor)
        if tally.monitor.alarm:
            return Status.DRIFT
    return Status.REJECTED if fail_on_reject and tally.accepted < tally.rows else Status.DONE


def _open_monitor(
    cage: sc.Cage, state: Path | None, false_alarm: float | None
) -> sc.DriftMonitor | None:
    if state is None:
        if false_alarm is not None:
            raise sc.ConfigError("--false-alarm is for a monitor. Add --monitor STATE.")
        return None
    if not state.exists():
        return cage.monitor() if false_alarm is None else cage.monitor(false_alarm)
    monitor = sc.DriftMonitor.load(state)
    if false_alarm not in (None, monitor.false_alarm):
        raise sc.ConfigError(
            f"{state} watches at a false-alarm probability of {monitor.false_alarm:g}, which "
            "cannot change midway. Leave out --false-alarm, or start a new monitor."
        )
    return monitor
