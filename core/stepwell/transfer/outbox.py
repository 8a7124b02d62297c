"""`stepwell.Outbox`: reads what one run has waiting for one server, and clears what has arrived."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from stepwell.features.artifacts import records as artifacts
from stepwell.features.artifacts.blobs import blob_path
from stepwell.features.media import records as media
from stepwell.kernel.journal.found import live_writers
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.model import Status
from stepwell.kernel.records.stream import ATTEMPT, AttemptNews, Records
from stepwell.kernel.state import registry, rows, sections
from stepwell.kernel.state.registry import WAITING, Target
from stepwell.kernel.state.runs import StoredRun, configured_runs, with_ancestors
from stepwell.kernel.storage import database
from stepwell.kernel.storage.dict_rows import named_rows
from stepwell.kernel.storage.location import Location
from stepwell.transfer import assigning, waiting
from stepwell.transfer.waiting import RECORDS, Waiting

if TYPE_CHECKING:  # a live run does without the reading side
    from stepwell.api.answers import Runs
    from stepwell.api.project import Project
    from stepwell.transfer.contents import Contents


_PATIENCE = 10.0
_LAST = (1 << 63) - 1
_QUEUES = {
    media.UPLOAD: f"pending_uploads WHERE kind = '{media.UPLOAD}' AND {WAITING}",
    artifacts.UPLOAD: f"pending_uploads WHERE kind = '{artifacts.UPLOAD}' AND {WAITING}",
    "artifacts": f"stepwell_outbox WHERE kind = '{artifacts.ARTIFACT}' AND {WAITING}",
    RECORDS: waiting.source_of(RECORDS),
}


class Batch(NamedTuple):
    """From one snapshot, in the order in which to send it."""

    parts: list[Waiting]
    is_last: bool  # nothing waits behind it


class ArtifactEntry(NamedTuple):
    id: int
    log_id: str
    timestamp: str
    record: dict[str, Any]


class Upload(NamedTuple):
    id: int
    name: str  # a blob's digest, or a path below the project's media folder
    file: Path | None  # None if it is gone


class Backlog(NamedTuple):
    rows: int
    files: int
    artifacts: int
    state: bool  # other records wait, such as changes of its config or status
    refusal: str | None


class Outbox:
    """Things wait in queues, each in order of id: `metrics`, `system_metrics`, `alerts`, `records`,
    `media`, `artifact_blob` and `artifacts`. Reading removes nothing; `clear` does."""

    def __init__(
        self,
        location: Location,
        destination: str,
        run_id: str,
        run_name: str,
        is_fork: bool = False,
    ) -> None:
        self.project = location.project
        self.dir = location.folder
        self.destination = destination
        self.run_id = run_id
        self.run_name = run_name
        self.is_fork = is_fork
        self._location = location

    @classmethod
    def waiting(cls, project: Project) -> list[Self]:
        """The outboxes of a project that are not empty, oldest run first."""
        database.upgrade(project._location)
        with project._source.open() as reading:
            found = assigning.destinations_by_run(reading.db)
            return [
                cls(project._location, destination, run.id, run.name)
                for run in reading.all_runs
                for destination in found.get(run.id, ())
            ]

    @classmethod
    def fill(cls, project: Project, destination: str, runs: Runs = None) -> list[Self]:
        """Make all that these runs hold wait for `destination`, wherever it has gone before."""
        with project._source.open() as reading:
            chosen = with_ancestors(reading.db, reading.find_all(runs))
        assigning.assign(project._location, destination, chosen, with_saved_files=runs is None)
        return [cls(project._location, destination, run.id, run.name) for run in chosen]

    @property
    def poll_interval(self) -> float:
        """Seconds between looks. On a network file system each look holds up other hosts."""
        return 5.0 if self._location.on_network else 0.5

    def contents(self) -> Contents:
        """Open what the run holds, for a place that works out what it lacks."""
        from stepwell.transfer.contents import Contents

        return Contents(self._location, self.run_id)

    def backlog(self) -> Backlog:
        with self._reading() as target:
            count = sum(_count(target, waiting.source_of(table)) for table in rows.TABLES)
            files, blobs, versions, others = (_count(target, each) for each in _QUEUES.values())
            query = f"SELECT max(refusal) FROM stepwell_destinations WHERE {WAITING}"
            (refusal,) = target.db.execute(query, target.waiting).fetchone()
        return Backlog(count, files + blobs, versions, others > 0, refusal)

    def batch(self, after: Mapping[str, int], most: int, size: int) -> Batch:
        """Read on from each queue's place in `after`: up to `most` records of about `size` bytes.

        A run's state goes ahead of its rows, but it does not end before they are there.
        """
        with self._reading() as target:
            (state, is_all), *tables = (
                waiting.read(target, queue, after.get(queue, 0), most, size)
                for queue in (RECORDS, *rows.TABLES)
            )
        ahead = list(takewhile(lambda part: not _ends_attempt(part.records), state))
        parts = [*ahead, *(part for found, _ in tables for part in found)]
        if has_all_rows := all(is_whole for _, is_whole in tables):
            parts += state[len(ahead) :]
        return Batch(parts, is_all and has_all_rows)

    def heartbeats(self) -> list[Records]:
        """Signs of life of the run's attempts that live in this folder."""
        query = f"""SELECT attempt_id, heartbeat_at FROM stepwell_attempts WHERE run_id = ?
            AND status = '{Status.RUNNING}' AND attempt_id IN (SELECT value FROM json_each(?))"""
        with self._reading() as target:
            found = target.db.execute(query, [self.run_id, dump([*live_writers(self._location)])])
            return [
                Records.one(ATTEMPT, AttemptNews(id=id, status=Status.RUNNING), time=time)
                for id, time in found
            ]

    def section(self, name: str) -> dict[str, Any]:
        """A section of the run as it stands, for a server that takes no changes."""
        with self._reading() as target:
            return sections.load(target.db, self.run_id, name)[0]

    def ancestors(self) -> list[Self]:
        """The outboxes of the runs in this folder that it inherits points from."""
        return list(map(self._beside, self._family()[:-1]))

    def of_ancestors(self) -> list[Self]:
        """Make the runs that this one inherits from wait too, if they never went to its server."""
        if not (ancestors := self._family()[:-1]):
            return []
        query = "SELECT run_id FROM stepwell_destinations WHERE space_id = ?"
        with self._reading() as target:
            sent = {id for (id,) in target.db.execute(query, [self.destination])}
        unsent = [run for run in ancestors if run.id not in sent]
        assigning.assign(self._location, self.destination, unsent, with_saved_files=False)
        return list(map(self._beside, unsent))

    def copy_inherited(self) -> None:
        """Make the points that it inherits its own, for a server that has lost an ancestor."""
        from stepwell.features.housekeeping.inheritance import stand_alone

        stand_alone(self._location, self.run_id)
        assigning.assign(self._location, self.destination, self._family(), with_saved_files=False)

    def _family(self) -> list[StoredRun]:
        """Its ancestors, and last the run itself."""
        with self._reading() as target:
            own = configured_runs(target.db, set(), [self.run_id]).values()
            return with_ancestors(target.db, list(own))

    def _beside(self, run: StoredRun) -> Self:
        return type(self)(self._location, self.destination, run.id, run.name)

    def uploads(self, queue: str, after: int, most: int) -> list[Upload]:
        """From `media` or `artifact_blob`."""
        return [
            Upload(each["id"], each["digest"], self.blob(each["digest"]))
            if queue == artifacts.UPLOAD
            else Upload(each["id"], *media.waiting_file(self._location, each["file_path"]))
            for each in self._entries(queue, after, most)
        ]

    def artifacts(self, after: int, most: int) -> list[ArtifactEntry]:
        """What the run did with artifacts: made, used, aliased or discarded a version."""
        return [
            ArtifactEntry(e["id"], e["log_id"], e["timestamp"], parse(e["payload"]))
            for e in self._entries("artifacts", after, most)
        ]

    def blob(self, digest: str) -> Path | None:
        path = Path(blob_path(self._location, digest))
        return path if path.is_file() else None

    def version_number(self, record: Mapping[str, Any]) -> int | None:
        """Here, of the version that a record names. None if it has been removed since."""
        query = """SELECT max(version) FROM artifact_versions JOIN artifacts a ON a.id = artifact_id
            WHERE name = :name AND manifest_digest = :digest"""
        with self._reading() as target:
            number: int | None = target.db.execute(query, record).fetchone()[0]
        return number

    def cancel(self) -> None:
        """Send none of it, and no later edit. It stays stored here."""
        self.clear([(queue, 0, _LAST) for queue in (*rows.TABLES, *_QUEUES)])
        with self._writing() as target:
            target.db.execute(f"DELETE FROM stepwell_destinations WHERE {WAITING}", target.waiting)

    def clear(self, spans: Sequence[tuple[str, int, int]]) -> None:
        """Take out what has arrived. Each span is a queue, with its first and last id."""
        with self._writing() as target:
            for queue, first, last in spans:
                for hook in registry.hooks(lambda feature: feature.on_arrival):
                    hook(target, queue, first, last)
                unmark = f"UPDATE {queue} SET space_id = NULL WHERE {WAITING}"
                statement = f"DELETE FROM {_QUEUES[queue]}" if queue in _QUEUES else unmark
                keys = {**target.waiting, "first": first, "last": last}
                target.db.execute(f"{statement} AND id BETWEEN :first AND :last", keys)

    def note_refusal(self, refusal: str | None) -> None:
        """Keep, for `backlog`, why the server takes no more."""
        with self._writing() as target:
            query = f"UPDATE stepwell_destinations SET refusal = :refusal WHERE {WAITING}"
            target.db.execute(query, {**target.waiting, "refusal": refusal})

    def _entries(self, queue: str, after: int, most: int) -> list[dict[str, Any]]:
        query = f"SELECT * FROM {_QUEUES[queue]} AND id > :after ORDER BY id LIMIT :most"
        with self._reading() as target:
            return named_rows(target.db, query, {**target.waiting, "after": after, "most": most})

    @contextmanager
    def _reading(self) -> Iterator[Target]:
        with database.reading(self._location, _PATIENCE) as db:
            yield Target(db, self._location, self.run_id, self.run_name, self.destination)

    @contextmanager
    def _writing(self) -> Iterator[Target]:
        with database.writing(self._location, _PATIENCE) as writable, writable.transaction() as db:
            yield Target(db, self._location, self.run_id, self.run_name, self.destination)


def _count(target: Target, source: str) -> int:
    return int(target.db.execute(f"SELECT count(*) FROM {source}", target.waiting).fetchone()[0])


def _ends_attempt(records: Records) -> bool:
    return records.kind == ATTEMPT and waiting.is_ending(records.payloads[0])
