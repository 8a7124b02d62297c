"""Copies an artifact's files into the store, and out of it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from stepwell.features.artifacts import references
from stepwell.features.artifacts.blobs import (
    Advance,
    Copy,
    Staging,
    blob_path,
    copy_to_new_file,
    holds,
)
from stepwell.features.artifacts.manifests import Entry, check_path
from stepwell.kernel.errors import StoreError, UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.storage.location import Location
from stepwell.terminal import progress_bar

_FILE_WEIGHT = 64 << 10  # opening a file takes as long as copying this many bytes
_SHOWN_FROM = 64 << 20


def copy_in(staging: Staging, files: Mapping[str, str], name: str) -> dict[str, Copy]:
    copies = {}
    total = sum(map(os.path.getsize, files.values()))
    with _progress(f"Storing {name}", total, len(files)) as advance:
        for path, source in files.items():
            with open(source, "rb", buffering=0) as file:
                copies[path] = staging.add(file, advance)
            advance(_FILE_WEIGHT)
    return copies


def copy_out(
    location: Location, entries: list[Entry], root: str, name: str, remote: Remote | None
) -> None:
    paths = [check_path(entry["path"]) for entry in entries]
    for folder in {path.rpartition("/")[0] for path in paths}:
        _make_folder(root, folder)
    total = sum(entry["size"] for entry in entries)
    with _progress(f"Fetching {name}", total, len(entries)) as advance:
        for entry in entries:
            _fetch(location, remote, entry, f"{root}/{entry['path']}", advance)
            advance(_FILE_WEIGHT)


def _make_folder(root: str, folder: str) -> None:
    place = os.path.realpath(f"{root}/{folder}")
    if not os.path.join(place, "").startswith(os.path.join(os.path.realpath(root), "")):
        raise UsageError(f"{root}/{folder} is a link out of {root}. Download to another folder.")
    os.makedirs(place, exist_ok=True)


def _fetch(
    location: Location, remote: Remote | None, entry: Entry, target: str, advance: Advance
) -> None:
    """Make a copy, never a link, so that editing it is safe. It appears once it is verified."""
    expected = references.known_sha256(entry) if "ref" in entry else entry["digest"]
    if expected and holds(target, expected, entry["size"]):
        return advance(entry["size"])
    partial = f"{target.rpartition('/')[0]}/.partial.{os.urandom(8).hex()}"
    try:
        with _open(location, remote, entry) as source:
            digest, _ = copy_to_new_file(source, partial, advance)
        if expected not in (None, digest):
            origin = entry.get("ref") or f"The stored copy of {entry['path']!r}"
            raise StoreError(f"{origin} has changed since it was logged. Log it again.")
        return os.replace(partial, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(partial)
        raise


def _open(
    location: Location, remote: Remote | None, entry: Entry
) -> AbstractContextManager[BinaryIO]:
    if "ref" in entry:
        return references.opened(entry)
    try:
        return open(blob_path(location, entry["digest"]), "rb", buffering=0)
    except FileNotFoundError:
        if remote:
            return remote.open_blob(location.project, entry["digest"])
        raise StoreError(
            f"The stored copy of {entry['path']!r} is missing from {location.artifacts}. "
            "Restore that folder, or log the file again."
        ) from None


@contextmanager
def _progress(label: str, size: int, files: int) -> Iterator[Advance]:
    total, done = size + files * _FILE_WEIGHT, 0
    if total < _SHOWN_FROM:
        yield lambda size: None
        return
    with progress_bar() as show:

        def advance(size: int) -> None:
            nonlocal done
            done += size
            show(label, done / total)

        yield advance
