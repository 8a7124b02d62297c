"""How a run logs and uses artifacts.

Files are copied at once, because the caller may change them next. The version travels through the
journal like a row, so a locked database holds up nothing and a kill loses nothing.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from stepwell.artifacts import transfer
from stepwell.artifacts.artifact import WAIT, Artifact, FilePath
from stepwell.errors import BusyError, StoreError, UsageError
from stepwell.notices import notify
from stepwell.project import Project
from stepwell.reading.artifacts import find_version, stored_blobs, stored_type
from stepwell.records import manifests
from stepwell.records.encoding import storable_text
from stepwell.records.model import Kind, timestamp
from stepwell.store import artifacts, blobs, database
from stepwell.store.location import Location

if TYPE_CHECKING:
    from stepwell.tracking.run import Run

_PATIENCE = 1.0  # the longest that training waits for the database at one point

Fields = dict[str, Any]


class RunArtifacts:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self._location = run._location
        # Logged and not yet seen committed, each with the blobs of the versions that it replaces.
        self._unsettled: dict[blobs.Staging, set[str]] = {}

    def log(self, artifact: Artifact, aliases: Iterable[str] | str, overwrite: bool) -> Artifact:
        record = self._describe(artifact, aliases, overwrite)
        size = _checked_size(artifact)
        replaced = self._check_against_store(artifact, overwrite)
        try:
            staging, manifest = self._store_files(artifact, size, durably=overwrite)
        except OSError as error:
            message = f"The artifact {artifact.name!r} was NOT stored: {error}. Log it again."
            artifact._look_up = partial(_fail, message)
            notify(message)
            self._run.alert(f"Artifact {artifact.name} was not stored", str(error), "error")
            return artifact
        digest = manifests.manifest_digest(manifest)
        self._record({**record, "manifest": manifest, "digest": digest})
        self._unsettled[staging] = replaced
        artifact._location = self._location
        artifact._look_up = partial(self._look_up, f"{artifact.name}:{digest}")
        if self.settle(_PATIENCE):
            with suppress(RuntimeError, OSError):  # another run may have overwritten it already
                artifact.wait(_PATIENCE)
        return artifact

    def _describe(
        self, artifact: Artifact, aliases: Iterable[str] | str, overwrite: bool
    ) -> Fields:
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

    def _check_against_store(self, artifact: Artifact, overwrite: bool) -> set[str]:
        """Returns the blobs that this version may make unnecessary."""
        with suppress(StoreError, OSError), database.reading(self._location, _PATIENCE) as db:
            _check_type(artifact.name, stored_type(db, artifact.name), artifact.type)
            return stored_blobs(db, artifact.name) if overwrite else set()
        return set()

    def _store_files(
        self, artifact: Artifact, size: int, durably: bool
    ) -> tuple[blobs.Staging, list[manifests.Entry]]:
        staging = blobs.Staging(self._location)
        try:
            entries = transfer.copy_in(staging, artifact._files, size, artifact.name)
            staging.publish()
            if durably:  # or a power cut could take the new version after the old has gone
                staging.sync()
        except BaseException:
            staging.close()
            raise
        entries += artifact._references.values()
        return staging, sorted(entries, key=lambda entry: entry["path"])

    def settle(self, timeout: float | None) -> bool:
        """Wait for the versions logged so far to be committed, then tidy up after them."""
        waiting = list(self._unsettled)
        if waiting and not self._run.flush(timeout):
            return False
        replaced: set[str] = set()
        for staging in waiting:
            replaced |= self._unsettled.pop(staging, set())
            staging.close()
        if replaced:
            with suppress(StoreError, OSError):  # they only take up room
                blobs.remove_unused(self._location, replaced, self._stored_blobs)
        return True

    def _stored_blobs(self) -> set[str]:
        with database.reading(self._location, _PATIENCE) as db:
            return stored_blobs(db)

    def _require_settled(self, timeout: float | None) -> None:
        if self._run._recorder and not self.settle(timeout):
            raise BusyError(
                f"{self._location.database} has yet to take this run's artifacts. "
                "They are safe in the journal. Try again later."
            )

    def _look_up(self, spec: str, timeout: float | None) -> Fields:
        self._require_settled(timeout)
        if self._run._recorder is None:
            Project(self._run.project, self._run.dir)  # stores what the run left in its journal
        with database.reading(self._location, WAIT if timeout is None else timeout) as db:
            return find_version(db, spec)

    def use(self, wanted: Artifact | str, type: str | None) -> Artifact:
        if isinstance(wanted, Artifact):
            artifact = wanted.wait()
        else:
            self._require_settled(WAIT)
            project, _, spec = str(wanted).rpartition("/")
            artifact = Project(project or self._run.project, self._run.dir).artifact(spec)
        _check_type(artifact.name, artifact.type, type or artifact.type)
        record = {"direction": "input", "name": artifact.name, "digest": artifact.digest}
        assert artifact._location
        if artifact._location.database == self._location.database:
            self._record(record)
        else:
            self._link_elsewhere(artifact._location, record)
        return artifact

    def _record(self, record: Fields) -> None:
        self._run._record(Kind.ARTIFACT, orjson.dumps(record))

    def _link_elsewhere(self, location: Location, record: Fields) -> None:
        run = self._run
        try:
            with database.writing(location, 5 * _PATIENCE) as target, target.transaction() as db:
                link = {**record, "run_project": run.project}
                artifacts.apply_record(db, run.id, run.name, timestamp(), link)
        except (StoreError, OSError) as error:
            notify(f"The use of {record['name']!r} is missing from its lineage: {error}")


def as_artifact(source: Artifact | FilePath, name: str | None, type: str | None) -> Artifact:
    if isinstance(source, Artifact):
        if name not in (None, source.name) or type not in (None, source.type):
            raise UsageError("An Artifact has its own name and type. Pass these only with a path.")
        return source
    path = os.path.abspath(os.path.expanduser(source))
    if not os.path.exists(path):
        raise UsageError(f"There is no file or folder at {path}.")
    own_name = manifests.NOT_IN_NAMES.sub("-", os.path.basename(path))
    artifact = Artifact(name or own_name, type or "unspecified")
    (artifact.add_dir if os.path.isdir(path) else artifact.add_file)(path)
    return artifact


def _checked_size(artifact: Artifact) -> int:
    if not (paths := artifact._files.keys() | artifact._references.keys()):
        raise UsageError(f"The artifact {artifact.name!r} has no files. Add some first.")
    manifests.check_paths_fit_together(paths)
    try:
        return sum(map(os.path.getsize, artifact._files.values()))
    except OSError as error:
        raise UsageError(f"{error.filename} must stay in place until it is logged.") from error


def _check_type(name: str, stored: str | None, wanted: str) -> None:
    if stored not in (None, wanted):
        raise UsageError(f"The artifact {name!r} has the type {stored!r}, not {wanted!r}.")


def _fail(message: str, timeout: float | None) -> Fields:
    raise StoreError(message)
