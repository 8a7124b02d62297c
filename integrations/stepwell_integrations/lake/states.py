"""A run's attempts and sections in a lake. Each sender has a file, and readers merge them.

A live sender keeps replacing its own open file, whose time is its sign of life. A sealed file never
changes, so anyone may fold it into a new one and then delete it.
"""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import stepwell
from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes import LocalState, MergedState, StoredRun
from stepwell_integrations.lake import layout, old_exports, parquet_files
from stepwell_integrations.lake.pieces import dump
from stepwell_integrations.lake.store import Entry, Store

FORMAT = 1
PROJECT = ""  # the run id of the project's own sections
_OPEN, _SEALED = ".open.json", ".json"
_EPOCH = datetime.fromtimestamp(0, UTC)


class State(NamedTuple):
    run_id: str
    run_name: str
    created_at: str
    records: Sequence[Records]
    alive: Sequence[str] = ()  # the attempts that were running as it was written
    summaries: str | None = None  # of the rows in its sender's data folder


Found = dict[Entry, State]


def state_of(run_id: str, local: LocalState) -> State:
    return State(run_id, local.name, local.created_at, local.records, local.alive)


def key_of(run_id: str) -> str:
    return hashlib.sha256(run_id.encode()).hexdigest()[:24]


def _folder(project: str, run_id: str) -> str:
    """One of 256, so that a writer lists few files and a reader few folders."""
    return f"{layout.own_folder('state', project)}/{key_of(run_id)[:2]}"


def listed(store: Store, project: str, run_id: str | None = None) -> dict[str, list[Entry]]:
    """List the state files of a project, or of a run and its neighbours, by `key_of` their run."""
    folder = layout.own_folder("state", project) if run_id is None else _folder(project, run_id)
    found = defaultdict(list)
    for entry in sorted(store.list(folder)):
        if entry.name.endswith(_SEALED):
            found[entry.name.rpartition("/")[2].partition(".")[0]].append(entry)
    return dict(found)


def is_open(entry: Entry) -> bool:
    return entry.name.endswith(_OPEN)


def spelled(state: State) -> bytes:
    records = [
        [each.kind, id, at, payload]
        for each in state.records
        for id, at, payload in zip(each.log_ids, *each.columns[2:], strict=True)
    ]
    return dump({"format": FORMAT, **state._asdict(), "records": records}).encode()


def parse(content: bytes) -> State:
    fields = json.loads(content)
    if fields["format"] > FORMAT:
        raise stepwell.StoreError("A newer Stepwell has written to this lake. Upgrade to use it.")
    records = [Records(kind, [id], [0], [at], [text]) for kind, id, at, text in fields["records"]]
    return State._make(records if name == "records" else fields[name] for name in State._fields)


def fetched(store: Store, entries: Sequence[Entry]) -> Found:
    """Read state files. One that is damaged is left out, with a warning."""
    found = {}
    for entry in entries:
        for pause in (0, 0.05, 0.25):  # S3 is asked for the size first, and a write may intervene
            time.sleep(pause)
            with suppress(ValueError, LookupError, TypeError):
                found[entry] = parse(store.get(entry.name))
                break
        else:
            stepwell.notify(f"Left out {store.shown}/{entry.name}, which is damaged.")
    return found


def of_run(store: Store, project: str, run_id: str) -> Found:
    def read() -> Found:
        return fetched(store, listed(store, project, run_id).get(key_of(run_id), []))

    return layout.despite_merges(read)


def merge_into(merged: MergedState, found: Found) -> None:
    for state in found.values():
        merged.add(*state[:4])
    for entry, state in found.items():
        for attempt_id in state.alive:
            merged.hear(attempt_id, entry.modified)


def latest_summaries(found: Found) -> str | None:
    texts = (found[entry].summaries for entry in sorted(found, key=lambda each: -each.modified))
    return next(filter(None, texts), None)


def gist(records: Sequence[Records]) -> list[Any]:
    """What records say, but for when they were made."""
    return sorted((r.kind, id or "", text) for r in records for id, text in zip(r.ids, r.payloads))  # noqa: B905


def attempts_in(records: Sequence[Records]) -> dict[str, Any]:
    """Give, by each attempt's id, those that it knew it was resuming."""
    news = (json.loads(text) for r in records if r.kind == "attempt" for text in r.payloads)
    return {each["id"]: each.get("resumed_from") for each in news}


class Standing(NamedTuple):
    """How a run stands in the lake, with all that its senders have said."""

    run: StoredRun
    writers: dict[str, str]

    def running(self) -> set[str]:
        """The attempts that were heard of lately, and that none has taken over from."""
        taken = {earlier for each in self.run.attempts for earlier in each.resumed_from}
        return {each.id for each in self.run.attempts if each.status == "running"} - taken

    def busy(self, own: Sequence[str]) -> set[str]:
        """The writers whose files another data folder may be adding to, or merging."""
        running = self.running() - set(own)
        return {writer for writer, attempt_id in self.writers.items() if attempt_id in running}


class StateWriter:
    """Writes one sender's word on a run, and the run's row in `runs`."""

    def __init__(self, store: Store, project: str, run_id: str) -> None:
        self.written: list[str] = []
        self._store, self._project, self._run_id = store, project, run_id
        self._open_name = self._new_name(_OPEN)
        self._inherited: Sequence[Records] | None = None
        self._last_gist: list[Any] | None = None
        self._row: dict[str, Any] | None = None

    def _new_name(self, ending: str) -> str:
        name = f"{key_of(self._run_id)}.{os.urandom(8).hex()}{ending}"
        return f"{_folder(self._project, self._run_id)}/{name}"

    def renew(self, state: State, news: list[Any]) -> Standing | None:
        """Replace the open file. Only if `news` differs from last time are others' files read."""
        if self._inherited is None:
            found = of_run(self._store, self._project, self._run_id)
            self._inherited = self._of_old_export(found, state)
        # Made last: with the file's time, they tell how far this machine's clock is ahead.
        beats = [Records.one("attempt", {"id": id, "status": "running"}) for id in state.alive]
        own = state._replace(records=[*self._inherited, *state.records, *beats])
        self._store.put(self._open_name, spelled(own))
        if news == self._last_gist:
            return None
        standing, self._last_gist = self._publish(), news
        return standing

    def seal(self, state: State, found: Found | None = None) -> Standing | None:
        """Fold a state and the files of senders that are gone into one file, if that is news."""
        found = of_run(self._store, self._project, self._run_id) if found is None else found
        folded = {
            entry: each for entry, each in found.items() if self._may_fold(entry, found, state)
        }
        with self._merged(folded) as merged:
            before = gist(merged.records(self._run_id)) if folded else None
            merged.add(*state[:3], [*self._of_old_export(found, state), *state.records])
            records = merged.records(self._run_id)
        [(entry, only)] = folded.items() if len(folded) == 1 else [(None, state)]
        is_news = before != gist(records) or state.summaries not in (None, only.summaries)
        if entry and not (is_news or is_open(entry) or state.alive):
            return None
        name, summaries = self._new_name(_SEALED), state.summaries or latest_summaries(folded)
        if self._run_id != PROJECT:  # first too, since a second try would find no news
            self.put_row(self.standing(found, state).run)
        self._store.put(name, spelled(state._replace(records=records, summaries=summaries)))
        self.written.append(name)
        for entry in folded:
            self._store.delete(entry.name)
        return None if self._run_id == PROJECT else self._publish()

    def _may_fold(self, entry: Entry, found: Found, own: State) -> bool:
        """An open file that is deleted too soon does no harm: its sender writes it again."""
        if not is_open(entry) or entry.name == self._open_name:
            return True
        return self.standing(found, own).running().isdisjoint(found[entry].alive)

    def is_live_elsewhere(self, found: Found, own: State) -> bool:
        """Tell whether `own` is a copy of a run that a node is sending, which would not notice."""
        if not (live := {id for at, each in found.items() if is_open(at) for id in each.alive}):
            return False
        return bool(live & self.standing(found).running() & attempts_in(own.records).keys())

    def _of_old_export(self, found: Found, own: State) -> Sequence[Records]:
        """Carry over what an old export says, with its resumes unless `own` has the real ones."""
        if found or self._run_id == PROJECT:
            return ()
        if not (row := old_exports.row_of(self._store, self._project, self._run_id)):
            return ()
        guessed = old_exports.attempts(self._store, self._project, self._run_id, row)
        is_lacking = guessed[1:] and not attempts_in(guessed).keys() & attempts_in(own.records)
        return [*old_exports.changes(row), *(guessed if is_lacking else ())]

    def standing(self, found: Found, own: State | None = None) -> Standing:
        with self._merged(found) as merged:
            if own:
                merge_into(merged, {Entry("", 0, time.time()): own})
            return Standing(merged.runs()[self._run_id], merged.writers().get(self._run_id, {}))

    def _publish(self) -> Standing:
        """Write the run's row, and again if another sender has changed its state meanwhile."""
        found = of_run(self._store, self._project, self._run_id)
        for _ in range(5):
            standing = self.standing(found)
            if not self.put_row(standing.run):
                break
            now = listed(self._store, self._project, self._run_id).get(key_of(self._run_id), [])
            if set(now) == found.keys():
                break
            found = of_run(self._store, self._project, self._run_id)
        return standing

    def put_row(self, run: StoredRun) -> bool:
        """Write the run's row in `runs`, unless it is the one last written."""
        if (row := _row_of(run)) == self._row:
            return False
        name, *older = (
            f"{f}/runs.parquet" for f in layout.folders_of("runs", self._project, run.id)
        )
        for each in older if self._row is None else ():
            self._store.delete(each)
        self._store.put(name, parquet_files.from_rows("runs", [row]))
        self._row = row
        self.written.append(name)
        return True

    @contextmanager
    def _merged(self, found: Found) -> Iterator[MergedState]:
        with MergedState(self._project) as merged:
            merge_into(merged, found)
            yield merged


def seal_sections(store: Store, project: str, records: Sequence[Records]) -> bool:
    """Send what belongs to the project itself, such as saved views. Tell if that was news."""
    (writer := StateWriter(store, project, PROJECT)).seal(State(PROJECT, "", "", records))
    return bool(writer.written)


def _row_of(run: StoredRun) -> dict[str, Any]:
    created_at = datetime.fromisoformat(run.created_at)
    since = created_at.replace(tzinfo=created_at.tzinfo or UTC) - _EPOCH
    return {
        **{"run_name": run.name, "status": str(run.status), "run_group": run.group},
        **{"parent_id": run.parent_id, "error": run.error, "tags": run.tags},
        **{"created_at": since // timedelta(microseconds=1), "attempts": len(run.attempts)},
        "config": stepwell.Intake.encode(run.config),
        "summary": stepwell.Intake.encode(run.chosen_summary),
    }
