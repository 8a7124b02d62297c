"""Gets a file onto the disk."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def flush_file(path: Path) -> None:
    """Flush a file that is about to replace another."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
        if sys.platform == "darwin":  # where fsync stops at the drive's cache
            import fcntl

            with suppress(OSError):  # a network file system has no such cache
                fcntl.fcntl(file, fcntl.F_FULLFSYNC)
