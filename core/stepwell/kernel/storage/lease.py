"""A lock that holds across the hosts of a network file system, where `flock` may not.

The lease is a folder with one file in it, which its holder keeps touching. Whoever sees that file
unchanged for LEASE_SECONDS, by their own clock, removes it. Removing a file by its unique name
cannot hit a newer holder's. (filelock's lease is broken by an atomic exchange of names, which NFS
and FUSE lack, so there it never expires.)
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stepwell.kernel.errors import BusyError
from stepwell.kernel.storage.location import list_folder, share_with_group

LEASE_SECONDS = 15.0  # how long a host that died holding the lease blocks the others
_WRITER = ".writer"


def eviction_mark(folder: Path) -> Path:
    """A file that exists from when a writer loses the lease until a later holder removes it."""
    return folder.with_suffix(".evicted")


@contextmanager
def hold_lease(folder: Path, timeout: float, to_write: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if the lease was lost, as it is when a job is suspended."""
    claim, pid = folder / (os.urandom(8).hex() + _WRITER * to_write), os.getpid()
    _acquire(claim, time.monotonic() + timeout)

    def confirm() -> None:
        try:
            os.utime(claim)
        except FileNotFoundError:
            raise BusyError(f"Another process took over {folder}. Try again.") from None

    released = threading.Event()

    def keep_alive() -> None:
        while not released.wait(LEASE_SECONDS / 5):
            with suppress(OSError):
                os.utime(claim)

    try:
        with suppress(RuntimeError):  # no thread can start at exit
            threading.Thread(target=keep_alive, name="stepwell-lease", daemon=True).start()
        yield confirm
        confirm()
    finally:
        if os.getpid() == pid:
            released.set()
            _remove(folder, [claim.name])


def _acquire(claim: Path, deadline: float) -> None:
    folder = claim.parent
    seen, seen_since = None, time.monotonic()
    while not _try_claim(claim):
        now = time.monotonic()
        state = _state(folder, is_suspect=now - seen_since > LEASE_SECONDS / 2)
        if state != seen:
            seen, seen_since = state, now
        elif "" in state:  # its holder left while someone had the claim open
            _remove(folder, [])
        elif now - seen_since > LEASE_SECONDS:
            if any(name.endswith(_WRITER) for name in state):
                eviction_mark(folder).touch()
            _remove(folder, list(state))
        if now > deadline:
            raise BusyError(f"Another process holds {folder}. Try again later.")
        time.sleep(0.02 + os.urandom(1)[0] / 2000)  # at random, so that hosts take turns


def _try_claim(claim: Path) -> bool:
    try:
        claim.parent.mkdir()
    except FileExistsError:
        return False
    try:
        share_with_group(claim.parent)  # or no other user could evict us
        claim.touch()
        # The folder may have been removed as stale, and made again by another, while it was empty.
        if os.listdir(claim.parent) == [claim.name]:
            return True
    except FileNotFoundError:
        return False
    except OSError:
        _remove(claim.parent, [claim.name])
        raise
    _remove(claim.parent, [claim.name])
    return False


def _state(folder: Path, is_suspect: bool) -> dict[str, int]:
    """Read the times of the claims. Only one that seems dead is opened, to bypass NFS's cache.

    Windows cannot remove an open file, and NFS and FUSE keep it in the folder under a hidden name.
    """
    state = {}
    for name in list_folder(folder):
        with suppress(OSError):
            if is_suspect:
                (folder / name).open("rb").close()
            state[name] = (folder / name).stat().st_mtime_ns
    # An empty folder is told from the next empty one by its own time.
    with suppress(OSError):
        return state or {"": folder.stat().st_mtime_ns}
    return state


def _remove(folder: Path, names: list[str]) -> None:
    for name in filter(None, names):
        with suppress(OSError):
            (folder / name).unlink()
    with suppress(OSError):
        folder.rmdir()  # fails if someone else's claim is in it
