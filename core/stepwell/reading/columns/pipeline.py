"""Overlaps the stages of a read. SQLite and Arrow release the GIL, so threads are enough."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKERS = min(os.cpu_count() or 1, 3)  # more would only wait for the one thread that feeds them


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = _WORKERS
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, in order, working on at most `ahead` items beyond it."""
    if not threading.main_thread().is_alive():  # at exit, no pool takes work
        yield from ((item, function(item)) for item in items)
        return
    running: deque[tuple[Item, Future[Result]]] = deque()
    with ThreadPoolExecutor(ahead, "stepwell-read") as pool:
        for item in items:
            running.append((item, pool.submit(function, item)))
            if len(running) > ahead:
                item, future = running.popleft()
                yield item, future.result()
        for item, future in running:
            yield item, future.result()
