"""One file of a journal, open for appending."""

import errno
import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from stepwell.kernel.storage.location import share_with_group

_HUGE_PAGE = 2 << 20


class Segment:
    """`write` hands a whole record to the operating system.

    It raises ValueError if the segment is full or sealed, and OSError if the disk refuses.
    """

    def __init__(self, path: Path, capacity: int, mapped: bool) -> None:
        self.path = path
        self._room = capacity
        self._length = 0
        self._target: FileIO | mmap.mmap = FileIO(path, "x+")
        share_with_group(path)
        self.write: Callable[[bytes], object] = self._write_to_file
        if mapped:  # appending then makes no system call and never releases the GIL
            with self._target as file:
                # Reserved now, so that a full disk is an error here rather than SIGBUS later.
                os.posix_fallocate(file.fileno(), 0, capacity)
                self._target = mmap.mmap(file.fileno(), capacity)
            if capacity >= _HUGE_PAGE:  # faults on small pages would be a tenth of `log()`
                with suppress(OSError):
                    self._target.madvise(mmap.MADV_HUGEPAGE)
            self.write = self._target.write

    def _write_to_file(self, record: bytes) -> None:
        if len(record) > self._room:
            raise ValueError("the segment is full")
        self._room -= len(record)
        if self._target.write(record) != len(record):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def extent(self) -> int:
        """An offset beyond which there is no record, and before which none is being written."""
        try:
            return self._target.tell()
        except (ValueError, OSError):
            return self._length

    def restore(self) -> None:
        """Write an open segment to its path again, after someone has deleted it."""
        with suppress(ValueError):
            length = self._target.tell()
            self._target.seek(0)
            self.path.write_bytes(self._target.read(length) or b"")

    def seal(self) -> None:
        self._length = self.extent()
        with suppress(OSError):
            self._target.close()
