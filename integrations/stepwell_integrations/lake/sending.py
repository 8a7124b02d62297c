"""Empties a run's outbox into a lake."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import stepwell
from stepwell import Outbox
from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes import ArtifactEntry, LocalState, Upload
from stepwell.plugin_api.summaries import portable
from stepwell_integrations.lake import artifacts, catalog, layout, states
from stepwell_integrations.lake.artifacts import LakeArtifactRecord
from stepwell_integrations.lake.exporting import BATCH_ROWS, send_lacking
from stepwell_integrations.lake.states import Standing, StateWriter, state_of
from stepwell_integrations.lake.store import Store, in_parallel
from stepwell_integrations.lake.writer import RunWriter

HEARTBEAT = 35.0  # seconds, so with every other send. Readers wait for 120
_TURN = 60.0
_SLOW, _SLOWER = 2.0, 0.2  # seconds for a write of the state: in all, or more than the last
_CLEARED_AT_ONCE = 50_000  # rows, during which the run cannot commit
_INDEXING_ODDS = 16  # one run in so many brings the index up to date as it ends
_ALL = 1 << 62


class Sender:
    """`send_files` may run on one thread while the other calls run on another."""

    def __init__(
        self, outbox: Outbox, store: Store, is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.store = store
        self.is_announced = False
        self._outbox, self._contents, self._is_stopped = outbox, outbox.contents(), is_stopped
        self._id = os.urandom(8).hex()
        self._rows = RunWriter(store, outbox.project, outbox.run_id, outbox.run_name)
        self._state = StateWriter(store, outbox.project, outbox.run_id)
        self._standing: Standing | None = None
        self._told: tuple[list[Any], float] = [], 0.0  # the state last written, and when
        self._took = 0.0
        self._told_of_project: list[Any] = []
        self._ancestors: list[Outbox] = []

    def announce(self) -> None:
        """Show the run in the lake, ahead of its rows."""
        if (local := self._contents.state()) and local.alive:
            self._renew(local)
            self.is_announced = True

    def warn_of_taken_id(self) -> None:
        """Warn of an id that `init` would have refused, if the lake had answered in time."""
        if not (self._standing and len(attempts := self._standing.run.attempts) > 1):
            return
        here = states.attempts_in(local.records if (local := self._contents.state()) else ())
        has_ended = any(each.id not in here and each.status != "running" for each in attempts)
        if has_ended and not any(here.values()):
            stepwell.notify(
                f"{self.store.shown} already has a run with the id {self._outbox.run_id!r}, and "
                "this one's rows join it. Pass resume='allow' to continue a run, or a new id."
            )

    def send_rows(self) -> None:
        """Send what waits now. The run is still going on."""
        with self._turn() as local:
            if local and local.alive:  # an ending is left to `finish`, which sends the rows first
                self._renew(local)
                self._send_tables(local)
                self._outbox.clear([("records", 0, local.place)])
                self._tidy(local, layout.MANY_FILES, None)

    def finish(self, await_files: Callable[[], None] = lambda: None) -> None:
        """Send the rest, leave few files, and only then the state, which may say that it ended."""
        with self._turn() as local:
            if not local:
                return
            state = state_of(self._outbox.run_id, local)
            found = states.of_run(self.store, self._outbox.project, self._outbox.run_id)
            self._take(self._state.standing(found, state))
            self._send_tables(local)
            assert self._standing
            is_all_known = self.is_announced and len(self._standing.run.attempts) == 1
            self._tidy(local, 2, None if is_all_known else layout.ROW_TABLES)
            self._send_of_project(local)
            await_files()
            self._state.seal(state)
            self._outbox.clear([("records", 0, local.place)])
            # These only speed readers up. At exit, Python may refuse the threads that they need.
            with suppress(RuntimeError, OSError, stepwell.StepwellError):
                self._state.seal(state._replace(summaries=self._summaries()))
                if int(states.key_of(state.run_id), 16) % _INDEXING_ODDS == 0:
                    catalog.refresh_index(self.store, self._outbox.project)

    def _summaries(self) -> str | None:
        with stepwell.Project(self._outbox.project, self._outbox.dir).snapshot(
            [self._outbox.run_id]
        ) as snapshot:
            return portable(snapshot).get(self._outbox.run_id)

    @contextmanager
    def _turn(self) -> Iterator[LocalState | None]:
        with self._contents.turn(self._outbox.destination, self._id, _TURN) as was_last:
            if not was_last:
                self._rows.forget()
            yield self._contents.state()

    def _renew(self, local: LocalState) -> None:
        """Write the state if it has changed, or a sign of life is due."""
        news = states.gist([_without_heartbeat(each) for each in local.records])
        if news != self._told[0] or time.monotonic() - self._told[1] > HEARTBEAT:
            began = time.monotonic()
            self._take(self._state.renew(state_of(self._outbox.run_id, local), news))
            # A slow write misleads the next machine about this one's clock, so it is repeated.
            limit, self._took = min(self._took + _SLOWER, _SLOW), time.monotonic() - began
            self._told = news, began - HEARTBEAT * (self._took > limit)
        self._send_of_project(local)

    def _take(self, standing: Standing | None) -> None:
        if standing:
            self._standing, self._rows.run_name = standing, standing.run.name

    def _send_of_project(self, local: LocalState) -> None:
        if (news := states.gist(local.of_project)) != self._told_of_project:
            states.seal_sections(self.store, self._outbox.project, local.of_project)
            self._told_of_project = news

    def _send_tables(self, local: LocalState) -> None:
        """Send what waits, and clear the rows. Other records are cleared with the state."""
        tables = ("metrics", "traces", "system_metrics", "alerts", "outbox")
        waiting = self._contents.places(tables, self._outbox.destination)
        send_lacking(self._rows, self._contents, "traces", waiting.pop("traces"))
        send_lacking(self._rows, self._contents, "records", waiting.pop("outbox"), "outbox")
        for table, places in waiting.items():
            for batch in _cut(places, BATCH_ROWS):
                if self._is_stopped():
                    raise stepwell.StoreError("There was no time to send the rest.")
                send_lacking(self._rows, self._contents, table, batch)
                for span in _cut(batch, _CLEARED_AT_ONCE):
                    self._outbox.clear([(table, span[0], span[-1])])
                if self.is_announced and local.alive:
                    self._renew(local)

    def _tidy(self, local: LocalState, fewest: int, tables: Sequence[str] | None) -> None:
        assert self._standing
        busy = self._standing.busy(local.alive)
        if self._rows.run_name != self._outbox.run_name and not local.alive:
            tables = layout.ROW_TABLES
        if due := {group[0].table for group in self._rows.untidy(fewest, busy, tables)}:
            self._rows.forget(due)  # another machine may have merged them
            self._rows.tidy(fewest, busy, due)

    def send_files(self) -> None:
        """Send the media and artifacts that wait, and the runs that a fork inherits from."""
        self.send_media()
        blobs = self._outbox.uploads("artifact_blob", 0, _ALL)  # listed before their versions are
        for entry in self._outbox.artifacts(0, _ALL):
            self.send_artifact(entry)
        if blobs:
            self._outbox.clear([("artifact_blob", blobs[0].id, blobs[-1].id)])
        if self._outbox.is_fork:
            self._ancestors += self._outbox.of_ancestors()
        while self._ancestors:
            (ancestor := Sender(self._ancestors[0], self.store, self._is_stopped)).send_files()
            ancestor.finish()
            del self._ancestors[0]

    def send_media(self) -> None:
        def put(upload: Upload) -> None:
            if upload.file:
                self.store.put(layout.media_name(self._outbox.project, upload.name), upload.file)

        while not self._is_stopped() and (uploads := self._outbox.uploads("media", 0, 64)):
            in_parallel(put, list({each.name: each for each in uploads}.values()))
            self._outbox.clear([("media", uploads[0].id, uploads[-1].id)])

    def send_artifact(self, entry: ArtifactEntry) -> None:
        outbox, record = self._outbox, entry.record
        is_output = record.get("direction") == "output"
        number = outbox.version_number(record) if is_output else None
        # A version that was overwritten or discarded before its turn came is skipped.
        if not is_output or (number is not None and self._send_blobs(record)):
            id = entry.log_id or f"{outbox.run_id}#{entry.timestamp}"
            fields = record | {"number": number} if is_output else record
            own = LakeArtifactRecord(outbox.run_id, outbox.run_name, id, entry.timestamp, fields)
            artifacts.append(self.store, outbox.project, [own])
            self._show_artifact(record["name"], record["digest"], number)
        outbox.clear([("artifacts", entry.id, entry.id)])

    def _send_blobs(self, record: dict[str, Any]) -> bool:
        digests = dict.fromkeys(each["digest"] for each in record["manifest"] if "ref" not in each)
        files = [(digest, file) for digest in digests if (file := self._outbox.blob(digest))]
        if len(files) < len(digests):
            stepwell.notify(f"A version of {record['name']!r} is not sent: its files are gone.")
            return False
        in_parallel(lambda each: artifacts.put_blob(self.store, self._outbox.project, *each), files)
        return True

    def _show_artifact(self, name: str, digest: str, number: int | None) -> None:
        """Update the run's rows in `artifacts`, and say if the lake numbers a version otherwise."""
        project, run_id = self._outbox.project, self._outbox.run_id
        links = [e for e in artifacts.links(self.store, project, name) if e["run_id"] == run_id]
        artifacts.put_table(self.store, project, run_id, links, name)
        there = next((each["version"] for each in links if each["manifest_digest"] == digest), None)
        if number is not None and there not in (None, number):
            stepwell.notify(f"{name}:v{number} is {name}:v{there} in {self.store.shown}.")


def _cut(places: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (places[start : start + size] for start in range(0, len(places), size))


def _without_heartbeat(records: Records) -> Records:
    if records.kind != "attempt":
        return records
    news = [json.loads(payload) | {"heartbeat_at": None} for payload in records.payloads]
    return records._replace(payloads=list(map(json.dumps, news)))
