"""One project of a lake in a cache folder: every run listed, and the rows of those looked at."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import stepwell
from stepwell.plugin_api.summaries import Listed, Listing, covered_rows
from stepwell_integrations.lake import catalog, layout, states
from stepwell_integrations.lake.catalog import LakeRun
from stepwell_integrations.lake.reading import files, versions
from stepwell_integrations.lake.reading.faults import explained
from stepwell_integrations.lake.reading.runs import (
    CURVE_TABLES,
    Fetcher,
    listed_files,
    with_ancestors,
)
from stepwell_integrations.lake.store import Store

POLL_SECONDS = 5.0
_IDLE_SHARE = 10  # a large lake is polled so seldom that this takes a tenth of the time
_LONGEST_PAUSE = 30.0
_MOST_ROWS_FOR_SQL = 1_000_000


class CachedProject:
    """Any thread may call it. The folder can be deleted at any time."""

    def __init__(self, store: Store, name: str, folder: Path) -> None:
        self._store = store
        self._name = name
        self._folder = folder
        self._lock = threading.RLock()
        self._listing: Listing | None = None
        self._versions_lock = threading.Lock()
        self._polling = threading.Lock()
        self.fault: stepwell.StepwellError | None = None
        self._forget()

    def _forget(self) -> None:
        self.runs: dict[str, LakeRun] = {}
        self._fresh: dict[tuple[str, str], float] = {}  # when a run's table was last fetched
        self._unchecked: set[str] = set()  # runs that have changed since their files were listed
        self._had_live_runs = True
        self._states: object = None
        self._versions_as_of: object = None  # the listing of runs
        self._next_poll = 0.0

    def open(self) -> Listing:
        """List the runs, the first time."""
        if (listing := self._listing) and listing.exists:
            return listing
        with self._lock, explained(self._store):
            if not (self._listing and self._listing.exists):
                self._listing = None
                self._forget()
                self._list(listing := Listing(self._name, self._folder))
                self._listing, self._next_poll = listing, time.monotonic() + POLL_SECONDS / 5
            return self._listing

    @property
    def is_open(self) -> bool:
        return self._listing is not None

    @property
    def last_heard(self) -> float:
        """When a run last gave a sign of life, in seconds. 0 until the runs are listed."""
        runs = [each.run for each in self.runs.values()]
        times = (run.attempts[-1].heartbeat_at if run.attempts else run.created_at for run in runs)
        return datetime.fromisoformat(max(times)).timestamp() if runs else 0.0

    def poll(self) -> None:
        """Look for news in the background, if that is due. Raises what stopped the last look."""
        if time.monotonic() > self._next_poll and not self._polling.locked():
            threading.Thread(target=self.look, name="stepwell-lake", daemon=True).start()
        if self.fault:
            raise self.fault.with_traceback(None)

    def look(self, deeply: bool = True) -> None:
        """Bring the listing up to date, if that is due, and keep any fault for later."""
        if (began := time.monotonic()) < self._next_poll or not self._polling.acquire(False):
            return
        try:
            with explained(self._store):
                if not self.is_open:
                    self.open()
                else:
                    if self._has_news():
                        self._list(self.open())
                    if deeply:
                        self._check_files()
                    spent = min(time.monotonic() - began, _LONGEST_PAUSE / _IDLE_SHARE)
                    self._next_poll = time.monotonic() + max(POLL_SECONDS, _IDLE_SHARE * spent)
            self.fault = None
        except stepwell.StepwellError as error:
            self.fault, self._next_poll = error, time.monotonic() + POLL_SECONDS
        finally:
            self._polling.release()

    def fetch(self, run_ids: Collection[str], tables: Sequence[str] = CURVE_TABLES) -> None:
        """See that the runs' rows are here, and their ancestors'. A live run's may lag a poll."""
        self._fetch(self.open(), run_ids, tables)

    def _fetch(self, listing: Listing, run_ids: Collection[str], tables: Sequence[str]) -> None:
        runs = with_ancestors(self.runs, run_ids)
        if not any(self._is_stale(run, table) for run in runs for table in tables):
            return
        with self._lock, explained(self._store):
            stale = [run for run in runs if any(self._is_stale(run, each) for each in tables)]
            began = time.monotonic()
            with self._intake() as intake:
                faults = Fetcher(self._store, self._name, intake, None, True).bring(stale, tables)
            whole = [run.run.id for run in stale if run.run.id not in faults]
            if whole and set(tables) >= set(CURVE_TABLES):
                listing.mark_present(whole)
            self._fresh |= {(run_id, table): began for run_id in whole for table in tables}
        if faults:
            raise stepwell.StoreError(next(iter(faults.values())))

    def fetch_table(self, table: str, most: int | None = None) -> None:
        """Fetch a table, such as the traces, of the newest runs that have any."""
        with explained(self._store):
            owners = {file.run_id for file in layout.data_files(self._store, table, self._name)}
        self.fetch([run_id for run_id in reversed(self.runs) if run_id in owners][:most], [table])

    def fetch_all(self) -> None:
        counts = (covered_rows(self.runs[i].summaries or "") for i in self._absent())
        if (rows := sum(sum(each) for each in counts if each)) > _MOST_ROWS_FOR_SQL:
            raise stepwell.QueryError(
                f"SQL here needs all of the project's rows, and {rows:,} of them are only in the "
                "lake. Use `stepwell query lake`."
            )
        self.fetch(list(self.runs), layout.ROW_TABLES)
        self.fetch_versions()

    def fetch_versions(self) -> None:
        """Fetch the artifacts, without their files."""
        with self._versions_lock, explained(self._store):
            if self._versions_as_of is not (runs := self.runs):
                with self._intake() as intake:
                    versions.bring(self._store, self._name, intake, None, None)
                self._versions_as_of = runs

    def fetch_media(self, name: str) -> None:
        with self._files() as (intake, scratch):
            if file := files.Media(self._store, self._name, intake, scratch).get(name):
                intake.add_media(name, file)

    def fetch_code(self, run_ids: Collection[str]) -> None:
        with stepwell.Project(self._name, self._folder).snapshot(run_ids) as snapshot:
            rows = list(snapshot.rows("stepwell_records", '"file_path"'))
        for path in {path for row in rows for path in _paths_in(row["payload"])}:
            self.fetch_media(path.partition("/")[2])

    def fetch_blob(self, digest: str) -> None:
        with self._files() as (intake, scratch):
            versions.bring_blobs(self._store, self._name, intake, [digest], scratch)

    @contextmanager
    def _files(self) -> Iterator[tuple[stepwell.Intake, Path]]:
        with (
            explained(self._store),
            self._intake() as to,
            files.scratch_folder(to) as folder,
        ):
            yield to, folder

    def _intake(self) -> stepwell.Intake:
        return stepwell.Intake(self._name, self._folder, restore=True)

    def _absent(self) -> set[str]:
        return self.open().absent() & self.runs.keys()

    def _is_stale(self, run: LakeRun, table: str) -> bool:
        if (at := self._fresh.get((run.run.id, table))) is None:
            return True
        return run.run.status == "running" and time.monotonic() > at + POLL_SECONDS

    def _has_news(self) -> bool:
        """Tell by one listing. A crash changes no file, and an old export has none to list."""
        earlier, self._states = self._states, states.listed(self._store, self._name)
        is_live = any(each.run.status == "running" for each in self.runs.values())
        return bool(self.fault) or is_live or not earlier or earlier != self._states

    def _list(self, listing: Listing) -> None:
        """Bring every run's state up to date, and the rows of those that have theirs here."""
        runs = {each.run.id: each for each in catalog.runs(self._store, self._name)}
        with self._lock:
            known, absent = listing.versions(), listing.absent()
            changed = {i for i, each in runs.items() if known.get(i) != each.version}
            moved = changed | {i for i, each in runs.items() if each != self.runs.get(i)}
            self._fresh = {key: at for key, at in self._fresh.items() if key[0] not in moved}
            self._unchecked |= moved
            self.runs = runs
            present = (known.keys() - absent) & runs.keys()
            self._put(listing, changed - present)
            if gone := known.keys() - runs.keys():
                listing.remove(gone)
            with self._intake() as intake:
                Fetcher(self._store, self._name, intake, None).bring_sections()
            unended = {i for i in present if runs[i].run.status == "running"}
            try:
                self._fetch(listing, present & changed | unended, CURVE_TABLES)
            finally:
                self._hear(listing)
            self._put(listing, changed & present)  # only now, so that a fault is not forgotten

    def _put(self, listing: Listing, run_ids: set[str]) -> None:
        if chosen := [each for run_id, each in self.runs.items() if run_id in run_ids]:
            listing.put([Listed(each.run, each.version, each.summaries) for each in chosen])

    def _hear(self, listing: Listing) -> None:
        attempts = (attempt for each in self.runs.values() for attempt in each.run.attempts)
        alive = {attempt.id for attempt in attempts if attempt.status == "running"}
        if alive or self._had_live_runs:
            listing.hear(alive)
        self._had_live_runs = bool(alive)

    def _check_files(self) -> None:
        """Do what the first draw need not wait for."""
        self.fetch_versions()  # a page asks for artifacts only if the catalog counts some
        if not (unchecked := self._unchecked & self.runs.keys()):
            return
        self.fetch_table("alerts")
        self.fetch_table("traces", most=1)  # by which the page knows that there are some
        # A summary is written after the rows, by one machine. So these may have more than it says.
        doubtful = [i for i in unchecked & self._absent() if _is_doubtful(self.runs[i])]
        found = listed_files(self._store, self._name, doubtful, ["metrics"])
        counts = {i: (covered_rows(self.runs[i].summaries or "") or [None])[0] for i in doubtful}
        self.fetch([i for i in doubtful if sum(f.rows or 0 for f in found[i]) != counts[i]])
        self._unchecked -= unchecked


def _is_doubtful(each: LakeRun) -> bool:
    return each.run.status in ("running", "crashed") or len(each.writers) > 1


def _paths_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(path := value.get("file_path"), str):
            yield path
        for item in value.values():
            yield from _paths_in(item)
