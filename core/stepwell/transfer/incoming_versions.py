"""Prepares for artifact versions that have been here before, or whose source has moved on.

Merging then gives them the numbers, producers and aliases that they have in the source.
"""

import sqlite3
from typing import Any

from stepwell.features.artifacts import alias_moves
from stepwell.features.artifacts.manifests import LATEST
from stepwell.features.artifacts.tables import first_unused_number
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.transfer.archiving import marks

_OURS = "artifact_id = (SELECT id FROM artifacts WHERE name = :name AND type = :type)"
_ADD_ARTIFACT = """INSERT OR IGNORE INTO artifacts (name, type, description, created_at)
    VALUES (:name, :type, :description, :created_at)"""
_ADD_VERSION = """INSERT OR IGNORE INTO artifact_versions (artifact_id, version, manifest_digest,
        manifest, metadata, size_bytes, producer_run_id, producer_run_name, created_at)
    SELECT id, :number, :digest, :manifest, :metadata, :size, :producer_run_id,
        coalesce((SELECT run_name FROM configs WHERE run_id = :producer_run_id),
            :producer_run_name), :created_at
    FROM artifacts WHERE name = :name AND type = :type"""
_NAME_PRODUCER = f"""UPDATE artifact_versions SET (producer_run_id, producer_run_name) =
        (SELECT run_id, run_name FROM configs WHERE run_id = :producer_run_id)
    WHERE {_OURS} AND manifest_digest = :digest
        AND producer_run_id IS NULL AND producer_run_name IS NULL"""
_LATEST_LOGGED = f"""SELECT max(coalesce(max(l.created_at), ''), v.created_at)
    FROM artifact_versions v
    LEFT JOIN run_artifact_links l ON l.artifact_version_id = v.id AND direction = 'output'
    WHERE v.id = (SELECT artifact_version_id FROM artifact_aliases
        WHERE {_OURS} AND alias = '{LATEST}')"""


def prepare(target: Target, records: Records) -> None:
    for artifact in (parse(payload) for payload in records.payloads):
        follows = artifact.get("is_authority")
        moved = _last_moves(target.db, artifact["name"]) if follows else {}
        for version in artifact["versions"]:
            fields = {**artifact, **version}
            if (number := _number(target.db, fields)) is not None:
                target.db.execute(_ADD_ARTIFACT, artifact)
                added = target.db.execute(_ADD_VERSION, {**fields, "number": number}).rowcount
                target.receipt.added[records.kind] += added
            target.db.execute(_NAME_PRODUCER, fields)
            if follows:
                _release_aliases(target.db, fields, moved)


def _number(db: sqlite3.Connection, fields: dict[str, Any]) -> int | None:
    """Give a version's number, if it must not become the next: it was archived, or fills a gap."""
    name, number = fields["name"], fields["number"]
    if (archived := marks.take_number(db, name, fields["digest"])) is not None:
        return archived
    query = f"SELECT 1 FROM artifact_versions WHERE {_OURS} AND version > :number"
    fills_gap = fields.get("is_authority") and db.execute(query, fields).fetchone()
    return number if fills_gap and number >= first_unused_number(db, name) else None


def _last_moves(db: sqlite3.Connection, name: str) -> dict[str, str]:
    """Find the digest that each alias last moved to, here or in the source."""
    moves = sorted(sections.load(db, NO_RUN, alias_moves.SECTION)[0].values(), key=lambda m: m[:3])
    return {alias: digest for _, artifact, alias, digest, *_ in moves if artifact == name}


def _release_aliases(db: sqlite3.Connection, fields: dict[str, Any], moved: dict[str, str]) -> None:
    """Take from the versions here each alias that has since moved to this one."""
    released = [alias for alias in fields["aliases"] if moved.get(alias) == fields["digest"]]
    if LATEST in fields["aliases"]:
        outputs = (each["created_at"] for each in fields["links"] if each["direction"] == "output")
        (held,) = db.execute(_LATEST_LOGGED, fields).fetchone()
        if held and max([fields["created_at"], *outputs]) > held:
            released.append(LATEST)
            query = """UPDATE artifacts SET description = coalesce(:description, description)
                WHERE name = :name"""
            db.execute(query, fields)
    query = f"DELETE FROM artifact_aliases WHERE {_OURS} AND alias = :alias"
    db.executemany(query, [{**fields, "alias": alias} for alias in released])
