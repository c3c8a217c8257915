"""Progress bars, while a command runs on a terminal. A library's users get none."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class _Bars:
    """One bar for each unfinished task, so that tasks can nest."""

    def __init__(self) -> None:
        self._display: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def show(self, task: str, done: int, total: int | None) -> None:
        if total is not None and done >= total:
            self._remove(task)
            return
        if self._display is None:
            self._display = _new_display()
            self._display.start()
        if task not in self._tasks:
            self._tasks[task] = self._display.add_task(task, total=total)
        self._display.update(self._tasks[task], completed=done, total=total)

    def _remove(self, task: str) -> None:
        if self._display is not None and task in self._tasks:
            self._display.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None


# Worker threads start without it, so their many small tasks of one name do not fight for a bar.
_active: ContextVar[_Bars | None] = ContextVar("bars", default=None)


def show_bar(task: str, done: int, total: int | None) -> None:
    """A stream of unknown length has a ``total`` of None."""
    if bars := _active.get():
        bars.show(task, done, total)


@contextmanager
def progress_bars() -> Iterator[None]:
    bars = _Bars()
    token = _active.set(bars if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        _active.reset(token)
        bars.close()


def _new_display() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
