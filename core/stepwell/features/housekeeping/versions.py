"""Deletes artifact versions."""

import sqlite3
from functools import partial

from stepwell.features.artifacts import blobs
from stepwell.features.artifacts.lookup import find_version, stored_blobs, stored_links, versions_of
from stepwell.features.artifacts.manifests import SHA256
from stepwell.features.artifacts.records import REMOVAL
from stepwell.features.artifacts.shapes import Version
from stepwell.features.housekeeping.activity import drop_dead_claims, live_runs, refuse_live
from stepwell.features.housekeeping.project_files import make_room
from stepwell.features.housekeeping.removals import Approve, Removal, counted, of_files
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.reading.source import Source


def delete_versions(source: Source, specs: list[str], approve: Approve) -> list[Removal]:
    location = source.location
    with source.open() as reading:
        db = reading.db
        versions = {each["version_id"]: each for spec in specs for each in _meant(db, spec)}
        uses = [link for link in stored_links(db) if link["direction"] == "input"]
        live, removals = live_runs(location, reading.runs), []
        for version in versions.values():
            label = f"{version['name']}:v{version['version']}"
            users = {link["run_id"] for link in uses if link["artifact"] == label}
            refuse_live(live, users)
            removals.append(_describe(label, version["aliases"], len(users)))
        freed = set(filter(SHA256.fullmatch, stored_blobs(db) - stored_blobs(db, without=versions)))
    removals += of_files("blobs", map(partial(blobs.blob_path, location), freed))
    if versions and approve(removals):
        make_room(location)
        with database.writing(location) as target, target.transaction() as db:
            removal = Records.one(REMOVAL, {"version_ids": list(versions)})
            apply(Target(db, location, NO_RUN, ""), removal)
        drop_dead_claims(location)
        blobs.remove_unused(location, freed, partial(needed_blobs, location))
    return removals


def needed_blobs(location: Location) -> set[str]:
    """Find the blobs of every version, and those that are waiting to be sent to a server."""
    with database.reading(location) as db:
        waiting = db.execute("SELECT file_path FROM pending_uploads")
        return stored_blobs(db) | {path[-64:] for (path,) in waiting}


def _meant(db: sqlite3.Connection, spec: str) -> list[Version]:
    name, colon, label = spec.partition(":")
    if label == "*":
        return versions_of(db, name)
    version = find_version(db, spec)
    if not colon:
        latest = f"{name}:v{version['version']}"
        raise UsageError(f"Say which version to delete: {latest!r}, say, or '{name}:*' for all.")
    return [version]


def _describe(label: str, aliases: list[str], users: int) -> Removal:
    names = f" ({', '.join(aliases)})" if aliases else ""
    used = f", used by {counted(users, 'run')}" if users else ""
    return Removal("version", f"the version {label}{names}{used}")
