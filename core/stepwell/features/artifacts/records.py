"""How artifacts' records are stored, and how they wait for a server, each after its files."""

from stepwell.features.artifacts import durability, tables
from stepwell.features.artifacts.alias_moves import keeping_moves
from stepwell.features.artifacts.blobs import blob_path
from stepwell.features.artifacts.descriptions import keep_descriptions
from stepwell.features.artifacts.lookup import find_version
from stepwell.features.artifacts.manifests import LATEST, blob_digests
from stepwell.features.artifacts.shapes import ArtifactRecord
from stepwell.features.media.records import queue_uploads
from stepwell.kernel.notices import notify
from stepwell.kernel.records.decoding import parse, spell_floats
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state.apply import enqueue
from stepwell.kernel.state.registry import Feature, Kind, Target
from stepwell.kernel.storage.dict_rows import named_rows

ARTIFACT = "artifact"  # a run made, used, aliased or discarded a version
VERSIONS = "artifact_versions"  # another project's versions of one artifact
REMOVAL = "artifact_removal"
UPLOAD = "artifact_blob"  # the kind of row in `pending_uploads`


def _store(target: Target, records: Records) -> None:
    for log_id, time, payload in zip(records.log_ids, *records.columns[2:], strict=True):
        if records.writer or _is_first_arrival(target, log_id):
            record = parse(payload)
            if records.writer and not _is_made_durable(target, record):
                continue
            keep_descriptions(target, record)
            with keeping_moves(target, record, time):
                tables.apply_record(target.db, target.run_id, target.run_name, time, record)
            _queue_blobs(target, record)


def _is_made_durable(target: Target, record: ArtifactRecord) -> bool:
    """Sync the files of a journal's version, unless they were lost before they could be."""
    manifest = record.get("manifest", [])
    if path := durability.damaged_file(target.location, manifest):
        notify(
            f"A version of {record['name']!r} from run {target.run_name!r} is left out: "
            f"its file {path!r} never reached the disk. Log it again."
        )
        return False
    durability.sync(target.location, blob_digests(manifest))
    return True


def _is_first_arrival(target: Target, log_id: str | None) -> bool:
    """Note a record's arrival. Applied a second time, it could move an alias back."""
    query = "INSERT OR IGNORE INTO stepwell_received_records VALUES (?, ?)"
    return log_id is None or bool(target.db.execute(query, [log_id, target.run_id]).rowcount)


def _queue_blobs(target: Target, record: ArtifactRecord) -> None:
    if target.destination:
        digests = sorted(blob_digests(record.get("manifest", ())))
        queue_uploads(target, UPLOAD, [(blob_path(target.location, d), None, d) for d in digests])


def _store_versions(target: Target, records: Records) -> None:
    from stepwell.features.artifacts.merging import merge_artifact

    for payload in records.payloads:
        added = merge_artifact(target.db, parse(payload), target.receipt.notes)
        target.receipt.added[VERSIONS] += added


def _remove(target: Target, records: Records) -> None:
    for payload in records.payloads:
        tables.remove_versions(target.db, parse(payload)["version_ids"])


def _name_producer(target: Target, run_id: str | None, run_name: str | None) -> None:
    target.db.execute(
        """UPDATE artifact_versions SET producer_run_id = ?, producer_run_name = ?
        WHERE producer_run_id = ?""",
        [run_id, run_name, target.run_id],
    )


def _resend(target: Target) -> None:
    for link in named_rows(
        target.db,
        """SELECT direction, l.created_at, name, manifest_digest AS digest
        FROM run_artifact_links l JOIN artifact_versions v ON v.id = artifact_version_id
        JOIN artifacts a ON a.id = artifact_id WHERE l.run_id = ? ORDER BY l.created_at, l.id""",
        [target.run_id],
    ):
        record = ArtifactRecord(
            direction=link["direction"], name=link["name"], digest=link["digest"]
        )
        # The same id each time, so that sending the run again moves no alias back.
        parts = [target.run_id, link["direction"], link["name"], link["digest"]]
        if link["direction"] == "output":
            version = find_version(target.db, f"{link['name']}:{link['digest']}")
            record["type"], record["description"] = version["type"], version["description"]
            record["manifest"] = version["manifest"]
            record["metadata"] = spell_floats(version["metadata"] or {})
            record["aliases"] = [alias for alias in version["aliases"] if alias != LATEST]
            record["overwrite"] = False
        log_id = ":".join(parts + record.get("aliases", []))
        _queue_blobs(target, record)
        enqueue(target, Records.one(ARTIFACT, record, log_id, link["created_at"]))


FEATURE = Feature(
    [
        Kind(ARTIFACT, store=_store),
        Kind(VERSIONS, store=_store_versions, queued=False),
        Kind(REMOVAL, store=_remove, queued=False),
    ],
    before_commit=durability.sync_waiting,
    on_rename=lambda target: _name_producer(target, target.run_id, target.run_name),
    # A deleted run's versions stay, since other runs may depend on them.
    on_delete=lambda target: _name_producer(target, None, None),
    on_resend=_resend,
)
