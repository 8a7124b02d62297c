"""Gives the writer the GIL back sooner, for as long as it is behind a program that logs fast."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_INTERVAL = 0.0005  # Python's 5 ms, after each call into SQLite, would add half to a commit


@contextmanager
def switching_quickly() -> Iterator[None]:
    if (usual := sys.getswitchinterval()) <= _INTERVAL:
        yield
        return
    sys.setswitchinterval(_INTERVAL)
    ours = sys.getswitchinterval()
    try:
        yield
    finally:
        if sys.getswitchinterval() == ours:  # or else the program has chosen one meanwhile
            sys.setswitchinterval(usual + 1e-7)  # Python rounds down to microseconds
