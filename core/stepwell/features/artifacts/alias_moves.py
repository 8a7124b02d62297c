"""The history of aliases: each move, with when, by whom and from which version."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

from stepwell.features.artifacts.manifests import LATEST
from stepwell.features.artifacts.shapes import ArtifactRecord
from stepwell.kernel.records.labels import fingerprint
from stepwell.kernel.records.stream import CHANGE, Change, Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN, Target

SECTION = "alias_moves"


class AliasMove(TypedDict):
    alias: str
    version: str | None  # None once it is deleted
    previous: str | None  # None if the alias was new, or that version is deleted
    by: str
    at: str


@contextmanager
def keeping_moves(target: Target, record: ArtifactRecord, time: str) -> Iterator[None]:
    """Note which aliases move while a record is applied."""
    name, before = record["name"], _aliases(target.db, record["name"])
    yield
    by = record.get("by") or f"run {target.run_name}"
    moves = {  # by digest, and with the same key in each copy of the project
        fingerprint(name, alias, digest, time): [time, name, alias, digest, before.get(alias), by]
        for alias, digest in _aliases(target.db, name).items()
        if digest != before.get(alias)
    }
    if moves:
        change = Change(section=SECTION, set=moves, clock=None, project_wide=True)
        sections.store(target, Records.one(CHANGE, change))


def _aliases(db: sqlite3.Connection, name: str) -> dict[str, str]:
    query = """SELECT alias, manifest_digest FROM artifacts a
        JOIN artifact_aliases l ON l.artifact_id = a.id
        JOIN artifact_versions v ON v.id = artifact_version_id WHERE name = ? AND alias != ?"""
    return dict(db.execute(query, [name, LATEST]))


def moves_of(db: sqlite3.Connection, name: str) -> list[AliasMove]:
    """List the moves of an artifact's aliases, oldest first."""
    query = """SELECT manifest_digest, 'v' || version FROM artifact_versions
        JOIN artifacts a ON a.id = artifact_id WHERE name = ?"""
    labels = dict(db.execute(query, [name]))
    moves = sorted(sections.load(db, NO_RUN, SECTION)[0].values(), key=lambda move: move[:3])
    return [
        AliasMove(alias=alias, version=labels.get(to), previous=labels.get(left), by=by, at=at)
        for at, artifact, alias, to, left, by in moves
        if artifact == name
    ]
