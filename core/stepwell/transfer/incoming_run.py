"""One run on its way into a project."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from stepwell import validation
from stepwell.features.artifacts import incoming
from stepwell.features.media.folder import run_folder_name
from stepwell.features.traces import storing
from stepwell.features.traces.trace import TRACE_TYPE, search_text, split_traces
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.model import AlertLevel, Status
from stepwell.transfer.incoming_files import Files
from stepwell.transfer.spool import Held, Spool
from stepwell.validation import Document, Time

_PARCEL_ROWS = 16_000
_PARCEL_BYTES = 8 << 20
_ROW_BYTES = 150  # beside its JSON


class IncomingRun:
    """Made by `Intake.run`. Nothing of it is stored before it is closed, as `with` does."""

    def __init__(
        self,
        facts: dict[str, Any],
        spool: Spool,
        files: Files,
        media: Mapping[str, Path] | None,
        on_close: Callable[[list[Held]], None],
    ) -> None:
        self.id: str = facts["id"]
        self._facts = facts
        self._spool = spool
        self._files = files
        self._media = media
        self._on_close = on_close
        self._held: list[Held] = []
        self._singles: dict[str, list[Sequence[Any]]] = {"alerts": [], "traces": []}
        self._earliest: list[str] = []

    def add_config(self, config: Document) -> None:
        """For settings that turn up while the source is read."""
        self._patch("config", validation.settings(config))

    def add_summary(self, summary: Document) -> None:
        self._patch("summary", validation.json_object(summary))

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
    ) -> None:
        """The last attempt gives the run its status; a run without any counts as finished.

        `writers` are the 16 characters that start the log ids of its rows, each perhaps with its
        journal position. An attempt that is here already moves on, but never back.
        """
        if status not in tuple(Status):
            raise UsageError(f"A status is one of {', '.join(Status)}, not {status!r}.")
        marks = writers if isinstance(writers, Mapping) else dict.fromkeys(writers, (0, 0, 0))
        attempt = {
            "id": validation.text(id, "An attempt's id"),
            "status": str(status),
            "started_at": validation.time(started_at),
            "heartbeat_at": validation.time(heartbeat_at or finished_at or started_at),
            "finished_at": None if finished_at is None else validation.time(finished_at),
            "from_step": validation.optional_step(from_step),
            "error": validation.optional_text(error, "An error"),
            "provenance": validation.settings(provenance) or "{}",
            "writers": {
                validation.text(w, "A writer"): validation.steps(m) for w, m in marks.items()
            },
        }
        self._facts["attempts"].append(attempt)
        self._earliest.append(validation.time(started_at))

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
        ids, times, payloads = self._checked(timestamps, metrics, log_ids, trusted)
        columns = [ids, times, list(steps) if trusted else validation.steps(steps), payloads]
        self._put_rows("metrics", columns)

    def add_system_rows(
        self,
        timestamps: Sequence[Time],
        metrics: Sequence[Document],
        log_ids: Sequence[str | None] | None = None,
        trusted: bool = False,
    ) -> None:
        self._put_rows("system_metrics", list(self._checked(timestamps, metrics, log_ids, trusted)))

    def add_media(self, step: int, content: bytes, extension: str) -> str:
        """Store a file, once. Returns the `file_path` by which a row refers to it."""
        name = f"{validation.fingerprint(self.id, data=content)}.{extension}"
        folder = run_folder_name(self._facts["name"])
        return self._files.add_media(f"{folder}/{step}/{name}", content)

    def add_alert(
        self,
        title: str,
        text: str | None = None,
        level: str = "warn",
        step: int | None = None,
        timestamp: Time | None = None,
        id: str | None = None,
    ) -> None:
        if level not in tuple(AlertLevel):
            raise UsageError(f"An alert's level is one of {', '.join(AlertLevel)}, not {level!r}.")
        self._put_single(
            "alerts",
            validation.optional_text(id, "An alert's id"),
            validation.time(timestamp),
            validation.optional_step(step),
            str(level),
            validation.optional_text(text, "An alert's text"),
            validation.text(title, "An alert's title"),
        )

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
        """A trace that has left its row: `messages`, `metadata` and `spans`."""
        id, key = validation.text(id, "A trace's id"), validation.text(key, "A trace's key")
        parts = parse(self._files.rehomed(validation.json_object(trace), self._media).encode())
        self._put_single(
            "traces",
            *(id, validation.time(timestamp), *validation.steps([step])),
            *(validation.optional_text(log_id, "A log id"), key, validation.optional_step(index)),
            *map(dump, (parts.get("messages", []), parts.get("metadata", {}))),
            *(dump(parts.get("spans", [])), search_text(id, key, parts)),
        )

    def add_artifact_record(
        self, record: Mapping[str, Any], timestamp: Time | None = None, id: str | None = None
    ) -> str:
        """Have the run make or use a version, with all the effects that this has in a live run.

        `record` is as in a journal: `direction` "input", `name` and `digest`; or "output", `name`,
        `type`, `manifest`, and perhaps `description`, `metadata`, `aliases`, `overwrite` and the
        lowest `number` that it may get; or `change` "alias" or "discard". One with an `id` counts
        once. Returns the version's digest.
        """
        checked = incoming.checked_record(record, self._files)
        if checked.get("overwrite") or checked.get("change") == "discard":
            self._files.release_blobs(checked["name"])
        content = [
            validation.time(timestamp),
            dump(checked),
            validation.optional_text(id, "A record's id"),
        ]
        self._held.append(self._spool.put(("record", content), 1000))
        return str(checked["digest"])

    def close(self) -> None:
        """The run is whole. It is stored soon, and at the latest when the intake closes."""
        for table in self._singles:
            self._flush_singles(table)
        facts = self._facts
        facts["created_at"] = facts["created_at"] or min(self._earliest or [validation.time(None)])
        for name in ("config", "summary"):
            facts[name] = facts[name] and self._files.rehomed(facts[name], self._media)
        held, self._held = self._held, []
        self._on_close([self._spool.put(("run", facts), 5000), *held])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if error is None:
            self.close()

    def _patch(self, name: str, payload: str | None) -> None:
        if self._facts[name] and payload:
            payload = dump(parse(self._facts[name].encode()) | parse(payload.encode()))
        self._facts[name] = payload

    def _checked(
        self, timestamps: Any, metrics: Any, log_ids: Any, trusted: bool
    ) -> tuple[list[Any], list[str], list[str]]:
        if trusted:
            return list(log_ids or [None] * len(metrics)), list(timestamps), list(metrics)
        payloads = validation.json_objects(metrics)
        return validation.ids(log_ids, len(payloads)), validation.times(timestamps), payloads

    def _put_rows(self, table: str, columns: list[list[Any]]) -> None:
        payloads = columns[-1]
        if any(len(column) != len(payloads) for column in columns):
            raise UsageError("Each row needs a step, a timestamp and metrics.")
        whole = "".join(payloads)
        if whole.rfind('"_type"') >= 0:
            for at, payload in enumerate(payloads):
                if table == "metrics" and TRACE_TYPE in payload:
                    payload = self._without_traces(*(column[at] for column in columns))
                payloads[at] = self._files.rehomed(payload, self._media)
        self._put(table, columns, len(whole))

    def _without_traces(self, log_id: str | None, time: str, step: int, payload: str) -> str:
        rest, found = split_traces(parse(payload.encode()))
        row = log_id or validation.fingerprint(time, step, payload)
        for key, index, trace in found:
            trace_id = storing.trace_id(f"{self.id}:{row}", key, index)
            self.add_trace(trace_id, key, step, time, dump(trace), index, log_id)
        return dump(rest) if found else payload

    def _put(self, table: str, columns: Sequence[Sequence[Any]], size: int) -> None:
        if not (count := len(columns[0])):
            return
        self._earliest.append(min(columns[1]))
        row_size = size // count + _ROW_BYTES
        span = min(_PARCEL_ROWS, _PARCEL_BYTES // row_size + 1)
        for start in range(0, count, span):
            part = [column[start : start + span] for column in columns]
            self._held.append(self._spool.put((table, part), row_size * len(part[0])))

    def _put_single(self, table: str, *row: Any) -> None:
        self._singles[table].append(row)
        if len(self._singles[table]) >= 128:
            self._flush_singles(table)

    def _flush_singles(self, table: str) -> None:
        if rows := self._singles[table]:
            size = sum(len(cell) for row in rows for cell in row if type(cell) is str)
            self._put(table, list(zip(*rows, strict=True)), size)
            rows.clear()
