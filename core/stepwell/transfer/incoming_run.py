"""One run on its way into a project: checks what it is given, and makes records of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

from stepwell import validation
from stepwell.features.artifacts import incoming
from stepwell.features.artifacts.incoming_blobs import IncomingBlobs
from stepwell.features.artifacts.records import ARTIFACT
from stepwell.features.media.folder import run_folder_name
from stepwell.features.media.incoming import IncomingMedia
from stepwell.features.traces.records import TRACES
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.labels import checked_kind, fingerprint
from stepwell.kernel.records.stream import ALERTS, ATTEMPT, CHANGE, METRICS, SYSTEM_METRICS, Records
from stepwell.kernel.state import registry, sections
from stepwell.transfer import checked_records
from stepwell.transfer.delivery import Addressee
from stepwell.transfer.descriptions import Description
from stepwell.transfer.spool import Held, Spool
from stepwell.validation import Document, Time

_PART_ROWS = 16_000
_PART_BYTES = 8 << 20
_ROW_BYTES = 150  # beside its JSON
_GATHERED = 128  # records that are given one at a time
_CHECKS: dict[str, Callable[[Any], Mapping[str, Any]]] = {
    ALERTS: checked_records.alert,
    ATTEMPT: checked_records.attempt,
    CHANGE: checked_records.change,
}


class Holding(NamedTuple):
    """Where an intake keeps what it is given, until it is stored."""

    spool: Spool
    media: IncomingMedia
    blobs: IncomingBlobs
    accept: Callable[[list[Held]], None]  # takes a whole run


class IncomingRun:
    """Made by `Intake.run`. Nothing of it is stored before it is closed, as `with` does."""

    def __init__(
        self,
        addressee: Addressee,
        description: Description,
        holding: Holding,
        media: Mapping[str, Path] | None,
    ) -> None:
        self.id = addressee.id
        self._addressee = addressee
        self._description = description
        self._holding = holding
        self._media = media
        self._held: list[Held] = []
        self._singles: dict[str, list[Sequence[Any]]] = {}
        self._attempt_ids: list[str] = []
        self._times: list[str] = []  # the earliest and latest of each part

    def add_config(self, config: Document) -> None:
        """Add settings that turn up while the source is read."""
        self._add_values(sections.CONFIG, validation.settings(config) or "{}")

    def add_summary(self, summary: Document) -> None:
        self._add_values(sections.SUMMARY, validation.json_object(summary))

    def add_section(self, section: str, content: Document | None, stamps: str) -> None:
        """Add a row of another project's `stepwell_sections`, which says when each key was set."""
        self._description.stamps[checked_kind(section)] = validation.stamps(stamps)
        if content is not None:
            self._add_values(section, validation.json_object(content))

    def add_attempt(
        self,
        id: str,
        status: str,
        started_at: Time,
        heartbeat_at: Time | None = None,
        finished_at: Time | None = None,
        from_step: int | None = None,
        error: str | None = None,
        provenance: Document | None = None,
        writers: Mapping[str, Sequence[int]] | Iterable[str] = (),
        **succession: Any,
    ) -> None:
        """Add an attempt, which takes over from the one before. A run without any is finished.

        `writers` are the 16 characters that start the log ids of its rows, each perhaps with its
        journal position. `succession` takes the further columns of `stepwell_attempts`. An attempt
        that is here already moves on, but never back.
        """
        marks = dict(writers) if isinstance(writers, Mapping) else dict.fromkeys(writers, (0, 0, 0))
        news = checked_records.attempt(
            {
                **{"id": id, "status": status, "error": error, "from_step": from_step},
                **{"started_at": started_at, "finished_at": finished_at, **succession},
                "heartbeat_at": heartbeat_at or finished_at or started_at,
                "provenance": parse(validation.settings(provenance) or "{}"),
                "writers": marks,
            }
        )
        self._description.attempts.append(news)
        self._times.append(news["started_at"])

    def add_rows(
        self,
        steps: Sequence[int],
        timestamps: Sequence[Time],
        metrics: Sequence[Document],
        log_ids: Sequence[str | None] | None = None,
        trusted: bool = False,
    ) -> None:
        """Add rows, as columns. A row is known by its log id, or else by its content.

        `trusted` skips the checks: the arguments are then lists of ints, ISO times in UTC and
        strict one-line JSON objects that the caller has made itself.
        """
        self._put(_records(METRICS, log_ids, steps, timestamps, metrics, trusted))

    def add_system_rows(
        self,
        timestamps: Sequence[Time],
        metrics: Sequence[Document],
        log_ids: Sequence[str | None] | None = None,
        trusted: bool = False,
    ) -> None:
        steps = [0] * len(metrics)
        self._put(_records(SYSTEM_METRICS, log_ids, steps, timestamps, metrics, trusted))

    def add_records(
        self,
        kind: str,
        ids: Sequence[str | None],
        steps: Sequence[int],
        timestamps: Sequence[Time],
        payloads: Sequence[Document],
    ) -> None:
        """Add records of any kind that travels, as columns, in the form that an `Outbox` gives."""
        records = _records(checked_kind(kind), ids, steps, timestamps, payloads)
        if check := _CHECKS.get(kind):
            checked = [check(parse(payload)) for payload in records.payloads]
            records = records._replace(payloads=list(map(dump, checked)))
            self._attempt_ids += [news["id"] for news in checked if kind == ATTEMPT]
        elif kind not in (METRICS, SYSTEM_METRICS):
            if (known := registry.kinds.get(kind)) and known.store:
                raise UsageError(f"Records of the kind {kind!r} have a call of their own.")
            if None in records.ids:
                raise UsageError(f"Each record of the kind {kind!r} needs an id.")
        self._put(records)

    def add_media(self, step: int, content: bytes, extension: str) -> str:
        """Store a file, once. Returns the `file_path` by which a row refers to it."""
        name = f"{fingerprint(self.id, data=content)}.{extension}"
        folder = run_folder_name(self._addressee.name)
        return self._holding.media.add_media(f"{folder}/{step}/{name}", content)

    def add_alert(
        self,
        title: str,
        text: str | None = None,
        level: str = "warn",
        step: int | None = None,
        timestamp: Time | None = None,
        id: str | None = None,
    ) -> None:
        alert = checked_records.alert({"title": title, "text": text, "level": level, "step": step})
        self._put_single(ALERTS, id, 0, timestamp, alert)

    def add_trace(
        self,
        id: str,
        key: str,
        step: int,
        timestamp: Time,
        trace: Document,
        index: int | None = None,
        log_id: str | None = None,
    ) -> None:
        """Add a trace that has left its row: `messages`, `metadata` and `spans`."""
        fields = parse(validation.json_object(trace)) | {
            "key": validation.text(key, "A trace's key"),
            "index": validation.optional_step(index),
            "log_id": validation.optional_text(log_id, "A log id"),
        }
        self._put_single(TRACES, validation.text(id, "A trace's id"), step, timestamp, fields)

    def add_artifact_record(
        self, record: Mapping[str, Any], timestamp: Time | None = None, id: str | None = None
    ) -> str:
        """Have the run make or use a version, with all the effects that this has in a live run.

        `record` is as in a journal: `direction` "input", `name` and `digest`; or "output", `name`,
        `type`, `manifest`, and perhaps `description`, `metadata`, `aliases`, `overwrite` and the
        lowest `number` that it may get; or `change` "alias" or "discard". One with an `id` counts
        once. Returns the version's digest.
        """
        checked = incoming.checked_record(record, self._holding.blobs)
        if checked.get("overwrite") or checked.get("change") == "discard":
            self._holding.blobs.release_blobs(checked["name"])
        self._put_single(ARTIFACT, id, 0, timestamp, checked)
        return str(checked["digest"])

    def add_sources(self, ids: Iterable[str]) -> None:
        """Remember, for as long as the run is here, which files of a source have been read."""
        self._addressee = self._addressee._replace(sources=[*self._addressee.sources, *ids])

    def close(self) -> None:
        """Declare the run whole. It is stored soon, and at the latest when the intake closes."""
        for kind in self._singles:
            self._flush_singles(kind)
        description, given = self._description, self._addressee
        description.latest_row = max(self._times, default=None)
        created_at = given.created_at or min(self._times or [validation.time(None)])
        for label, value in (("name", given.name), ("created_at", created_at)):
            if label in description.stamps.get(sections.LABELS, ()):
                description.values[sections.LABELS][label] = value
        rows, self._held = self._held, []
        for records in description.records():
            self.add_records(records.kind, *records.columns)
        addressee = given._replace(created_at=created_at, attempt_ids=self._attempt_ids)
        self._holding.accept([self._holding.spool.put(addressee, 5000), *self._held, *rows])
        self._held = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if error is None:
            self.close()

    def _add_values(self, section: str, payload: str) -> None:
        self._description.values.setdefault(section, {}).update(parse(payload))

    def _put(self, records: Records) -> None:
        if not (count := len(records.ids)):
            return
        whole = "".join(records.payloads)
        if whole.rfind('"_type"') >= 0:
            rehomed = (self._holding.media.rehomed(p, self._media) for p in records.payloads)
            records = records._replace(payloads=list(rehomed))
        self._times += [min(records.timestamps), max(records.timestamps)]
        row_size = len(whole) // count + _ROW_BYTES
        span = min(_PART_ROWS, _PART_BYTES // row_size + 1)
        for start in range(0, count, span):
            part = records.part(slice(start, start + span))
            self._held.append(self._holding.spool.put(part, row_size * len(part.ids)))

    def _put_single(
        self, kind: str, id: str | None, step: int, time: Time | None, fields: Mapping[str, Any]
    ) -> None:
        row = (
            validation.optional_text(id, "An id"),
            *validation.steps([step]),
            validation.time(time),
        )
        self._singles.setdefault(kind, []).append([*row, dump(fields)])
        if len(self._singles[kind]) >= _GATHERED:
            self._flush_singles(kind)

    def _flush_singles(self, kind: str) -> None:
        if rows := self._singles[kind]:
            self._put(Records._make([kind, *zip(*rows, strict=True), ""]))
            rows.clear()


def _records(
    kind: str, ids: Any, steps: Any, timestamps: Any, payloads: Any, trusted: bool = False
) -> Records:
    if trusted:
        columns = [ids or [None] * len(payloads), steps, timestamps, payloads]
    else:
        payloads = validation.json_objects(payloads)
        ids = validation.ids(ids, len(payloads))
        columns = [ids, validation.steps(steps), validation.times(timestamps), payloads]
    if any(len(column) != len(payloads) for column in columns):
        raise UsageError("Each row needs a step, a timestamp and metrics.")
    return Records._make([kind, *map(list, columns), ""])
