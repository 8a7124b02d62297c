"""Artifacts, their versions and their lineage, in the shapes of Trackio's JSON."""

import sqlite3
from collections import defaultdict, deque
from collections.abc import Container
from typing import Any, cast

from stepwell.features.artifacts.descriptions import kept_descriptions
from stepwell.features.artifacts.manifests import LATEST, blob_digests
from stepwell.features.artifacts.shapes import Link, Version
from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import decode, parse
from stepwell.kernel.storage.dict_rows import named_rows

_VERSIONS = "artifact_versions v JOIN artifacts a ON a.id = v.artifact_id"
_ABOUT_VERSION = """a.id AS artifact_id, v.id AS version_id, version, name, type, description,
    manifest_digest, metadata, size_bytes, producer_run_id, producer_run_name, v.created_at"""


def list_artifacts(db: sqlite3.Connection) -> list[dict[str, Any]]:
    by_artifact = defaultdict(list)
    for version in versions_of(db):
        by_artifact[version["artifact_id"]].append(version)
    found = named_rows(db, "SELECT id, name, type, description, created_at FROM artifacts")
    for artifact in found:
        versions = by_artifact[artifact.pop("id")]
        artifact.update(
            num_versions=len(versions),
            latest_version=versions[-1]["version"] if versions else None,
            size_bytes=versions[-1]["size_bytes"] if versions else None,
            aliases=sorted(alias for version in versions for alias in version["aliases"]),
            versions=versions,
        )
    return sorted(found, key=lambda artifact: artifact["name"])


def versions_of(db: sqlite3.Connection, name: str | None = None) -> list[Version]:
    """List versions, oldest first, without their manifests."""
    aliases = defaultdict(list)
    for key, alias in db.execute("SELECT artifact_version_id, alias FROM artifact_aliases"):
        aliases[key].append(alias)
    query = f"SELECT {_ABOUT_VERSION} FROM {_VERSIONS} WHERE name = coalesce(?, name)"
    versions = named_rows(db, query + " ORDER BY version", [name])
    if name is not None and not versions:
        known = db.execute(f"SELECT name FROM {_VERSIONS}")
        raise not_found("artifact", name, (row[0] for row in known))
    kept = kept_descriptions(db)
    for each in versions:
        own = f"{each['name']}:{each['manifest_digest']}"
        each["description"] = kept.get(own, each["description"])
        each["aliases"] = sorted(aliases[each["version_id"]])
        each["metadata"] = each["metadata"] and decode(each["metadata"])
    return cast(list[Version], versions)


def hosts_of(db: sqlite3.Connection, version: Version) -> set[str]:
    """Find the machines of the run that made a version with this name and manifest."""
    query = f"""SELECT CAST(manifest AS BLOB), json_extract(provenance, '$.host') FROM {_VERSIONS}
        JOIN stepwell_attempts ON run_id = producer_run_id WHERE name = ? AND manifest_digest = ?"""
    found = db.execute(query, [version["name"], version["manifest_digest"]])
    return {host for manifest, host in found if parse(manifest) == version["manifest"]}


def find_version(db: sqlite3.Connection, spec: str) -> Version:
    """Find the version that `name`, `name:v3`, `name:alias` or `name:digest` stands for."""
    name, colon, label = spec.partition(":")
    versions = versions_of(db, name)
    labelled = {alias: each for each in versions for alias in each["aliases"]}
    labelled |= {f"v{each['version']}": each for each in reversed(versions)}
    label = label if colon else LATEST
    found = labelled.get(label) or next(
        (v for v in versions if v["manifest_digest"] == label), None
    )
    if found is None:
        raise not_found("version", label, labelled, f"artifact {name!r}")
    query = "SELECT CAST(manifest AS BLOB) FROM artifact_versions WHERE id = ?"
    (manifest,) = db.execute(query, [found["version_id"]]).fetchone()
    return {**found, "manifest": parse(manifest)}


def stored_type(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT type FROM artifacts WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def stored_blobs(
    db: sqlite3.Connection, name: str | None = None, without: Container[int] = ()
) -> set[str]:
    """Find the blobs of an artifact's versions, or of all, leaving out some version ids."""
    query = f"SELECT v.id, CAST(manifest AS BLOB) FROM {_VERSIONS} WHERE name = coalesce(?, name)"
    manifests = (parse(text) for key, text in db.execute(query, [name]) if key not in without)
    return {digest for manifest in manifests for digest in blob_digests(manifest)}


def stored_links(db: sqlite3.Connection) -> list[Link]:
    """List which run used (`input`) or made (`output`) which version, oldest first."""
    query = f"""SELECT l.*, name || ':v' || version AS artifact, type
        FROM {_VERSIONS} JOIN run_artifact_links l ON l.artifact_version_id = v.id ORDER BY l.id"""
    return [
        {
            "run": link["run_name"],
            "run_id": link["run_id"] or link["run_name"],
            "run_project": link.get("run_project"),
            "direction": link["direction"],
            "artifact": link["artifact"],
            "type": link["type"],
            "created_at": link["created_at"],
        }
        for link in named_rows(db, query)
    ]


def lineage(db: sqlite3.Connection, spec: str) -> dict[str, Any]:
    """List the links that led to a version and those that follow from it, nearest first."""
    version, every = find_version(db, spec), stored_links(db)
    start = f"{version['name']}:v{version['version']}"
    return {
        "artifact": start,
        "upstream": _follow(every, start, to_run="output"),
        "downstream": _follow(every, start, to_run="input"),
    }


def _follow(every: list[Link], start: str, to_run: str) -> list[Link]:
    onward = defaultdict(list)
    for link in every:
        ends = [("artifact", link["artifact"]), ("run", link["run_id"])]
        here, there = ends if link["direction"] == to_run else ends[::-1]
        onward[here].append((link, there))
    found: list[Link] = []
    queue = deque([(("artifact", start), 1)])
    while queue:
        here, depth = queue.popleft()
        for link, there in onward.pop(here, ()):  # each is left once, so a cycle ends
            found.append({"depth": depth, **link})
            queue.append((there, depth + 1))
    return found
