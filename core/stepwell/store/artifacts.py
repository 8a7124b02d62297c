"""Writes the artifact tables. A version gets its number here, under the project's lock."""

import sqlite3
from typing import Any

from stepwell.records.decoding import dump
from stepwell.records.manifests import LATEST

Fields = dict[str, Any]

_VERSION_ID = """SELECT v.id FROM artifact_versions v JOIN artifacts a ON a.id = v.artifact_id
    WHERE a.name = :name AND v.manifest_digest = :digest"""


def apply_record(
    db: sqlite3.Connection, run_id: str, run_name: str, time: str, record: Fields
) -> None:
    """Store that a run made the version with this `name` and `digest`, or used it."""
    fields = {"run_project": None, **record, "run_id": run_id, "run_name": run_name, "time": time}
    if record["direction"] == "output":
        _add_version(db, fields)
    db.execute(
        f"""INSERT OR IGNORE INTO run_artifact_links
            (run_id, run_name, run_project, artifact_version_id, direction, created_at)
        SELECT :run_id, :run_name, :run_project, id, :direction, :time FROM ({_VERSION_ID})""",
        fields,
    )


def _add_version(db: sqlite3.Connection, fields: Fields) -> None:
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
        "size": sum(entry["size"] for entry in fields["manifest"]),
        "manifest": dump(fields["manifest"]),
        "metadata": dump(fields["metadata"]) if fields["metadata"] else None,
    }
    db.execute(
        """INSERT INTO artifact_versions (artifact_id, version, manifest_digest, manifest, metadata,
            size_bytes, producer_run_id, producer_run_name, created_at)
        SELECT :artifact_id, coalesce(max(version) + 1, 0), :digest, :manifest, :metadata,
            :size, :run_id, :run_name, :time
        FROM artifact_versions WHERE artifact_id = :artifact_id
        ON CONFLICT (artifact_id, manifest_digest)
        DO UPDATE SET metadata = coalesce(:metadata, metadata)""",
        fields,
    )
    (fields["version_id"],) = db.execute(_VERSION_ID, fields).fetchone()
    if fields["overwrite"]:
        _remove_earlier_versions(db, fields)
    for alias in (LATEST, *fields["aliases"]):
        _point_alias(db, {**fields, "alias": alias})


# Both of these leave alone a version from after the record's time: the record may be a late replay.


def _point_alias(db: sqlite3.Connection, fields: Fields) -> None:
    db.execute(
        """INSERT INTO artifact_aliases (artifact_id, alias, artifact_version_id)
        VALUES (:artifact_id, :alias, :version_id)
        ON CONFLICT (artifact_id, alias) DO UPDATE SET artifact_version_id = :version_id
        WHERE NOT EXISTS (
            SELECT 1 FROM artifact_versions v WHERE v.id = artifact_version_id
            AND v.created_at > :time AND v.producer_run_id IS NOT :run_id
        )""",
        fields,
    )


def _remove_earlier_versions(db: sqlite3.Connection, fields: Fields) -> None:
    earlier = """SELECT id FROM artifact_versions
        WHERE artifact_id = :artifact_id AND id != :version_id AND created_at <= :time"""
    for table in ("artifact_aliases", "run_artifact_links"):
        db.execute(f"DELETE FROM {table} WHERE artifact_version_id IN ({earlier})", fields)
    db.execute(f"DELETE FROM artifact_versions WHERE id IN ({earlier})", fields)


def forget_producer(db: sqlite3.Connection, run_id: str) -> None:
    """A deleted run's versions stay, since other runs may depend on them."""
    db.execute(
        """UPDATE artifact_versions SET producer_run_id = NULL, producer_run_name = NULL
        WHERE producer_run_id = ?""",
        [run_id],
    )
