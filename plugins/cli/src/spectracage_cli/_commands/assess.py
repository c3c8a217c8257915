"""``assess``."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import spectracage as sc
import spectracage_formats
from typer import Argument, Option

from spectracage_cli._bars import spectracage_progress as show_bar
from spectracage_cli._console import Status, say
from spectracage_cli._outputs import files_in, require_writable
from spectracage_cli._parts import Parts
from spectracage_cli._recipe import SavedCage, describe_cage
from spectracage_cli._resources import Resources
from spectracage_cli._sources import Grouped, Source

_PART_VALUES, _FEWEST_PART_ROWS, _MOST_PART_ROWS = 2**19, 100, 10_000
_BAR = "Rows assessed"


def assess(
    *,
    saved: SavedCage,
    data: Annotated[Path, Argument(metavar="DATA", help="The spectra to judge.")],
    out: Annotated[Path, Option(metavar="FILE", help="The verdicts: .csv or .parquet.")],
    monitor: Annotated[
        Path | None,
        Option(metavar="STATE", help="Watch for drift across runs. An alarm exits with status 3."),
    ] = None,
    false_alarm: Annotated[
        float | None,
        Option(metavar="SHARE", help="A new monitor's false-alarm probability.  [default: 0.01]"),
    ] = None,
    layout: Grouped,
    resources: Resources,
    part_rows: Annotated[
        int | None, Option(min=1, metavar="N", help="The rows in each part of the stream.")
    ] = None,
) -> Status:
    """Predict for each row of DATA, and accept or reject it.

    The file is streamed. If a run is interrupted, the same command goes on where it stopped.
    """
    require_writable(out, saved, data, layout, monitor)
    if monitor is not None:
        require_writable(monitor, saved, data, layout, option="--monitor")
        if monitor.resolve() == out.resolve():
            raise sc.ConfigError("--monitor and --out must be two files.")
    with resources.open() as workers:
        cage = saved.load()
        tally = Tally(monitor=_open_monitor(cage, monitor, false_alarm))
        describe_cage(cage)
        fitting = min(max(_PART_VALUES // len(cage.sigma), _FEWEST_PART_ROWS), _MOST_PART_ROWS)
        chunks = Source(data, layout).chunks(part_rows or fitting, cage.feature_names)
        parts = Parts(out.resolve(), files_in(saved))
        _write(tally.frames(parts.assess(cage, chunks, workers)), parts, out)
    if parts.reused_rows:
        say(f"Resumed: {parts.reused_rows:,} rows were already done.")
    say(tally, f"Wrote {out}")
    if monitor is None or tally.monitor is None:
        return Status.DONE
    tally.monitor.save(monitor)
    say(tally.monitor)
    return Status.DRIFT if tally.monitor.alarm else Status.DONE


@dataclasses.dataclass
class Tally:
    """Counts the verdicts that pass, and shows them to the monitor."""

    monitor: sc.DriftMonitor | None = None
    rows: int = 0
    accepted: int = 0
    unusable: int = 0

    def frames(self, verdicts: Iterable[sc.Verdict]) -> Iterator[Any]:
        for verdict in verdicts:
            self.rows += len(verdict)
            self.accepted += int(verdict.accepted.sum())
            self.unusable += int((~verdict.judged).sum())
            if self.monitor is not None:
                self.monitor.update(verdict)
            show_bar(_BAR, self.rows, None)
            yield verdict.to_frame().rename_axis("id")
        show_bar(_BAR, self.rows, self.rows)

    def __str__(self) -> str:
        share = self.accepted / max(self.rows, 1)
        unusable = f" {self.unusable:,} could not be judged; their reasons say why."
        return (
            f"Accepted {self.accepted:,} of {self.rows:,} rows ({share:.0%})."
            f"{unusable if self.unusable else ''}"
        )


def _write(frames: Iterator[Any], parts: Parts, out: Path) -> None:
    # The table grows among the parts, so that even a killed run leaves nothing else behind.
    table = parts.folder / out.name
    try:
        spectracage_formats.write_table(frames, table)
    except BaseException as error:
        if not parts.exist():
            parts.remove()
        elif not isinstance(error, sc.DataError):
            say(f"The finished parts are kept in {parts.folder}. Run the same command to go on.")
        raise
    table.replace(out.resolve())
    parts.remove()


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
