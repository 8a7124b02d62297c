"""Tells whether a journal's writer is still there.

A writer keeps a lock on its owner file, which the system drops however the process dies. Where that
lock cannot be seen, as from another host, the file's time serves as a heartbeat.
"""

import os
import time
from contextlib import closing, suppress
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from stepwell.kernel.journal.format import OWNER_SUFFIX, Header, read_header
from stepwell.kernel.storage.fork_safety import PrivateFile
from stepwell.kernel.storage.location import Location
from stepwell.kernel.storage.locks import try_lock

SILENCE_SECONDS = 90.0
_LOCK_OFFSET = 1 << 30  # a lock on Windows bars reading, so keep it away from the header


class Liveness(Enum):
    ALIVE = auto()
    SILENT = auto()  # probably dead, but it could wake up and write again
    GONE = auto()


def lock_scope(location: Location) -> str:
    """Equal for two processes only if each is sure to see the other's locks."""
    if not location.on_network:
        return ""
    try:
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{kernel}/{location.folder.stat().st_dev}"
    except OSError:
        return os.urandom(8).hex()


def is_lock_visible(location: Location, header: Header) -> bool:
    """Whether this process can tell for certain that the journal's writer lives."""
    return header.lock_scope in ("", lock_scope(location))


def owner_path(location: Location, writer_id: str) -> Path:
    return location.journals / f"{writer_id}{OWNER_SUFFIX}"


class Ownership:
    """A writer's claim to its journal."""

    def __init__(self, location: Location, header: Header) -> None:
        self._path = owner_path(location, header.writer_id)
        self._file = PrivateFile(self._path, os.O_RDWR | os.O_CREAT)
        descriptor = self._file.descriptor
        os.lseek(descriptor, _LOCK_OFFSET, os.SEEK_SET)
        try:
            while not try_lock(descriptor):  # another process is probing it
                time.sleep(0.001)
        except OSError:
            header = header._replace(lock_scope="nowhere")
        os.lseek(descriptor, 0, os.SEEK_SET)
        try:
            os.write(descriptor, header.encode())
            if header.lock_scope:
                os.fsync(descriptor)
        except OSError:
            self.release()
            raise

    def renew(self) -> bool:
        """Show a sign of life. False if someone has removed the file."""
        with suppress(OSError):
            os.utime(self._path)
        return self._path.exists()

    def release(self) -> None:
        self._file.close()
        with suppress(OSError):
            self._path.unlink()


def liveness(location: Location, writer_id: str) -> Liveness:
    path = owner_path(location, writer_id)
    try:
        file = PrivateFile(path, os.O_RDONLY)
    except FileNotFoundError:
        return Liveness.GONE
    with closing(file), suppress(FileNotFoundError):
        header = read_header(path)
        if header and is_lock_visible(location, header):
            os.lseek(file.descriptor, _LOCK_OFFSET, os.SEEK_SET)
            with suppress(OSError):
                return Liveness.GONE if try_lock(file.descriptor, shared=True) else Liveness.ALIVE
        if _file_time(location) - os.fstat(file.descriptor).st_mtime < SILENCE_SECONDS:
            return Liveness.ALIVE
        # A writer fills its owner file before it writes anything else.
        return Liveness.SILENT if header else Liveness.GONE
    return Liveness.GONE


def _file_time(location: Location) -> float:
    """Tell the file server's time. It is asked once a minute, and not for each of many writers."""
    return time.time() + _clock_offset(location.folder, int(time.time() // 60))


@lru_cache(16)
def _clock_offset(folder: Path, minute: int) -> float:
    return Location(folder, "any").now() - time.time()
