"""From a job to its written verdicts, with whatever plugins add on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import spectracage as sc

from spectracage_cli._assess.parts import Parts
from spectracage_cli._assess.table import Part, write_verdicts
from spectracage_cli._assess.tally import Tally
from spectracage_cli._kit.assessing import AssessJob, AssessOptions
from spectracage_cli._kit.console import say

_PART_VALUES, _FEWEST_PART_ROWS, _MOST_PART_ROWS = 2**19, 100, 10_000

Watcher = Callable[[sc.Dataset, sc.Verdict], None]


def assess_stream(
    job: AssessJob,
    options: Sequence[AssessOptions],
    tally: Tally,
    *,
    makers: Iterable[Path],
    part_rows: int | None = None,
    watch: Watcher | None = None,
) -> None:
    """``makers`` are the files of the cage and its model, by which finished parts are known."""
    ways = (way for one in options if (way := one.take_over(job)) is not None)
    if (verdicts := next(ways, None)) is not None:
        for verdict in verdicts:
            tally.add(verdict)
        tally.say()
    else:
        fitting = _PART_VALUES // len(job.cage.sigma)
        rows = part_rows or min(max(fitting, _FEWEST_PART_ROWS), _MOST_PART_ROWS)
        with Parts(job.out, makers, rows) as parts:
            assessed = parts.assess(job.cage, job.source.chunks(job.cage, rows), job.workers)
            write_verdicts(_extended(assessed, job, options, tally, watch), job.out)
        if parts.reused_rows:
            say(f"Resumed: {parts.reused_rows:,} rows were already done.")
        tally.say()
        say(f"Wrote {job.out}")
    for one in options:
        one.finish(job)


def _extended(
    assessed: Iterable[tuple[sc.Dataset, sc.Verdict]],
    job: AssessJob,
    options: Sequence[AssessOptions],
    tally: Tally,
    watch: Watcher | None,
) -> Iterator[Part]:
    for data, verdict in assessed:
        tally.add(verdict)
        if watch is not None:
            watch(data, verdict)
        extensions = (one.extend(job, data, verdict) for one in options)
        yield Part(verdict, [one for one in extensions if one is not None])
