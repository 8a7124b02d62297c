"""File locks, which the system drops when their holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from stepwell.kernel.errors import BusyError, StalledError
from stepwell.kernel.storage.fork_safety import PrivateFile
from stepwell.kernel.storage.location import Location

STALL_SECONDS = 3.0
_FIRST_SIGN = 0.1  # by when a new holder has touched the lock

# filelock can do this too, but importing it would add half again to a run's start-up.
if sys.platform == "win32":
    import msvcrt

    def try_lock(descriptor: int, shared: bool = False) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _has_record_locks(descriptor: int) -> bool:
        return True

else:
    import fcntl

    def try_lock(descriptor: int, shared: bool = False) -> bool:
        """Lock a file until it is closed. Raises OSError where the file system has no locks."""
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _has_record_locks(descriptor: int) -> bool:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError | PermissionError)
        return True


def supports_sqlite_locks(location: Location) -> bool:
    """False on, say, Lustre mounted without `flock`, where SQLite fails unless told not to lock."""
    with closing(PrivateFile(location.lock, os.O_RDONLY | os.O_CREAT)) as file:
        return _has_record_locks(file.descriptor)


@contextmanager
def read_only_lock(location: Location, timeout: float) -> Iterator[None]:
    """Keep local writers out of a folder in which this process can create nothing."""
    with ExitStack() as stack:
        with suppress(OSError):  # no lock file, so nothing has written here under a lock
            stack.enter_context(file_lock(location, timeout, shared=True))
        yield


@contextmanager
def file_lock(
    location: Location, timeout: float, shared: bool = False, outwait_stall: bool = True
) -> Iterator[None]:
    flags = os.O_RDONLY if shared else os.O_RDONLY | os.O_CREAT
    start, pause = time.monotonic(), 0.001
    with closing(PrivateFile(location.lock, flags)) as file:
        while not try_lock(file.descriptor, shared):
            waited = time.monotonic() - start
            if not outwait_stall and waited > _FIRST_SIGN and _is_stalled(location):
                raise StalledError(f"A process that makes no progress holds {location.lock}.")
            if waited > timeout:
                raise BusyError(f"Another process holds {location.lock}. Try again later.")
            time.sleep(pause)
            pause = min(pause * 2, 0.02)
        with suppress(OSError):
            os.utime(location.lock)
        yield


def _is_stalled(location: Location) -> bool:
    """Whether the lock has not changed hands, and nothing has been written, for a while."""
    changed = 0.0
    for file in (location.lock, *location.database_files[:2]):
        with suppress(OSError):
            status = file.stat()
            if status.st_size or file is location.lock:  # a reader makes an empty log
                changed = max(changed, status.st_mtime)
    return time.time() - changed > STALL_SECONDS
