"""Keeps locks and SQLite connections from crossing a fork.

A child that inherits a locked descriptor keeps the lock alive after its parent dies. One that
inherits an open connection shares SQLite's record of locks that it does not hold, and could damage
the database. So children close the descriptors, and a fork waits briefly for connections to close.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stepwell.kernel.errors import StoreError
from stepwell.kernel.storage.location import share_with_group

_FORK_WAIT = 2.0

_gate = threading.RLock()
_descriptors: set[int] = set()
_connections: list[int] = []  # the thread of each open connection
_inherited_connection = False
_fork_waiting = False


class PrivateFile:
    """An open file that forked children close."""

    def __init__(self, path: Path, flags: int) -> None:
        self._pid = os.getpid()
        with _gate:
            self.descriptor = os.open(path, flags | getattr(os, "O_BINARY", 0), 0o666)
            _descriptors.add(self.descriptor)
        if flags & os.O_CREAT:
            share_with_group(path)

    def close(self) -> None:
        if self._pid == os.getpid():
            self._pid = 0
            _descriptors.discard(self.descriptor)
            os.close(self.descriptor)


@contextmanager
def using_sqlite() -> Iterator[None]:
    if _inherited_connection:
        raise StoreError(
            "This process was forked while a database was open, so it cannot use SQLite safely."
        )
    thread = threading.get_ident()
    with _gate:
        _connections.append(thread)
    try:
        yield
    finally:
        _connections.remove(thread)


def fork_is_waiting() -> bool:
    """Whether open connections should be closed as soon as they can be."""
    return _fork_waiting


def _before_fork() -> None:
    global _fork_waiting
    _gate.acquire()
    _fork_waiting = True
    deadline = time.monotonic() + _FORK_WAIT
    while set(_connections) - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)
    _fork_waiting = False


def _in_child() -> None:
    global _inherited_connection
    _inherited_connection = bool(_connections)
    while _descriptors:
        with suppress(OSError):
            os.close(_descriptors.pop())
    _gate.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_gate.release, after_in_child=_in_child
    )
