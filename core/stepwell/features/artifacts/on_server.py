"""Finds the artifacts that a run with a server asks for. The server's names and numbers count."""

from contextlib import suppress

from stepwell.features.artifacts.artifact import Artifact
from stepwell.features.artifacts.lookup import find_version
from stepwell.features.artifacts.manifests import LATEST
from stepwell.features.artifacts.shapes import Version
from stepwell.kernel.errors import NotFoundError, UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location, name_fault


def find(remote: Remote, here: Location, project: str, spec: str) -> Artifact:
    if fault := name_fault(project):
        raise UsageError(f"The project name {project!r} {fault}.")
    location = Location(here.folder, project)
    if unsent := _on_its_way(location, remote.destination, spec):
        (artifact := Artifact._from_store(location, unsent))._is_sent = True
        return artifact
    return Artifact.on_server(remote, project, remote.find_artifact(project, spec), here.folder)


def _on_its_way(location: Location, destination: str, spec: str) -> Version | None:
    """Find the version that this alias or digest will name once the server has caught up."""
    name, _, label = spec.partition(":")
    query = """SELECT CAST(json_remove(payload, '$.manifest') AS BLOB) FROM stepwell_outbox
        WHERE space_id = ? AND kind = 'artifact' AND json_extract(payload, '$.name') = ?
        ORDER BY id DESC"""
    with database.reading(location) as db:
        for (text,) in db.execute(query, [destination, name]).fetchall():
            record = parse(text)
            labels = [record.get("alias")]
            if record.get("direction") == "output":
                labels = [LATEST, record["digest"], *record["aliases"]]
            if (label or LATEST) in labels:
                with suppress(NotFoundError):
                    return find_version(db, f"{name}:{record['digest']}")
    return None
