"""`stepwell.Outbox`: reads what one run has waiting for one server, and clears what has arrived."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from stepwell.features.artifacts.blobs import blob_path
from stepwell.features.media.folder import file_within, media_folder
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.state.pending import BLOB, MEDIA
from stepwell.kernel.storage import database
from stepwell.kernel.storage.dict_rows import named_rows
from stepwell.kernel.storage.location import Location
from stepwell.transfer import assigning, waiting_rows
from stepwell.transfer.waiting_rows import ROW_TABLES, WAITING, Parcel

if TYPE_CHECKING:  # a live run does without the reading side
    from stepwell.api.answers import Runs
    from stepwell.api.project import Project

Fields = dict[str, Any]

_PATIENCE = 10.0
_LAST = (1 << 63) - 1
_QUEUES = {
    MEDIA: f"pending_uploads WHERE kind = '{MEDIA}' AND {WAITING}",
    BLOB: f"pending_uploads WHERE kind = '{BLOB}' AND {WAITING}",
    "artifacts": f"stepwell_pending_artifacts WHERE {WAITING}",
}


class Upload(NamedTuple):
    id: int
    name: str  # a blob's digest, or a path below the project's media folder
    file: Path | None  # None if it is gone


class Backlog(NamedTuple):
    rows: int
    files: int
    artifacts: int
    state: bool  # the config, summary or status has changed
    refusal: str | None


class Outbox:
    """Things wait in queues, each in order of id: `metrics`, `system_metrics`, `alerts`, `media`,
    `artifact_blob` and `artifacts`. Reading removes nothing; `clear` does."""

    def __init__(self, location: Location, destination: str, run_id: str, run_name: str) -> None:
        self.project = location.project
        self.dir = location.folder
        self.destination = destination
        self.run_id = run_id
        self.run_name = run_name
        self._location = location
        self._keys = {"destination": destination, "run_id": run_id}

    @classmethod
    def waiting(cls, project: Project) -> list[Self]:
        """The outboxes of a project that are not empty, oldest run first."""
        with project._source.open() as reading:
            found = assigning.destinations_by_run(reading.db)
            return [
                cls(project._location, destination, run.id, run.name)
                for run in reading.runs
                for destination in found.get(run.id, ())
            ]

    @classmethod
    def fill(cls, project: Project, destination: str, runs: Runs = None) -> list[Self]:
        """Make all that these runs hold wait for `destination`, wherever it has gone before."""
        with project._source.open() as reading:
            chosen = reading.find_all(runs)
        assigning.assign(project._location, destination, chosen, with_saved_files=runs is None)
        return [cls(project._location, destination, run.id, run.name) for run in chosen]

    @property
    def poll_interval(self) -> float:
        """Seconds between looks. On a network file system each look holds up other hosts."""
        return 5.0 if self._location.on_network else 0.5

    def backlog(self) -> Backlog:
        with self._reading() as db:
            rows = sum(self._count(db, f"{table} WHERE {WAITING}") for table in ROW_TABLES)
            media, blobs, artifacts = (self._count(db, queue) for queue in _QUEUES.values())
            revision, sent, refusal = self._standing(db)
        return Backlog(rows, media + blobs, artifacts, revision > sent, refusal)

    def parcel(self, after: Mapping[str, int], most: int, size: int, with_state: bool) -> Parcel:
        """The rows after each table's id in `after`: up to `most`, of about `size` bytes, each."""
        tables, is_last = {}, True
        with self._reading() as db:
            for table in ROW_TABLES:
                keys = {**self._keys, "after": after.get(table, 0)}
                rows, is_all = waiting_rows.waiting_rows(db, table, keys, most, size)
                is_last &= is_all
                if rows:
                    tables[table] = rows
            revision, sent, _ = self._standing(db)
            wanted = revision > max(sent, after.get("state", 0)) or (with_state and revision)
            state = (
                {**waiting_rows.run_state(db, self.run_id), "revision": revision}
                if wanted
                else None
            )
        return Parcel(tables, state, is_last)

    def uploads(self, queue: str, after: int, most: int) -> list[Upload]:
        """From `media` or `artifact_blob`."""
        return [self._upload(entry) for entry in self._entries(queue, after, most)]

    def artifacts(self, after: int, most: int) -> list[Fields]:
        """What the run did with artifacts: made, used, aliased or discarded a version."""
        entries = self._entries("artifacts", after, most)
        return [{**entry, "record": parse(entry["record"].encode())} for entry in entries]

    def blob(self, digest: str) -> Path | None:
        path = Path(blob_path(self._location, digest))
        return path if path.is_file() else None

    def version_number(self, record: Mapping[str, Any]) -> int | None:
        """Here, of the version that a record names. None if it has been removed since."""
        query = """SELECT max(version) FROM artifact_versions JOIN artifacts a ON a.id = artifact_id
            WHERE name = :name AND manifest_digest = :digest"""
        with self._reading() as db:
            number: int | None = db.execute(query, record).fetchone()[0]
        return number

    def cancel(self) -> None:
        """Send none of it. It stays stored here."""
        with self._reading() as db:
            revision = self._standing(db)[0]
        self.clear(
            [("state", 0, revision), *((queue, 0, _LAST) for queue in [*ROW_TABLES, *_QUEUES])]
        )

    def clear(self, spans: Sequence[tuple[str, int, int]]) -> None:
        """Each span has arrived: a queue, with its first and last id, or `state` and a revision."""
        with self._writing() as db:
            for queue, first, last in spans:
                keys = {**self._keys, "first": first, "last": last}
                for statement in _clearing(queue):
                    db.execute(statement, keys)

    def note_refusal(self, refusal: str | None) -> None:
        """Keep, for `backlog`, why the server takes no more."""
        with self._writing() as db:
            query = f"UPDATE stepwell_destinations SET refusal = :refusal WHERE {WAITING}"
            db.execute(query, {**self._keys, "refusal": refusal})

    def _upload(self, entry: Fields) -> Upload:
        if entry["kind"] == BLOB:
            return Upload(entry["id"], entry["digest"], self.blob(entry["digest"]))
        # The path is absolute, as Trackio has it, and the data folder may have moved since.
        root, path = media_folder(self._location), entry["file_path"].replace("\\", "/")
        inside = f"{root.as_posix()}/"
        name = path.partition(inside if path.startswith(inside) else f"/media/{self.project}/")[2]
        return Upload(entry["id"], name, file_within(root, name))

    def _entries(self, queue: str, after: int, most: int) -> list[Fields]:
        query = f"SELECT * FROM {_QUEUES[queue]} AND id > :after ORDER BY id LIMIT :most"
        with self._reading() as db:
            return named_rows(db, query, {**self._keys, "after": after, "most": most})

    def _count(self, db: sqlite3.Connection, source: str) -> int:
        return int(db.execute(f"SELECT count(*) FROM {source}", self._keys).fetchone()[0])

    def _standing(self, db: sqlite3.Connection) -> tuple[int, int, str | None]:
        query = (
            f"SELECT revision, sent_revision, refusal FROM stepwell_destinations WHERE {WAITING}"
        )
        return db.execute(query, self._keys).fetchone() or (0, 0, None)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with database.reading(self._location, _PATIENCE) as db:
            yield db

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with database.writing(self._location, _PATIENCE) as target, target.transaction() as db:
            yield db


def _clearing(queue: str) -> Iterator[str]:
    span = "id BETWEEN :first AND :last"
    if queue == "state":
        yield f"""UPDATE stepwell_destinations SET sent_revision = max(sent_revision, :last)
            WHERE {WAITING}"""
    elif queue in _QUEUES:
        yield f"DELETE FROM {_QUEUES[queue]} AND {span}"
    else:
        if queue == "metrics":
            yield f"""UPDATE traces SET space_id = NULL WHERE {WAITING}
                AND EXISTS (SELECT 1 FROM traces WHERE {WAITING})
                AND log_id IN (SELECT log_id FROM metrics WHERE {WAITING} AND {span})"""
        yield f"UPDATE {queue} SET space_id = NULL WHERE {WAITING} AND {span}"
