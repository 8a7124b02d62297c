"""Brings a lake up to date with a project's runs, by sending what it lacks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import stepwell
from stepwell.plugin_api.editing import bin_of
from stepwell.plugin_api.remotes import Contents, RowIndex
from stepwell.plugin_api.summaries import portable
from stepwell_integrations.lake import address, artifacts, catalog, layout, pieces, states
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.states import PROJECT, StateWriter, state_of
from stepwell_integrations.lake.store import Store
from stepwell_integrations.lake.writer import RunWriter

BATCH_BYTES = 40 << 20  # of JSON, which is about 1.5 million values
BATCH_ROWS = 500_000
_THREADS = 4
_TURN = 600.0
_LISTED_WHOLE = 20  # with more runs, each table is listed once for all


def export(snapshot: "stepwell.ProjectSnapshot", to: str, force: bool = False) -> list[str]:
    """Return what was written. `force` reads the runs' files back, and replaces damaged ones."""
    if snapshot.keys is not None:
        raise stepwell.UsageError("A partitioned export holds every key. Choose only runs.")
    address.refuse_broken_url(to)
    address.refuse_data_folder(to, snapshot.dir)
    store = Store(to)
    job = _Export(snapshot, store, address.destination(to), force)
    with (
        store.explained("export to"),
        snapshot.contents(PROJECT).turn(job.destination, job.sender, _TURN),
    ):
        written = job.run()
    if not written:
        stepwell.notify(f"{store.shown} is up to date.")
    return [f"{store.shown}/{name}" for name in sorted(written)]


class _Export:
    def __init__(
        self, snapshot: "stepwell.ProjectSnapshot", store: Store, destination: str, force: bool
    ) -> None:
        self.destination, self.sender = destination, os.urandom(8).hex()
        self._snapshot, self._store, self._force = snapshot, store, force
        self._project = snapshot.name
        self._summaries = portable(snapshot)
        self._files: dict[tuple[str, str], list[DataFile]] | None = None

    def run(self) -> list[str]:
        snapshot, store, project = self._snapshot, self._store, self._project
        ids = [run.id for run in snapshot.runs]
        if len(ids) > _LISTED_WHOLE:
            self._files = defaultdict(list)
            for table in layout.ROW_TABLES:
                for file in layout.all_files(store, table, project):
                    self._files[table, file.run_id].append(file)
        # Files go before the records that refer to them.
        written = self._each("files", self._send_file, self._lacking_files())
        written += self._send_artifacts(set(ids))
        written += self._each("runs", self._send_run, ids)
        binned = {run.id for run in bin_of(snapshot)}.difference(ids)
        written += self._each("bin", self._send_binning, list(binned))
        if ids and (state := snapshot.contents(ids[0]).state()) and state.of_project:
            states.seal_sections(store, project, state.of_project)
        if written:
            catalog.refresh_index(store, project)
        return [name for name in written if not name.startswith("_stepwell/")]

    def _each(self, label: str, send: Any, items: Sequence[Any]) -> list[str]:
        written = []
        pool = ThreadPoolExecutor(_THREADS)
        try:
            for done, names in enumerate(pool.map(send, items), 1):
                written += names
                self._snapshot.on_progress(label, done / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
        return written

    def _lacking_files(self) -> list[tuple[str, Path]]:
        snapshot, project = self._snapshot, self._project
        files = {layout.media_name(project, n): f for n, f in snapshot.media_files().items()}
        files |= {layout.blob_name(project, d): f for d, f in snapshot.artifact_blobs().items()}
        folders = (f"media/{project}", f"blobs/{project}") if files and not self._force else ()
        there = {entry.name: entry for folder in folders for entry in self._store.list(folder)}

        def lacks(name: str, file: Path) -> bool:
            entry, status = there.get(name), file.stat()
            if not entry or entry.size != status.st_size:
                return True
            is_saved = name.startswith(layout.media_name(project, "files/"))  # and so replaceable
            is_newer = is_saved and status.st_mtime > entry.modified
            return is_newer and not _equal(self._store, name, file)

        return [each for each in files.items() if lacks(*each)]

    def _send_file(self, job: tuple[str, Path]) -> list[str]:
        self._store.put(*job)
        return [job[0]]

    def _send_artifacts(self, run_ids: set[str]) -> list[str]:
        whole = self._snapshot.contents(PROJECT)
        if not (local := [each for each in whole.artifact_links() if each["run_id"] in run_ids]):
            return []
        artifacts.catch_up(self._store, self._project, local, whole.alias_times())
        by_run = defaultdict(list)
        for link in artifacts.links(self._store, self._project):  # with the lake's numbers
            if link["run_id"] in run_ids:
                by_run[link["run_id"]].append(link)

        def put(run_id: str) -> list[str]:
            name = artifacts.put_table(self._store, self._project, run_id, by_run[run_id])
            return [name] if name else []

        return self._each("artifacts", put, list(by_run))

    def _send_binning(self, run_id: str) -> list[str]:
        """Mark a run that went into the bin after it was sent."""
        sealer = StateWriter(self._store, self._project, run_id)
        local = self._snapshot.contents(run_id).state()
        if local and catalog.found_for(self._store, self._project, run_id):
            sealer.seal(state_of(run_id, local))
        return sealer.written

    def _send_run(self, run_id: str) -> list[str]:
        contents = self._snapshot.contents(run_id)
        if not (local := contents.state()):  # read first: it must not end before its rows are there
            return []
        state = state_of(run_id, local)._replace(summaries=self._summaries.get(run_id))
        sealer = StateWriter(self._store, self._project, run_id)
        with ExitStack() as stack:
            if is_sent_live := contents.has_destination():
                stack.enter_context(contents.turn(self.destination, self.sender, _TURN))
            found = states.of_run(self._store, self._project, run_id)
            if not is_sent_live and sealer.is_live_elsewhere(found, state):
                stepwell.notify(f"Run {local.name!r} is left out: its own node is sending it.")
                return []
            standing = sealer.standing(found, state)
            writer = RunWriter(self._store, self._project, run_id, standing.run.name)
            if self._files is not None and not is_sent_live:
                for table in layout.ROW_TABLES:
                    writer.know(table, self._files[table, run_id])
            for table, places in contents.places(layout.ROW_TABLES).items():
                if self._force:
                    writer.drop_damaged(table)
                send_lacking(writer, contents, table, places)
            fewest = layout.MANY_FILES if standing.run.status == "running" else 2
            writer.tidy(fewest, standing.busy(local.alive), layout.ROW_TABLES)
            sealer.seal(state, found)
            if self._force:
                sealer.put_row(standing.run)
        return [*writer.standing_files(), *sealer.written]


def _equal(store: Store, name: str, file: Path) -> bool:
    with store.open(name) as there, file.open("rb") as here:
        while piece := here.read(8 << 20):
            if piece != there.read(len(piece)):
                return False
    return True


def send_lacking(
    writer: RunWriter, contents: Contents, table: str, places: Sequence[int], source: str = ""
) -> None:
    """Send those of the rows at these places, in the table or in `source`, that the lake lacks."""
    source = source or table
    seen: dict[Any, int] = {}
    for start in range(0, len(places), 4 * BATCH_ROWS):
        index = contents.index(source, places[start : start + 4 * BATCH_ROWS])
        index = _with_ids(index, seen)
        keys = pieces.keys_of(index.ids, index.steps, index.timestamps)  # type: ignore[arg-type]
        lacking = np.flatnonzero(writer.lacking(table, keys, exact=True))
        streams, positions = pieces.streams_of(keys)
        if layout.OTHER in streams:  # in order, so that each batch follows the last
            lacking = lacking[positions[lacking].argsort(kind="stable")]
        id_at = dict(zip(index.places, index.ids, strict=True)) if seen else None
        for batch in _batches(lacking, np.array(index.sizes, np.int64)):
            stretches = [
                records._replace(ids=[id_at[place] for place in found]) if id_at else records
                for found, records in contents.records(source, [index.places[at] for at in batch])
            ]
            if stretches:
                writer.add(stretches, are_lacking=True)


def _with_ids(index: RowIndex, seen: dict[Any, int]) -> RowIndex:
    if None not in index.ids:
        return index
    ids, nameless = list(index.ids), [at for at, id in enumerate(index.ids) if id is None]
    keys = pieces.keys_of([""] * len(ids), index.steps, index.timestamps)
    for at, id in zip(nameless, pieces.made_up_ids(keys, nameless, seen), strict=True):
        ids[at] = id
    return index._replace(ids=ids)


def _batches(chosen: Any, sizes: Any) -> Iterator[list[int]]:
    ends, start = sizes[chosen].cumsum(), 0
    while start < len(chosen):
        stop = min(int(ends.searchsorted(ends[start] + BATCH_BYTES, "right")), start + BATCH_ROWS)
        yield chosen[start:stop].tolist()
        start = stop
