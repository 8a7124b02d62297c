"""The contents of artifacts' files, each stored once under its SHA-256."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from stepwell.errors import StoreError
from stepwell.records.manifests import SHA256
from stepwell.store.location import Location, list_folder

_CHUNK = 4 << 20
_CLAIMS = "claims"
_ABANDONED_AFTER = 7 * 24 * 3600

Advance = Callable[[int], None]


def blob_path(location: Location, digest: str) -> str:
    if not SHA256.fullmatch(digest):
        raise StoreError(f"A manifest is damaged: {digest!r} is not a SHA-256. Log it again.")
    return f"{location.artifacts}/blobs/sha256/{digest[:2]}/{digest}"


def hashed_copy(
    source: BinaryIO, target: int | None, advance: Advance = lambda size: None
) -> tuple[str, int]:
    """Stream `source` into the descriptor `target`, if any. Returns its SHA-256 and size."""
    import hashlib

    digest, size = hashlib.sha256(), 0
    hashing: threading.Thread | None = None
    while chunk := source.read(_CHUNK):
        if hashing:
            hashing.join()
        hashing = _start(digest.update, chunk)
        rest = memoryview(chunk)
        while rest and target is not None:
            rest = rest[os.write(target, rest) :]
        size += len(chunk)
        advance(len(chunk))
    if hashing:
        hashing.join()
    return digest.hexdigest(), size


def _start(update: Callable[[bytes], None], chunk: bytes) -> threading.Thread | None:
    """Hash a large chunk beside the writing of it and the reading of the next."""
    if len(chunk) == _CHUNK:
        with suppress(RuntimeError):  # no thread can start at exit
            thread = threading.Thread(target=update, args=[chunk], name="stepwell-hash")
            thread.start()
            return thread
    update(chunk)
    return None


def copy_to_new_file(source: BinaryIO, path: str, advance: Advance) -> tuple[str, int]:
    with open(path, "xb", buffering=0) as target:
        return hashed_copy(source, target.fileno(), advance)


class Staging:
    """Copies on their way into the store. From `publish` to `close` none of them is removed."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._folder = location.artifacts / "staging" / os.urandom(8).hex()
        self._copies: dict[str, str] = {}
        _clear_abandoned(self._folder.parent)
        self._folder.mkdir(parents=True)

    def add(self, source: BinaryIO, advance: Advance) -> tuple[str, int]:
        copy = f"{self._folder}/{len(self._copies)}"
        digest, size = copy_to_new_file(source, copy, advance)
        if digest in self._copies:
            os.unlink(copy)
        self._copies.setdefault(digest, copy)
        return digest, size

    def publish(self) -> None:
        """A blob that is already there is replaced, which repairs a damaged one."""
        (self._folder / _CLAIMS).write_text(" ".join(self._copies))
        for digest in {digest[:2]: digest for digest in self._copies}.values():
            os.makedirs(os.path.dirname(blob_path(self._location, digest)), exist_ok=True)
        for digest, copy in self._copies.items():
            os.replace(copy, blob_path(self._location, digest))

    def sync(self) -> None:
        for digest in self._copies:
            with open(blob_path(self._location, digest), "rb+") as blob:
                os.fsync(blob.fileno())

    def close(self) -> None:
        _remove_folder(self._folder)


def remove_unused(
    location: Location, digests: Iterable[str], stored: Callable[[], set[str]]
) -> None:
    """Remove those blobs that no version in `stored()` holds, and no process is about to store."""

    def needed() -> set[str]:
        return _claimed(location) | stored()  # in this order: a claim ends after the commit

    # Another process can publish one of them at any moment. So set them aside, then ask again.
    aside: dict[str, str] = {}
    suffix = f".partial.{os.urandom(8).hex()}"
    try:
        for digest in set(digests) - needed():
            with suppress(FileNotFoundError):
                os.rename(path := blob_path(location, digest), path + suffix)
                aside[digest] = path
        for digest in aside.keys() - needed():
            os.unlink(aside.pop(digest) + suffix)
    finally:
        for path in aside.values():
            os.replace(path + suffix, path)


def _claimed(location: Location) -> set[str]:
    staging, digests = location.artifacts / "staging", set()
    for name in list_folder(staging):
        with suppress(FileNotFoundError):
            digests.update((staging / name / _CLAIMS).read_text().split())
    return digests


def _clear_abandoned(staging: Path) -> None:
    for name in list_folder(staging):
        with suppress(OSError):
            if time.time() - (staging / name).stat().st_mtime > _ABANDONED_AFTER:
                _remove_folder(staging / name)


def _remove_folder(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
