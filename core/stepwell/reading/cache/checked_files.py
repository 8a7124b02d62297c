"""The cache's folder. Files appear whole or not at all, and everything read is checked."""

import os
import time
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from stepwell.kernel.storage.location import list_folder

# Raise it when the files, or what is decoded into them, change.
VERSION = 8

NOTES = ".notes"
WHOLE = ".whole"  # ends the name of a segment's twin, which has its logged tables too

_STRAY_SECONDS = 3600  # a younger file may belong to a reader that is still at work


class DamagedError(Exception):
    """Never reaches a user: whatever is damaged is made again."""


def sealed(document: Any, name: str) -> bytes:
    """JSON on one line, behind a checksum that holds only in a file of this name."""
    data = orjson.dumps(document)
    return _checksum(data, name) + data + b"\n"


def unsealed(line: bytes, name: str) -> Any:
    if line[:8] != _checksum(data := line[8:-1], name):
        raise DamagedError
    return orjson.loads(data)


def _checksum(data: bytes, name: str) -> bytes:
    return b"%08x" % zlib.crc32(data, zlib.crc32(name.encode(), VERSION))


def load(path: Path) -> Any:
    """A saved document, or None."""
    try:
        return unsealed(path.read_bytes(), path.name)
    except (OSError, DamagedError):
        return None


def save(path: Path, document: Any) -> None:
    publish(path, [sealed(document, path.name)])


def publish(path: Path, parts: Iterable[Any]) -> bool:
    """Write a file if that is possible. The checksums make syncing needless."""
    draft = path.with_name(f"draft-{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(parts)
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        return False
    return True


def tidy(folder: Path, kept: Collection[str], superseded: Collection[str]) -> None:
    for name in list_folder(folder):
        if (own := name.removesuffix(WHOLE)) not in kept and not name.endswith(NOTES):
            path = folder / name
            with suppress(OSError):
                if own in superseded or time.time() - path.stat().st_mtime > _STRAY_SECONDS:
                    path.unlink()
