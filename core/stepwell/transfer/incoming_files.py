"""Brings in media files and artifact blobs."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepwell.features.artifacts import blobs, reservations
from stepwell.features.artifacts.lookup import stored_blobs
from stepwell.features.artifacts.manifests import SHA256
from stepwell.features.media import folder
from stepwell.features.media.folder import is_plain_path
from stepwell.kernel.errors import StoreError, UsageError
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.transfer.delivery import Receipt


class Files:
    def __init__(self, location: Location, receipt: Receipt) -> None:
        self._location = location
        self._receipt = receipt
        self._staged: list[blobs.Staging] = []
        self._claims: list[reservations.Claim] = []
        self._released: set[str] = set()
        self.absent: list[str] = []
        self.refused: list[str] = []
        self.differing: list[str] = []

    def add_media(self, name: str, source: bytes | Path, replace: bool = False) -> str:
        if not is_plain_path(name):
            raise UsageError(f"A media path is relative, with no empty or '..' part, not {name!r}.")
        path = folder.media_folder(self._location) / name
        if replace or not _is_kept(path):
            folder.store_file(self._location, source, name)
            self._receipt.added["files"] += 1
        elif name.startswith(f"{folder.SAVED_FILES}/") and not _is_same(source, path):
            self.differing.append(name)  # other media files have names that are never used twice
        return f"{self._location.project}/{name}"

    def rehomed(self, payload: str, sources: Mapping[str, Path] | None) -> str:
        """JSON whose media are this project's. Those in `sources` are copied."""
        if '"file_path"' not in payload:
            return payload
        value = parse(payload.encode())
        changed = [self._rehome(each, sources) for each in folder.media_values(value)]
        return dump(value) if any(changed) else payload

    def _rehome(self, value: dict[str, Any], sources: Mapping[str, Path] | None) -> bool:
        given = value["file_path"]
        project, _, name = given.replace("\\", "/").partition("/")
        if not (project and is_plain_path(name)):
            self.refused.append(given)
            value["file_path"] = None
            return True
        if sources and name in sources:
            self.add_media(name, sources[name])
        elif sources is not None and not _is_kept(folder.media_folder(self._location) / name):
            self.absent.append(name)
        value["file_path"] = f"{self._location.project}/{name}"
        return bool(value["file_path"] != given)

    def has_blob(self, digest: str) -> bool:
        return bool(SHA256.fullmatch(digest)) and _is_kept(blobs.blob_path(self._location, digest))

    def add_blobs(self, sources: dict[str, Path]) -> None:
        """Until `close`, they are safe from whoever removes unused blobs."""
        if not sources:
            return
        self._staged.append(staging := blobs.Staging(self._location))
        for digest, path in sources.items():
            with path.open("rb") as file:
                if staging.add(file, lambda size: None)[0] != digest:
                    raise UsageError(f"The blob {digest} does not have that SHA-256.")
        staging.publish()
        staging.sync()
        self._receipt.added["files"] += len(sources)

    def keep_blobs(self, digests: Iterable[str]) -> None:
        """Until `close`, whether or not a version names them."""
        self._claims.append(claim := reservations.Claim(self._location))
        claim.name(digests)

    def release_blobs(self, artifact: str) -> None:
        """At `close`, remove those of this artifact's blobs that no version holds any more."""
        self._released |= self._stored_blobs(artifact)

    def _stored_blobs(self, artifact: str | None = None) -> set[str]:
        with database.reading(self._location) as db:
            return stored_blobs(db, artifact)

    def close(self) -> None:
        while self._staged:
            self._staged.pop().close()
        while self._claims:
            self._claims.pop().release()
        if self._released:
            with suppress(StoreError, OSError):  # they only take up room
                blobs.remove_unused(self._location, self._released, self._stored_blobs)
        for names, fate in (
            (self.absent, "that rows refer to are not in the source"),
            (self.refused, "have paths that lead out of the source, and were dropped"),
            (self.differing, "differ from the files of those names here, which were kept"),
        ):
            if names:
                count = len(set(names))
                self._receipt.notes.append(f"{count:,} file(s) {fate}, such as {names[0]!r}.")


def _is_kept(path: str | Path) -> bool:
    """Whether the file is here. It is touched, since gc takes old files that nothing names yet."""
    with suppress(OSError):
        os.utime(path)
    return os.path.isfile(path)


def _is_same(source: bytes | Path, path: Path) -> bool:
    if isinstance(source, bytes):
        return source == path.read_bytes()
    import filecmp

    return filecmp.cmp(source, path, shallow=False)
