"""The contents of artifacts' files, each stored once under its SHA-256."""

import itertools
import os
import stat
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from stepwell.features.artifacts import reservations
from stepwell.features.artifacts.manifests import SHA256
from stepwell.kernel.errors import StoreError
from stepwell.kernel.storage.location import Location, make_folder

SET_ASIDE = ".partial.aside."  # Trackio skips names with ".partial."
_CHUNK = 4 << 20
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)

Advance = Callable[[int], None]
_published: "set[Staging]" = set()  # by this process, and not yet closed


class Copy(NamedTuple):
    """A file in a `Staging`."""

    file: str
    digest: str
    size: int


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
    target = os.open(path, _NEW_FILE, 0o666)  # with fewer system calls than `open`
    try:
        return hashed_copy(source, target, advance)
    finally:
        os.close(target)


def holds(path: str, digest: str, size: int) -> bool:
    """Tell whether there is a plain file at `path` with this content."""
    if not os.access(path, os.R_OK):  # the usual answer, without the cost of an exception
        return False
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size == size:
            with open(path, "rb", buffering=0) as file:
                return hashed_copy(file, None)[0] == digest
    return False


def is_staged(location: Location, digest: str) -> bool:
    """Tell whether this process has just put that blob in the store."""
    return any(
        digest in each.digests and each.location.artifacts == location.artifacts
        for each in _published.copy()
    )


class Staging:
    """Copies on their way into the store. From `publish` to `close` none of them is removed."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._copies: dict[str, Copy] = {}
        self.digests = self._copies.keys()
        self._claim = reservations.Claim(location)
        self._names = (f"{self._claim.folder}/{number}" for number in itertools.count())

    def add(self, source: BinaryIO, advance: Advance) -> Copy:
        file = next(self._names)
        digest, size = copy_to_new_file(source, file, advance)
        if digest in self._copies:
            os.unlink(file)
        return self._copies.setdefault(digest, Copy(file, digest, size))

    def adopt(self, copy: Copy) -> None:
        """Add another staging's copy, without reading it where a link will do."""
        if copy.digest in self._copies:
            return
        try:
            os.link(copy.file, file := next(self._names))
            self._copies[copy.digest] = copy._replace(file=file)
        except OSError:  # another file system, or one without links
            with open(copy.file, "rb", buffering=0) as source:
                self.add(source, lambda size: None)

    def publish(self) -> None:
        """Move the copies into the store. A sound blob stays: unlike ours, it may be synced."""
        self._claim.name(self._copies)
        for digest in {digest[:2]: digest for digest in self._copies}.values():
            make_folder(Path(blob_path(self.location, digest)).parent)
        for file, digest, size in self._copies.values():
            if holds(blob := blob_path(self.location, digest), digest, size):
                os.unlink(file)
            else:
                os.replace(file, blob)
        _published.add(self)

    def close(self) -> None:
        _published.discard(self)
        self._claim.release()


def remove_unused(
    location: Location, digests: Iterable[str], stored: Callable[[], set[str]]
) -> None:
    """Remove those blobs that no version in `stored()` holds, and no process is about to store."""

    def needed() -> set[str]:
        return reservations.claimed(location) | stored()  # in order: a claim outlasts its commit

    # Another process can publish one of them at any moment. So set them aside, then ask again.
    aside: dict[str, str] = {}
    suffix = f"{SET_ASIDE}{os.urandom(8).hex()}"
    try:
        for digest in set(filter(SHA256.fullmatch, digests)) - needed():
            with suppress(FileNotFoundError):
                os.rename(path := blob_path(location, digest), path + suffix)
                aside[digest] = path
        for digest in aside.keys() - needed():
            Path(aside.pop(digest) + suffix).unlink(missing_ok=True)
    finally:
        for path in aside.values():
            with suppress(FileNotFoundError):  # gc has put it back
                os.replace(path + suffix, path)
