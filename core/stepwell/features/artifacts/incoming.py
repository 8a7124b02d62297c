"""Checks artifact versions from outside, and sees that their files are here."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stepwell import validation
from stepwell.features.artifacts import manifests
from stepwell.features.artifacts.incoming_blobs import IncomingBlobs
from stepwell.features.artifacts.manifests import Entry
from stepwell.features.artifacts.shapes import ArtifactRecord, CheckedLink
from stepwell.features.media.folder import file_within
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.labels import checked_label
from stepwell.validation import Document, Time


class IncomingVersion(NamedTuple):
    """A link is a dict with `run_id`, `run_name`, `direction`, and perhaps `run_project` and
    `created_at`."""

    manifest: Sequence[Mapping[str, Any]]
    created_at: Time | None = None
    number: int | None = None
    metadata: Document | None = None
    aliases: Sequence[str] = ()
    producer_run_id: str | None = None
    producer_run_name: str | None = None
    links: Sequence[Mapping[str, Any]] = ()


def checked_version(
    version: IncomingVersion, files: IncomingBlobs, blobs: Path | None
) -> dict[str, Any]:
    manifest = _checked_manifest(version.manifest)
    fields = {
        "manifest": dump(manifest),
        "digest": manifests.manifest_digest(manifest),
        "size": validation.steps([sum(entry["size"] for entry in manifest)])[0],
        "created_at": validation.time(version.created_at),
        "number": validation.optional_step(version.number),
        "metadata": validation.settings(version.metadata or None),
        "aliases": list(map(manifests.check_alias, version.aliases)),
        "producer_run_id": validation.optional_text(version.producer_run_id, "A run's id"),
        "producer_run_name": validation.optional_text(version.producer_run_name, "A run's name"),
        "links": [_checked_link(link) for link in version.links],
    }
    if blobs:
        _fetch(manifest, files, lambda digest: file_within(blobs, f"{digest[:2]}/{digest}"))
    return fields


def checked_record(record: Mapping[str, Any], files: IncomingBlobs) -> ArtifactRecord:
    if "change" in record:
        return _checked_change(record)
    fields: ArtifactRecord = {
        "direction": _direction(record),
        "name": manifests.check_name(record.get("name")),
    }
    if fields["direction"] == "input":
        return {**fields, "digest": validation.text(record.get("digest"), "A version's digest")}
    manifest = _checked_manifest(record.get("manifest"))
    files.keep_blobs(manifests.blob_digests(manifest))
    _fetch(manifest, files, lambda digest: None)
    return {
        **fields,
        "type": validation.text(record.get("type"), "An artifact's type"),
        "description": validation.optional_text(record.get("description"), "A description"),
        "metadata": parse(validation.settings(record.get("metadata")) or "{}"),
        "aliases": list(map(manifests.check_alias, record.get("aliases") or ())),
        "overwrite": bool(record.get("overwrite")),
        "number": min(validation.optional_step(record.get("number")) or 0, 1 << 31),
        "manifest": manifest,
        "digest": manifests.manifest_digest(manifest),
    }


def _checked_change(record: Mapping[str, Any]) -> ArtifactRecord:
    if (change := record["change"]) not in ("alias", "discard"):
        raise UsageError(f"A change is 'alias' or 'discard', not {change!r:.60}.")
    fields: ArtifactRecord = {
        "change": change,
        "name": manifests.check_name(record.get("name")),
        "digest": validation.text(record.get("digest"), "A version's digest"),
        "alias": manifests.check_alias(record.get("alias")) if change == "alias" else None,
    }
    if by := checked_label(record.get("by")):
        fields["by"] = by
    return fields


def _fetch(manifest: list[Entry], files: IncomingBlobs, find: Callable[[str], Path | None]) -> None:
    sources = {}
    for entry in manifest:
        if "ref" not in entry and not files.has_blob(entry["digest"]):
            if not (source := find(entry["digest"])):
                raise UsageError(f"The content of its file {entry['path']!r} is missing.")
            sources[entry["digest"]] = source
    files.add_blobs(sources)


def _checked_manifest(manifest: object) -> list[Entry]:
    if not isinstance(manifest, list | tuple) or len(manifest) > manifests.MAX_FILES:
        raise UsageError(f"A manifest is a list of up to {manifests.MAX_FILES:,} files.")
    entries = list(map(_checked_entry, manifest))
    manifests.check_paths_fit_together({entry["path"] for entry in entries})
    return entries


def _checked_entry(given: object) -> Entry:
    if not isinstance(given, Mapping) or type(given.get("size")) is not int or given["size"] < 0:
        raise UsageError(f"A manifest entry has a path, a digest and a size, not {given!r:.60}.")
    entry = Entry(
        path=manifests.check_path(validation.text(given.get("path"), "A path")),
        digest=validation.text(given.get("digest"), "A digest"),
        size=validation.steps([given["size"]])[0],
    )
    if given.get("ref"):
        entry["ref"] = validation.text(given["ref"], "A reference")
    elif not manifests.SHA256.fullmatch(entry["digest"]):
        raise UsageError(f"{entry['digest']!r:.80} is not a SHA-256.")
    return entry


def _checked_link(link: Mapping[str, Any]) -> CheckedLink:
    return {
        "run_id": validation.optional_text(link.get("run_id"), "A link's run_id"),
        "run_name": validation.optional_text(link.get("run_name"), "A link's run_name"),
        "run_project": validation.optional_text(link.get("run_project"), "A link's run_project"),
        "direction": _direction(link),
        "created_at": validation.time(link.get("created_at")),
    }


def _direction(fields: Mapping[str, Any]) -> str:
    if (direction := fields.get("direction")) not in ("input", "output"):
        raise UsageError(f"A direction is 'input' or 'output', not {direction!r:.60}.")
    return str(direction)
