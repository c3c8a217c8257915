"""A drift monitor that lives in a file between runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import spectracage as sc


@contextmanager
def kept_monitor(
    cage: sc.Cage, state: Path | None, false_alarm: float | None
) -> Iterator[sc.DriftMonitor | None]:
    """Saved only if the run ends well. Runs on one file take turns, or one's rows would be lost."""
    if state is None:
        if false_alarm is not None:
            raise sc.ConfigError("--false-alarm is for a monitor. Add --monitor STATE.")
        yield None
        return
    from filelock import FileLock

    _opened(cage, state, false_alarm)  # a slip leaves no lock file behind
    lock = state.resolve().with_name(f".{state.resolve().name}.lock")
    with FileLock(lock):
        yield (monitor := _opened(cage, state, false_alarm))
        monitor.save(state)


def _opened(cage: sc.Cage, state: Path, false_alarm: float | None) -> sc.DriftMonitor:
    if not state.exists():
        return cage.monitor() if false_alarm is None else cage.monitor(false_alarm)
    monitor = sc.DriftMonitor.load(state)
    if false_alarm not in (None, monitor.false_alarm):
        raise sc.ConfigError(
            f"{state} watches at a false-alarm probability of {monitor.false_alarm:g}, which "
            "cannot change midway. Leave out --false-alarm, or start a new monitor."
        )
    return monitor
