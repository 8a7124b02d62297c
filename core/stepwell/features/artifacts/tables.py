"""Writes the artifact tables. A version gets its number here, under the project's lock."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from stepwell.features.artifacts.manifests import LATEST
from stepwell.features.artifacts.shapes import ArtifactRecord
from stepwell.kernel.records.decoding import dump

_VERSION_ID = """SELECT v.id, artifact_id FROM artifact_versions v
    JOIN artifacts a ON a.id = artifact_id WHERE a.name = :name AND v.manifest_digest = :digest"""
_IS_WANTED = """SELECT 1 FROM artifact_aliases WHERE artifact_version_id = :version_id
    UNION ALL SELECT 1 FROM run_artifact_links WHERE artifact_version_id = :version_id
    AND (direction = 'input' OR run_id IS NOT :run_id)
    UNION ALL SELECT 1 FROM artifact_versions
    WHERE id = :version_id AND producer_run_id IS NOT :run_id"""
# Followed by an artifact's name. A deleted version's number never goes to other content.
_NEXT_NUMBER_KEY = "stepwell_next_version:"


def apply_record(
    db: sqlite3.Connection, run_id: str, run_name: str, time: str, record: ArtifactRecord
) -> None:
    """Store that a run made, used, labelled or let go of the version with this name and digest."""
    fields = {"run_project": None, **record, "run_id": run_id, "run_name": run_name, "time": time}
    if "change" in record:
        _change_version(db, fields)
        return
    if "project" in record:  # a version of another project, which only the run's server has
        return
    if record["direction"] == "output":
        _add_version(db, fields)
    db.execute(
        f"""INSERT OR IGNORE INTO run_artifact_links
            (run_id, run_name, run_project, artifact_version_id, direction, created_at)
        SELECT :run_id, :run_name, :run_project, id, :direction, :time FROM ({_VERSION_ID})""",
        fields,
    )


def _change_version(db: sqlite3.Connection, fields: dict[str, Any]) -> None:
    if not (found := db.execute(_VERSION_ID, fields).fetchone()):
        return
    fields["version_id"], fields["artifact_id"] = found
    if fields["change"] == "alias":
        _point_alias(db, fields)
    elif not db.execute(_IS_WANTED, fields).fetchone():
        remove_versions(db, [fields["version_id"]])


def _add_version(db: sqlite3.Connection, fields: dict[str, Any]) -> None:
    db.execute(
        """INSERT INTO artifacts (name, type, description, created_at)
        VALUES (:name, :type, :description, :time)
        ON CONFLICT (name) DO UPDATE SET description = coalesce(:description, description)""",
        fields,
    )
    (artifact_id,) = db.execute("SELECT id FROM artifacts WHERE name = :name", fields).fetchone()
    fields = {
        **fields,
        "artifact_id": artifact_id,
        "floor": max(first_unused_number(db, fields["name"]), fields.get("number") or 0),
        "size": sum(entry["size"] for entry in fields["manifest"]),
        "manifest": dump(fields["manifest"]),
        "metadata": dump(fields["metadata"]) if fields["metadata"] else None,
    }
    db.execute(
        """INSERT INTO artifact_versions (artifact_id, version, manifest_digest, manifest, metadata,
            size_bytes, producer_run_id, producer_run_name, created_at)
        SELECT :artifact_id, max(coalesce(max(version) + 1, 0), :floor), :digest, :manifest,
            :metadata, :size, :run_id, :run_name, :time
        FROM artifact_versions WHERE artifact_id = :artifact_id
        ON CONFLICT (artifact_id, manifest_digest)
        DO UPDATE SET metadata = coalesce(:metadata, metadata)""",
        fields,
    )
    fields["version_id"], _ = db.execute(_VERSION_ID, fields).fetchone()
    if fields["overwrite"]:
        _remove_earlier_versions(db, fields)
    for alias in (LATEST, *fields["aliases"]):
        _point_alias(db, {**fields, "alias": alias})


# Both of these leave alone a version from after the record's time: the record may be a late replay.


def _point_alias(db: sqlite3.Connection, fields: dict[str, Any]) -> None:
    db.execute(
        """INSERT INTO artifact_aliases (artifact_id, alias, artifact_version_id)
        VALUES (:artifact_id, :alias, :version_id)
        ON CONFLICT (artifact_id, alias) DO UPDATE SET artifact_version_id = :version_id
        WHERE NOT EXISTS (
            SELECT 1 FROM artifact_versions v WHERE v.id = artifact_version_id
            AND v.created_at > :time AND v.producer_run_id IS NOT :run_id AND :run_id != ''
        )""",
        fields,
    )


def _remove_earlier_versions(db: sqlite3.Connection, fields: dict[str, Any]) -> None:
    earlier = """SELECT id FROM artifact_versions
        WHERE artifact_id = :artifact_id AND id != :version_id AND created_at <= :time"""
    remove_versions(db, [key for (key,) in db.execute(earlier, fields)])


def remove_versions(db: sqlite3.Connection, version_ids: Iterable[int]) -> None:
    """Remove versions, aliases and links. `latest` falls back to the highest that is left."""
    values = {"ids": dump(list(version_ids)), "key": _NEXT_NUMBER_KEY, "latest": LATEST}
    chosen = "IN (SELECT value FROM json_each(:ids))"
    owners = f"SELECT DISTINCT artifact_id FROM artifact_versions WHERE id {chosen}"
    values["owners"] = dump([key for (key,) in db.execute(owners, values)])
    affected = "IN (SELECT value FROM json_each(:owners))"
    for statement in (
        f"""INSERT INTO project_metadata SELECT :key || name, max(version) + 1
        FROM artifact_versions JOIN artifacts a ON a.id = artifact_id WHERE a.id {affected}
        GROUP BY a.id ON CONFLICT (key) DO UPDATE SET value = max(value + 0, excluded.value + 0)""",
        f"DELETE FROM artifact_aliases WHERE artifact_version_id {chosen}",
        f"DELETE FROM run_artifact_links WHERE artifact_version_id {chosen}",
        f"DELETE FROM artifact_versions WHERE id {chosen}",
        f"""INSERT OR IGNORE INTO artifact_aliases (artifact_id, alias, artifact_version_id)
        SELECT artifact_id, :latest, id FROM artifact_versions WHERE artifact_id {affected}
        ORDER BY version DESC""",
        f"""DELETE FROM artifacts
        WHERE id {affected} AND id NOT IN (SELECT artifact_id FROM artifact_versions)""",
    ):
        db.execute(statement, values)


def first_unused_number(db: sqlite3.Connection, name: str) -> int:
    query = "SELECT value FROM project_metadata WHERE key = ?"
    row = db.execute(query, [_NEXT_NUMBER_KEY + name]).fetchone()
    return int(row[0]) if row else 0
