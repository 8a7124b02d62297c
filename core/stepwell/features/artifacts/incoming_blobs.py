"""Brings in the files of artifacts from outside."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stepwell.features.artifacts import blobs, durability, reservations
from stepwell.features.artifacts.lookup import stored_blobs
from stepwell.features.artifacts.manifests import SHA256
from stepwell.features.media.incoming import is_kept
from stepwell.kernel.errors import StoreError, UsageError
from stepwell.kernel.state.registry import Receipt
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location


class IncomingBlobs:
    def __init__(self, location: Location, receipt: Receipt) -> None:
        self._location = location
        self._receipt = receipt
        self._staged: list[blobs.Staging] = []
        self._claims: list[reservations.Claim] = []
        self._released: set[str] = set()

    def has_blob(self, digest: str) -> bool:
        return bool(SHA256.fullmatch(digest)) and is_kept(blobs.blob_path(self._location, digest))

    def add_blobs(self, sources: dict[str, Path]) -> None:
        """Store blobs, which until `close` are safe from whoever removes unused ones."""
        if not sources:
            return
        self._staged.append(staging := blobs.Staging(self._location))
        for digest, path in sources.items():
            with path.open("rb") as file:
                if staging.add(file, lambda size: None).digest != digest:
                    raise UsageError(f"The blob {digest} does not have that SHA-256.")
        staging.publish()
        durability.sync(self._location, staging.digests)
        self._receipt.added["files"] += len(sources)

    def keep_blobs(self, digests: Iterable[str]) -> None:
        """Keep blobs until `close`, whether or not a version names them."""
        self._claims.append(claim := reservations.Claim(self._location))
        claim.name(digests)

    def release_blobs(self, artifact: str) -> None:
        """Have `close` remove those of this artifact's blobs that no version holds any more."""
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
