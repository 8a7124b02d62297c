"""Sees that a version's files are on the disk before the commit that names them."""

import sys
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from stepwell.features.artifacts import blobs
from stepwell.features.artifacts.manifests import Entry
from stepwell.features.media.folder import flush_to_disk
from stepwell.kernel.storage.location import Location

_MANY = 200  # files, from which one flush of their file system is quicker than one for each


_waiting: deque[tuple[Location, Collection[str]]] = deque()


def sync_soon(location: Location, digests: Collection[str]) -> None:
    """Have the writer flush these blobs before it takes the lock, for which other jobs wait."""
    _waiting.append((location, digests))


def sync_waiting() -> None:
    with suppress(IndexError):
        while True:
            sync(*_waiting.popleft())


def sync(location: Location, digests: Collection[str]) -> None:
    """Flush these blobs, and the folders that lead to them."""
    if len(digests) >= _MANY and sys.platform == "linux" and not location.on_network:
        import ctypes

        return flush_to_disk(location.artifacts, ctypes.CDLL(None).syncfs)
    files = [Path(blobs.blob_path(location, digest)) for digest in digests]
    depth = len(files[0].relative_to(location.folder).parts) if files else 0
    for path in (*files, *{folder for file in files for folder in file.parents[:depth]}):
        flush_to_disk(path)
    return None


def damaged_file(location: Location, manifest: Iterable[Entry]) -> str | None:
    """Name a file that did not outlive the process that logged it, as after a power cut."""
    if not location.artifacts.is_dir():  # a copy of the database alone, made to be read
        return None
    stored = (entry for entry in manifest if "ref" not in entry)
    for entry in (each for each in stored if not blobs.is_staged(location, each["digest"])):
        digest = entry["digest"]
        if not blobs.holds(blobs.blob_path(location, digest), digest, entry["size"]):
            return entry["path"]
    return None
