"""`stepwell.Intake`."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import TracebackType
from typing import Self

from stepwell import validation
from stepwell.features.artifacts.incoming import IncomingVersion, checked_version
from stepwell.features.artifacts.incoming_blobs import IncomingBlobs
from stepwell.features.artifacts.manifests import check_name
from stepwell.features.artifacts.records import VERSIONS
from stepwell.features.media.incoming import IncomingMedia
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.labels import checked_kind, fingerprint
from stepwell.kernel.records.stream import CHANGE, METRICS, SYSTEM_METRICS, Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN, Receipt
from stepwell.kernel.storage import database, mounts
from stepwell.kernel.storage.location import Folder, Location, check_project_name, data_folder
from stepwell.transfer import checked_records, delivery, sources
from stepwell.transfer.delivery import Addressee
from stepwell.transfer.descriptions import Description
from stepwell.transfer.incoming_run import Holding, IncomingRun
from stepwell.transfer.spool import Held, Spool
from stepwell.validation import Document, Time

_ONE_TRANSACTION = 40 << 20  # under a second with the project's lock


class Intake:
    """Writes runs and artifacts from elsewhere into a project, creating it if need be.

    Use it in a `with` block, from one thread. A run is stored whole or not at all, and storing
    something again adds nothing. Bad data raises `UsageError`.
    """

    def __init__(
        self,
        project: str,
        dir: Folder = None,
        restore: bool = False,
        on_progress: Callable[[str, float], None] = lambda label, share: None,
    ) -> None:
        """`restore` lets in runs that were deleted here."""
        self.project = project
        self.dir = data_folder(dir)
        check_project_name(project, self.dir)
        self.receipt = Receipt()
        self.progress = on_progress
        self._restore = restore
        self._location = Location(self.dir, project)
        self._location.create_folders()
        self._spool = Spool(self.dir)
        self._media = IncomingMedia(self._location, self.receipt, self)
        self._blobs = IncomingBlobs(self._location, self.receipt)
        self._ready: list[Held] = []
        self._weight = 0

    def run(
        self,
        id: str,
        name: str,
        *,
        created_at: Time | None = None,
        config: Document | None = None,
        summary: Document | None = None,
        group: str | None = None,
        tags: Iterable[str] = (),
        parent_id: str | None = None,
        media: Mapping[str, Path] | None = None,
        replace: bool = False,
        fork_step: int | None = None,
        notes: str | None = None,
        live: bool = False,
    ) -> IncomingRun:
        """Begin a run, or more of one that is here. Any number can be open at once.

        A run that is here keeps its name, group, tags and the values of its config and summary,
        unless its attempts have moved on. With `replace`, what is given replaces them, but
        for the name.
        `live` says that the run itself is reporting: a running attempt counts as alive for a while.
        `media` has the source's files by `{run name}/{step}/{file}`; those in rows are copied.
        """
        if not (id and name):
            raise UsageError("A run needs an id and a name.")
        addressee = Addressee(
            validation.text(id, "A run's id"),
            validation.text(name, "A run's name"),
            "" if created_at is None else validation.time(created_at),
            restore=self._restore,
            may_restart=replace,
            is_live=live,
        )
        labels = {"group": group, "parent_id": parent_id, "fork_step": fork_step, "notes": notes}
        values: dict[str, sections.Values] = {
            sections.LABELS: {label: value for label, value in labels.items() if value is not None},
            sections.TAGS: {validation.text(tag, "A tag"): True for tag in tags},
        }
        holding = Holding(self._spool, self._media, self._blobs, self._accept)
        run = IncomingRun(addressee, Description(values, replace=replace), holding, media)
        run.add_config(config or {})
        run.add_summary(summary or {})
        return run

    def add_section(self, section: str, content: Document, stamps: str) -> None:
        """Merge a row of another project's `stepwell_sections` that belongs to no run."""
        values = parse(validation.json_object(content))
        known = validation.stamps(stamps)
        self._accept_for_project(sections.as_records(checked_kind(section), values, known, True))

    def add_changes(self, records: Records) -> None:
        """Merge changes of the sections that belong to no run, as an `Outbox` gives them."""
        changes = (parse(each) for each in validation.json_objects(records.payloads))
        checked = [dump({**checked_records.change(each), "project_wide": True}) for each in changes]
        ids = validation.ids(records.log_ids, len(checked))
        self._accept_for_project([Records(CHANGE, ids, records.steps, records.timestamps, checked)])

    def add_media(self, name: str, content: bytes | Path, replace: bool = False) -> str:
        """Store a file as `{run name}/{step}/{file}` or `files/...`, over one that is there only
        with `replace`, or if that is an earlier copy of the same saved file.

        Returns the `file_path` by which a row refers to it.
        """
        return self._media.add_media(name, content, replace)

    def has_blob(self, digest: str) -> bool:
        return self._blobs.has_blob(digest)

    def add_blobs(self, sources: Mapping[str, Path]) -> None:
        """Store files of artifacts, if each has the SHA-256 that is its key."""
        self._blobs.add_blobs(dict(sources))

    def add_artifact(
        self,
        name: str,
        type: str,
        versions: Iterable[IncomingVersion],
        description: str | None = None,
        created_at: Time | None = None,
        blobs: Path | None = None,
        is_authority: bool = False,
    ) -> None:
        """Merge another project's versions, oldest first, after the runs that they name.

        `blobs` is the source's `blobs/sha256` folder. A version whose files are not all sound,
        there or here, is skipped with a note. Without `blobs`, only the manifests come in.
        A source that `is_authority` keeps its numbers where they are free, and its later moves of
        aliases are followed.
        """
        artifact = {
            "name": check_name(name),
            "type": validation.text(type, "An artifact's type"),
            "description": validation.optional_text(description, "A description"),
            "created_at": validation.time(created_at),
            "is_authority": is_authority,
        }
        sound = []
        for version in versions:
            try:
                sound.append(checked_version(version, self._blobs, blobs))
            except UsageError as error:
                self.note(f"Skipped {name}:v{version.number}. {error}")
        if sound:
            self._accept_for_project([Records.one(VERSIONS, {**artifact, "versions": sound})])

    def highest_log_id(self, prefix: str) -> str | None:
        """Of the stored rows whose ids start like this. It tells how far an earlier import got."""
        query = "SELECT max(log_id) FROM metrics WHERE log_id BETWEEN ? AND ?"
        with database.reading(self._location) as db:
            found: str | None = db.execute(query, [prefix, prefix + "\U0010ffff"]).fetchone()[0]
        return found

    def add_sources(self, ids: Iterable[str]) -> None:
        """As `IncomingRun.add_sources`, for what belongs to no run."""
        self._accept([self._spool.put(Addressee(NO_RUN, sources=list(ids)), 0)])

    def refused_runs(self, runs: Iterable[tuple[str, str, Sequence[str]]]) -> set[str]:
        """Of runs given by id, name and attempts' ids, note and name those that stay deleted."""
        asked = (Addressee(id, name, "", ids, self._restore) for id, name, ids in runs)
        with database.reading(self._location) as db:
            return {run.id for run in asked if delivery.is_refused(db, run, self.receipt)}

    def new_sources(self, ids: Iterable[str]) -> set[str]:
        """Those of the ids that `add_sources` has not been given."""
        query = """SELECT value FROM json_each(?)
            WHERE NOT EXISTS (SELECT 1 FROM stepwell_received_records WHERE log_id = value)"""
        with database.reading(self._location) as db:
            return {each for (each,) in db.execute(query, [dump(list(ids))])}

    def count_rows(self, spans: Iterable[tuple[str, str]], system: bool = False) -> list[int]:
        """How many stored rows have a log id from the first to the last of each pair."""
        table = SYSTEM_METRICS if system else METRICS
        query = f"SELECT count(*) FROM {table} WHERE log_id BETWEEN ? AND ?"
        with database.reading(self._location) as db:
            return [db.execute(query, span).fetchone()[0] for span in spans]

    @staticmethod
    def is_durable(dir: Folder = None) -> bool:
        """Whether a commit in this data folder is on lasting storage once it has returned."""
        return not mounts.may_write_behind(mounts.file_system_of(data_folder(dir)))

    def open_project(self, file: Path) -> AbstractContextManager[sqlite3.Connection]:
        """A read-only snapshot of another `.db`, with every table, and its journals' rows."""
        return sources.opened(file, self._location)

    def note(self, sentence: str) -> None:
        """Tell the user what was skipped or changed."""
        self.receipt.notes.append(sentence)

    @staticmethod
    def stable_id(*parts: object) -> str:
        """An id for a run or row that has none: the same whenever `parts` are."""
        return fingerprint(*parts)

    @staticmethod
    def encode(values: Document) -> str:
        """A row's JSON, as `log()` would store it."""
        return validation.json_object(values)

    def flush(self) -> None:
        """Store the runs that are closed, and the artifacts."""
        ready, self._ready, self._weight = self._ready, [], 0
        if ready:
            delivery.deliver_at_once(self._location, map(self._spool.take, ready), self.receipt)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self.flush()
        finally:
            self._spool.close()
            self._blobs.close()
            self._media.close()

    def _accept_for_project(self, stream: Iterable[Records]) -> None:
        held = [self._spool.put(each, 2000 + sum(map(len, each.payloads))) for each in stream]
        self._accept([self._spool.put(Addressee(NO_RUN), 0), *held])

    def _accept(self, whole: list[Held]) -> None:
        weight = sum(held.weight for held in whole)
        if self._weight + weight > _ONE_TRANSACTION:
            self.flush()
        if weight <= _ONE_TRANSACTION:
            self._ready += whole
            self._weight += weight
        else:
            lines = map(self._spool.take_line, whole)
            delivery.deliver_in_turns(
                self._location, lines, self.receipt, lambda share: self.progress("storing", share)
            )
