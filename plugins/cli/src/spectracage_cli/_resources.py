"""The memory and the workers that a command may use."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import spectracage as sc
import spectracage_dask
import threadpoolctl
from typer import Option

_BUDGET = "SPECTRACAGE_MEMORY_GB"

Memory = Annotated[
    float | None,
    Option(metavar="GB", help="Refuse a job that would take more memory.  [default: 8]"),
]


@contextmanager
def memory_budget(gigabytes: float | None) -> Iterator[None]:
    if gigabytes is None:
        yield
        return
    before, os.environ[_BUDGET] = os.environ.get(_BUDGET), str(gigabytes)
    try:
        yield
    finally:
        del os.environ[_BUDGET]
        os.environ.update({_BUDGET: before} if before else {})


@dataclasses.dataclass(frozen=True)
class Resources:
    workers: Annotated[int, Option(min=1, metavar="N", help="Threads on this machine.")] = 1
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on a Dask scheduler: tcp://host:port or its .json."),
    ] = None
    memory: Memory = None

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Yield what the library takes as ``workers``."""
        if self.scheduler is not None and self.workers > 1:
            raise sc.ConfigError("Give --workers or --scheduler, not both.")
        with memory_budget(self.memory):
            if self.scheduler is not None:
                with spectracage_dask.connect(self.scheduler) as client:
                    yield client
            elif self.workers == 1:
                yield 1
            else:
                with _sharing_cores(self.workers):
                    yield self.workers


@contextmanager
def _sharing_cores(workers: int) -> Iterator[None]:
    """Divide BLAS's threads among the workers, each of which would otherwise start them all."""
    import scipy.linalg  # noqa: F401  (a limit reaches only the libraries that are loaded)

    threads = max((pool["num_threads"] for pool in threadpoolctl.threadpool_info()), default=1)
    with threadpoolctl.threadpool_limits(max(1, threads // workers)):
        yield
