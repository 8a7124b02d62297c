"""Holds Python's cycle collector back while many small objects are made.

With 20,000 runs it would look through them again and again, for a quarter of the time, and find
nothing.
"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[None] = []


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the collector, unless it is off already. Whoever turned it off turns it on again."""
    if not gc.isenabled():
        yield
        return
    _pauses.append(None)
    gc.disable()
    try:
        yield
    finally:
        _resume()


def _resume() -> None:
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):  # the thread that would end a pause is not in the child
    os.register_at_fork(after_in_child=_resume)
