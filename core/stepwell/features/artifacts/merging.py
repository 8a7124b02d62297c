"""Merges an artifact's versions by their digests, and the aliases and links that follow them."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from stepwell.features.artifacts.manifests import LATEST
from stepwell.features.artifacts.shapes import CheckedLink
from stepwell.features.artifacts.tables import first_unused_number


def merge_artifact(db: sqlite3.Connection, artifact: dict[str, Any], notes: list[str]) -> int:
    """Merge versions, and count the new. Whatever came out differently goes into `notes`."""
    name = artifact["name"]
    query = "SELECT id, type FROM artifacts WHERE name = ?"
    if not db.execute(query, [name]).fetchone():
        db.execute(
            """INSERT INTO artifacts (name, type, description, created_at)
            VALUES (:name, :type, :description, :created_at)""",
            artifact,
        )
    artifact_id, stored_type = db.execute(query, [name]).fetchone()
    if stored_type != artifact["type"]:
        notes.append(
            f"Skipped the artifact {name!r}: its type is {artifact['type']!r}, but here it is "
            f"{stored_type!r}."
        )
        return 0
    shared = {"artifact_id": artifact_id, "floor": first_unused_number(db, name)}
    versions = [{**version, **shared} for version in artifact["versions"]]
    added = 0
    for version in versions:
        version["is_new"] = not (found := _find(db, version))
        if version["is_new"]:
            added += 1
            found = _add_version(db, version)
            if version["number"] not in (None, found[1]):
                notes.append(f"{name}:v{version['number']} is {name}:v{found[1]} here.")
        version["id"] = found[0]
        for link in version["links"]:
            _add_link(db, version["id"], link)
    for alias in _point_aliases(db, versions):
        notes.append(f"The alias {name}:{alias} stays on the version that it has here.")
    return added


def _find(db: sqlite3.Connection, version: dict[str, Any]) -> Any:
    query = """SELECT id, version FROM artifact_versions
        WHERE artifact_id = :artifact_id AND manifest_digest = :digest"""
    return db.execute(query, version).fetchone()


def _add_version(db: sqlite3.Connection, version: dict[str, Any]) -> Any:
    """Add a version. It keeps its number if that is above all those that have been used here."""
    db.execute(
        """INSERT INTO artifact_versions (artifact_id, version, manifest_digest, manifest, metadata,
            size_bytes, producer_run_id, producer_run_name, created_at)
        SELECT :artifact_id, max(coalesce(max(version) + 1, 0), coalesce(:number, 0), :floor),
            :digest, :manifest, :metadata, :size, :producer_run_id,
            coalesce((SELECT run_name FROM configs WHERE run_id = :producer_run_id),
                :producer_run_name), :created_at
        FROM artifact_versions WHERE artifact_id = :artifact_id""",
        version,
    )
    return _find(db, version)


def _add_link(db: sqlite3.Connection, version_id: int, link: CheckedLink) -> None:
    """Add a link, unless its run was deleted here."""
    db.execute(
        """INSERT INTO run_artifact_links
            (run_id, run_name, run_project, artifact_version_id, direction, created_at)
        SELECT :run_id, coalesce((SELECT run_name FROM configs WHERE run_id = :run_id), :run_name),
            :run_project, :id, :direction, :created_at
        WHERE NOT EXISTS (SELECT 1 FROM run_artifact_links
                WHERE run_id IS :run_id AND artifact_version_id = :id AND direction = :direction)
            AND (EXISTS (SELECT 1 FROM configs WHERE run_id = :run_id)
                OR NOT EXISTS (SELECT 1 FROM stepwell_attempts WHERE run_id = :run_id))""",
        {**link, "id": version_id},
    )


def _point_aliases(db: sqlite3.Connection, versions: list[dict[str, Any]]) -> Iterator[str]:
    """Move aliases, and yield those that stay behind. `latest` goes to the newer version. Another
    moves only to a version that has just come, from one that came the same way."""
    from_there = {(version["id"], version["created_at"]) for version in versions}
    for version in versions:
        for alias in version["aliases"]:
            fields = {**version, "alias": alias}
            held = db.execute(
                """SELECT v.id, v.created_at FROM artifact_aliases a
                JOIN artifact_versions v ON v.id = a.artifact_version_id
                WHERE a.artifact_id = :artifact_id AND alias = :alias""",
                fields,
            ).fetchone()
            if held and alias == LATEST:
                moves = version["is_new"] and held[1] < version["created_at"]
            else:
                moves = not held or (version["is_new"] and held in from_there)
            if moves:
                db.execute(
                    """REPLACE INTO artifact_aliases (artifact_id, alias, artifact_version_id)
                    VALUES (:artifact_id, :alias, :id)""",
                    fields,
                )
            elif held[0] != version["id"] and alias != LATEST:
                yield alias
