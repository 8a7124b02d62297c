"""Marks what a run has yet to send to its server, in the transaction that stores it.

Rows carry their destination in `space_id`, and files wait in `pending_uploads`. All else that is
known of a run travels whole, whenever its revision is above the one last sent.
"""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple

from stepwell.features.artifacts.blobs import blob_path
from stepwell.features.artifacts.manifests import blob_digests
from stepwell.features.media.folder import SAVED_FILES, media_folder, media_values
from stepwell.kernel.journal.format import Header, Records
from stepwell.kernel.records.decoding import dump
from stepwell.kernel.records.model import Kind, timestamp
from stepwell.kernel.storage.location import Location

MEDIA, BLOB = "media", "artifact_blob"
MEDIA_FIELD = '"file_path"'
_CHANGES_OF_STATE = {Kind.CONFIG, Kind.SUMMARY, Kind.PROVENANCE, Kind.END}


class Marker(NamedTuple):
    db: sqlite3.Connection
    location: Location
    destination: str
    run_id: str
    run_name: str

    def mark_records(self, header: Header, records: Records) -> None:
        """All but the rows themselves, which are marked as they are inserted."""
        if not _CHANGES_OF_STATE.isdisjoint(records.kinds):
            self.mark_state()
        if "".join(records.payloads).rfind(MEDIA_FIELD) >= 0:
            self.mark_media(records.payloads)
        for payload in records.of_kind(Kind.SAVED).payloads:
            self._mark_files(json.loads(payload))
        for sequence, _, _, time, payload in zip(*records.of_kind(Kind.ARTIFACT), strict=True):
            self.mark_artifact(header.log_id(sequence), time, json.loads(payload))

    def mark_state(self) -> None:
        self.db.execute(
            "INSERT OR IGNORE INTO stepwell_destinations (run_id, space_id) VALUES (?, ?)",
            [self.run_id, self.destination],
        )
        raise_revision(self.db, self.run_id)

    def mark_media(self, payloads: Iterable[str]) -> None:
        values = (json.loads(payload) for payload in payloads if MEDIA_FIELD in payload)
        paths = (each["file_path"] for value in values for each in media_values(value))
        self._mark_files(path.replace("\\", "/").partition("/")[2] for path in paths)

    def mark_saved_files(self) -> None:
        root = media_folder(self.location)
        files = (path for path in (root / SAVED_FILES).rglob("*") if path.is_file())
        self._mark_files(path.relative_to(root).as_posix() for path in files)

    def mark_artifact(self, record_id: str, time: str, record: dict[str, Any]) -> None:
        digests = sorted(blob_digests(record.get("manifest", ())))
        self._add_uploads(BLOB, [(blob_path(self.location, each), None, each) for each in digests])
        self.db.execute(
            """INSERT INTO stepwell_pending_artifacts (space_id, run_id, log_id, timestamp, record)
            VALUES (?, ?, ?, ?, ?)""",
            [self.destination, self.run_id, record_id, time, dump(record)],
        )

    def _mark_files(self, names: Iterable[str]) -> None:
        root = media_folder(self.location)
        self._add_uploads(MEDIA, [(f"{root}/{name}", name, None) for name in dict.fromkeys(names)])

    def _add_uploads(self, kind: str, files: list[tuple[str, str | None, str | None]]) -> None:
        self.db.execute(
            """INSERT INTO pending_uploads
                (space_id, run_id, run_name, created_at, kind, file_path, relative_path, digest)
            SELECT ?, ?, ?, ?, ?, json_extract(value, '$[0]'), json_extract(value, '$[1]'),
                json_extract(value, '$[2]') FROM json_each(?)""",
            [self.destination, self.run_id, self.run_name, timestamp(), kind, json.dumps(files)],
        )


def raise_revision(db: sqlite3.Connection, run_id: str) -> None:
    """Revisions count across a run's destinations, which may be two names for one server."""
    query = "SELECT max(revision) + 1 FROM stepwell_destinations WHERE run_id = ?"
    (revision,) = db.execute(query, [run_id]).fetchone()
    db.execute("UPDATE stepwell_destinations SET revision = ? WHERE run_id = ?", [revision, run_id])
