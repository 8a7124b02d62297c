"""How a run logs and uses artifacts.

Files are copied at once, because the caller may change them next. The version travels through the
journal like a row, so a locked database holds up nothing and a kill loses nothing.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import orjson

from stepwell.features.artifacts import (
    blobs,
    copying,
    durability,
    manifests,
    on_server,
    snapshots,
    sources,
)
from stepwell.features.artifacts.artifact import WAIT, Artifact
from stepwell.features.artifacts.lookup import find_version, stored_blobs, stored_type
from stepwell.features.artifacts.records import ARTIFACT
from stepwell.features.artifacts.shapes import ArtifactRecord, Version
from stepwell.features.media.owners import note_owner
from stepwell.kernel.errors import BusyError, StoreError, UsageError
from stepwell.kernel.hooks.remotes import remote_at
from stepwell.kernel.notices import notify
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import replay
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location, existing_location
from stepwell.kernel.tracking.live_run import LiveRun

_PATIENCE = 1.0  # the longest that training waits for the database at one point


class RunArtifacts:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._location = run._location
        # Until the records are seen committed: the new blobs, and those that may now be unused.
        self._unsettled: list[blobs.Staging] = []
        self._released: set[str] = set()
        self._alias_moved = False

    def log(self, artifact: Artifact, aliases: Iterable[str] | str, overwrite: bool) -> Artifact:
        record = self._describe(artifact, aliases, overwrite)
        files = snapshots.without_own_files(artifact._files, self._location)
        sources.check_paths(artifact, files)
        with suppress(StoreError, OSError), database.reading(self._location, _PATIENCE) as db:
            _check_type(artifact.name, stored_type(db, artifact.name), artifact.type)
        try:
            staging, manifest = self._store_files(artifact, files)
        except OSError as error:
            message = f"The artifact {artifact.name!r} was NOT stored: {error}. Log it again."
            artifact._look_up = partial(_fail, message)
            notify(message)
            self._run.alert(f"Artifact {artifact.name} was not stored", str(error), "error")
            return artifact
        replaced = self._blobs_of(artifact.name) if overwrite else set()
        digest = manifests.manifest_digest(manifest)
        self._record({**record, "manifest": manifest, "digest": digest})
        self._unsettled.append(staging)
        self._released |= replaced
        artifact._snapshots = snapshots.Snapshots()
        artifact._location, artifact._digest = self._location, digest
        artifact._is_sent = bool(self._run._attempt.destination)
        artifact._look_up = partial(self._look_up, f"{artifact.name}:{digest}")
        if self.settle(_PATIENCE):
            with suppress(RuntimeError, OSError):  # another run may have overwritten it already
                artifact.wait(_PATIENCE)
        return artifact

    def alias(self, version: Artifact | str, alias: str) -> None:
        alias = manifests.check_alias(alias)
        self._record({"change": "alias", "alias": alias, **self._identify(version)})
        self._alias_moved = True

    def discard(self, version: Artifact | str) -> None:
        identity = self._identify(version)
        released = self._blobs_of(identity["name"]).union(*(s.digests for s in self._unsettled))
        self._record({"change": "discard", **identity})
        self._released |= released
        self.settle(_PATIENCE)

    def _identify(self, version: Artifact | str) -> ArtifactRecord:
        """Find a version's name and digest. An Artifact or `name:digest` needs no database."""
        if not isinstance(version, Artifact):
            name, _, label = str(version).partition(":")
            if manifests.SHA256.fullmatch(label):
                return {"name": manifests.check_name(name), "digest": label}
            version = self._find(version)
        location = version._location or version.wait()._location
        if not location or location.database != self._location.database:
            raise UsageError(f"{version.name!r} belongs to another project. Use a run there.")
        return {"name": version.name, "digest": str(version.digest)}

    def _describe(
        self, artifact: Artifact, aliases: Iterable[str] | str, overwrite: bool
    ) -> ArtifactRecord:
        if artifact._location:
            raise UsageError(f"{artifact.name!r} is already logged. Make a new Artifact.")
        names = [aliases] if isinstance(aliases, str) else aliases
        return {
            "direction": "output",
            "name": manifests.check_name(artifact.name),
            "type": storable_text(str(artifact.type)),
            "description": storable_text(str(artifact.description or "")) or None,
            "metadata": self._run._encoder.settings(artifact.metadata).values,
            "aliases": list(map(manifests.check_alias, names)),
            "overwrite": bool(overwrite),
        }

    def _blobs_of(self, name: str) -> set[str]:
        with suppress(StoreError, OSError):
            return self._stored_blobs(name)
        return set()  # gc finds them later

    def _store_files(
        self, artifact: Artifact, files: dict[str, str]
    ) -> tuple[blobs.Staging, list[manifests.Entry]]:
        if fault := artifact._snapshots.fault:
            raise fault
        copies = {path: copy for path, copy in artifact._snapshots.copies.items() if path in files}
        staging = blobs.Staging(self._location)
        try:
            for copy in copies.values():
                staging.adopt(copy)
            others = {path: source for path, source in files.items() if path not in copies}
            copies |= copying.copy_in(staging, others, artifact.name)
            note_owner(self._location, self._run._attempt.id)
            staging.publish()
            durability.sync_soon(self._location, staging.digests)
        except BaseException:
            staging.close()
            raise
        entries = [
            manifests.Entry(path=path, digest=copy.digest, size=copy.size)
            for path, copy in copies.items()
        ]
        entries += artifact._references.values()
        return staging, sorted(entries, key=lambda entry: entry["path"])

    def settle(self, timeout: float | None) -> bool:
        """Wait for the records so far to be committed, then tidy up after them."""
        waiting, released = list(self._unsettled), set(self._released)
        if (waiting or released or self._alias_moved) and not self._run.flush(timeout):
            return False
        self._alias_moved = False
        for staging in waiting:
            staging.close()
            with suppress(ValueError):  # settled by another thread
                self._unsettled.remove(staging)
        self._released -= released
        if released:
            with suppress(StoreError, OSError):  # they only take up room
                blobs.remove_unused(self._location, released, self._stored_blobs)
        return True

    def _stored_blobs(self, name: str | None = None) -> set[str]:
        with database.reading(self._location, _PATIENCE) as db:
            return stored_blobs(db, name)

    def _require_settled(self, timeout: float | None) -> None:
        if self._run._recorder and not self.settle(timeout):
            raise BusyError(
                f"{self._location.database} has yet to take this run's artifacts. "
                "They are safe in the journal. Try again later."
            )

    def _look_up(self, spec: str, timeout: float | None) -> Version:
        self._require_settled(timeout)
        if self._run._recorder is None:
            self._replay(self._location)
        with database.reading(self._location, WAIT if timeout is None else timeout) as db:
            return find_version(db, spec)

    def use(self, wanted: Artifact | str, type: str | None) -> Artifact:
        artifact = wanted.wait() if isinstance(wanted, Artifact) else self._find(wanted)
        _check_type(artifact.name, artifact.type, type or artifact.type)
        record = ArtifactRecord(direction="input", name=artifact.name, digest=str(artifact.digest))
        assert artifact._location
        if artifact._location.database == self._location.database:
            self._record(record)
        elif artifact._remote:
            self._record({**record, "project": artifact._location.project})
        else:
            self._link_elsewhere(artifact._location, record)
        return artifact

    def _find(self, wanted: str) -> Artifact:
        self._require_settled(WAIT)
        project, _, spec = str(wanted).rpartition("/")
        project = project or self._run.project
        if destination := self._run._attempt.destination:
            remote = self._run._remote or remote_at(destination)  # an unpickled run has none
            return on_server.find(remote, self._location, project, spec)
        location = existing_location(project, self._run.data_dir)
        self._replay(location)
        with database.reading(location) as db:
            return Artifact._from_store(location, find_version(db, spec))

    def _replay(self, location: Location) -> None:
        """Store what runs that have ended left in their journals."""
        with suppress(StoreError, OSError):
            replay.replay(location)

    def _record(self, record: ArtifactRecord) -> None:
        self._run._record(ARTIFACT, orjson.dumps(record))

    def _link_elsewhere(self, location: Location, record: ArtifactRecord) -> None:
        run = self._run
        try:
            with database.writing(location, 5 * _PATIENCE) as target, target.transaction() as db:
                link = {**record, "run_project": run.project}
                apply(Target(db, location, run.id, run.name), Records.one(ARTIFACT, link))
        except (StoreError, OSError) as error:
            notify(f"The use of {record['name']!r} is missing from its lineage: {error}")


def _check_type(name: str, stored: str | None, wanted: str) -> None:
    if stored not in (None, wanted):
        raise UsageError(f"The artifact {name!r} has the type {stored!r}, not {wanted!r}.")


def _fail(message: str, timeout: float | None) -> Version:
    raise StoreError(message)
