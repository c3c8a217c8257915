"""One way to spread independent pieces of work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from spectracage._base import ConfigError
from spectracage._plugins.listeners import hooks

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    workers: Any = 1,
) -> Iterator[Result]:
    """Call a function on many items, reading only a few of them ahead.

    Parameters
    ----------
    function : function
        It is called as ``function(shared, item)``.
    shared : object
        What every call needs.
    items : iterable
        One for each call.
    workers : int, Executor or Dask client
        The number of threads, a ``concurrent.futures.Executor``, or something that a plugin knows
        how to drive.

    Yields
    ------
    object
        Each call's result, in the order of the items.
    """
    if isinstance(workers, Executor):
        yield from _in_order(workers, partial(function, shared), items, ahead=32)
    elif not isinstance(workers, int):
        plugged_in = hooks().hook.spectracage_map
        results = plugged_in(function=function, shared=shared, items=items, workers=workers)
        if results is None:
            raise ConfigError(
                f"workers must be a number, an Executor or a Dask client, got {workers!r}."
            )
        yield from results
    elif workers < 1:
        raise ConfigError(f"workers must be at least 1, got {workers}.")
    elif workers == 1:
        yield from (function(shared, item) for item in items)
    else:
        with ThreadPoolExecutor(workers) as pool:
            yield from _in_order(pool, partial(function, shared), items, ahead=2 * workers)


def _in_order(
    pool: Executor, task: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
