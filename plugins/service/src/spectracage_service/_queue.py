"""Judging the requests that wait together.

Most of the cost of one row, and of one write to the disk, is fixed. So a turn takes whatever
arrived during the one before. A request that comes alone does not wait.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_PAUSE, _MOST_PAUSES = 0.002, 10  # seconds
_QUICK = 0.02  # seconds; other requests hardly notice a turn as short as this


class Turns(Generic[Job, Answer]):
    """``work`` gives an answer for each job, or fails for them all.

    It runs on another thread, unless one job comes alone and the last turn was quick: then the
    way to that thread and back would be much of the cost.
    """

    def __init__(self, work: Callable[[list[Job]], list[Answer]]) -> None:
        self._work = work
        self._waiting: list[tuple[Job, asyncio.Future[Answer]]] = []
        self._running: asyncio.Task[None] | None = None
        self._was_quick = False

    async def answer(self, job: Job) -> Answer:
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._take_turns())
        return await future

    async def _take_turns(self) -> None:
        while self._waiting:
            turn, self._waiting = self._waiting, []
            # A client that leaves has its future cancelled, and must not spoil the turn.
            try:
                answers = await self._answers([job for job, _ in turn])
            except Exception as error:
                for _, future in turn:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for (_, future), answer in zip(turn, answers, strict=True):
                    if not future.cancelled():
                        future.set_result(answer)
            if len(turn) + len(self._waiting) > 2:
                await self._gather()

    async def _answers(self, jobs: list[Job]) -> list[Answer]:
        is_inline, self._was_quick = self._was_quick and len(jobs) == 1, False
        started = time.perf_counter()
        answers = self._work(jobs) if is_inline else await asyncio.to_thread(self._work, jobs)
        self._was_quick = time.perf_counter() - started < _QUICK
        return answers

    async def _gather(self) -> None:
        """Under load, wait while more arrive. Else clients split into two groups that alternate."""
        count = -1
        for _ in range(_MOST_PAUSES):
            if count == (count := len(self._waiting)):
                return
            await asyncio.sleep(_PAUSE)
