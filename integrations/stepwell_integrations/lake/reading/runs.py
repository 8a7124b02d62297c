"""Gives a lake's runs to an intake, and fetches only the files that it does not have."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import stepwell
from stepwell.plugin_api.records import Records
from stepwell.plugin_api.summaries import covered_rows
from stepwell_integrations.lake import catalog, encoding, layout, old_exports
from stepwell_integrations.lake.catalog import LakeRun
from stepwell_integrations.lake.encoding import DamagedFileError
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.store import Store, in_parallel

CURVE_TABLES = ("metrics", "system_metrics")
_THREADS = 16
_AHEAD_BYTES = 8 << 20  # of files, which are some 20 times larger as records
_FEW_RUNS = 100  # for more, a table is listed whole
_TRIES = 5

Stream = list[Records]


class _Part(NamedTuple):
    """A run's state, or one of its files."""

    source: str  # by which the project remembers that it has it
    size: int
    read: Callable[[], Stream]


def with_ancestors(known: Mapping[str, LakeRun], run_ids: Iterable[str]) -> list[LakeRun]:
    """List the runs and those that they inherit points from, in the order of `known`."""
    found: set[str | None] = set()
    for run_id in run_ids:
        each: str | None = run_id
        while each in known and each not in found:
            found.add(each)
            run = known[str(each)].run
            each = None if run.fork_step is None else run.parent_id
    return [run for run_id, run in known.items() if run_id in found]


def listed_files(
    store: Store, project: str, run_ids: Collection[str], tables: Sequence[str]
) -> dict[str, list[DataFile]]:
    folders = run_ids if len(run_ids) <= _FEW_RUNS else [None]
    places = [(table, project, run_id) for table in tables for run_id in folders]
    found = defaultdict(list)
    for files in in_parallel(lambda place: layout.data_files(store, *place), places):
        for file in files:
            found[file.run_id].append(file)
    return {run_id: found[run_id] for run_id in run_ids}


class Fetcher:
    def __init__(
        self,
        store: Store,
        project: str,
        intake: stepwell.Intake,
        media: Mapping[str, Path] | None,
        follows: bool = False,
    ) -> None:
        """If the caller `follows` the lake, a run that lives there counts as alive here too."""
        self._follows = follows
        self._store = store
        self._project = project
        self._intake = intake
        self._media = media

    def bring_sections(self) -> None:
        """Bring what belongs to the project itself, such as definitions and saved views."""
        for records in catalog.state_records(self._store, self._project, ""):
            self._intake.add_changes(records)

    def bring(
        self, runs: Sequence[LakeRun], tables: Sequence[str] = layout.ROW_TABLES
    ) -> dict[str, str]:
        """Bring each run whole or not at all. Returns, by id, what is wrong with the others."""
        faults: dict[str, str] = {}
        for _ in range(_TRIES):  # a writer may merge files between their listing and their reading
            if not (runs := self._try(runs, tables, faults)):
                break
        return faults | {each.run.id: "A run's files keep disappearing." for each in runs}

    def _try(
        self, runs: Sequence[LakeRun], tables: Sequence[str], faults: dict[str, str]
    ) -> list[LakeRun]:
        """Returns the runs that have to be listed again."""
        work, again = self._new_parts(runs, tables), []
        with ThreadPoolExecutor(_THREADS) as pool:
            futures = _ahead(pool, [part for _, parts in work for part in parts])
            for number, (run, parts) in enumerate(work):
                self._intake.progress("runs", number / len(work))
                own = islice(futures, len(parts))
                try:
                    self._add(run, parts, own)
                except FileNotFoundError:
                    again.append(run)
                except stepwell.UsageError as error:
                    faults[run.run.id] = f"The lake holds bad data. {error}"
                except DamagedFileError as error:
                    faults[run.run.id] = " ".join(str(error).split()).rstrip(".") + "."
                deque(own, maxlen=0)
        return again

    def _add(self, lake_run: LakeRun, parts: list[_Part], own: Iterator[Future[Stream]]) -> None:
        run = lake_run.run
        is_live = self._follows and run.status == "running"
        with self._intake.run(
            run.id, run.name, created_at=run.created_at, media=self._media, live=is_live
        ) as to:
            for future in own:
                for records in future.result():
                    encoding.add_to(to, records)
            to.add_sources(part.source for part in parts)
        if lake_run.has_guessed_attempts:
            self._intake.note(old_exports.guess_about([run.name]))

    def _new_parts(
        self, runs: Sequence[LakeRun], tables: Sequence[str]
    ) -> list[tuple[LakeRun, list[_Part]]]:
        files = listed_files(self._store, self._project, [each.run.id for each in runs], tables)
        for run in runs if "metrics" in tables else ():
            self._note_missing(run, files[run.run.id])
        held = self._held([file for each in files.values() for file in each])
        parts = [
            (run, [self._state(run), *self._files(run, set(files[run.run.id]) - held)])
            for run in runs
        ]
        new = self._intake.new_sources(part.source for _, each in parts for part in each)
        unread = ((run, [part for part in each if part.source in new]) for run, each in parts)
        return [(run, each) for run, each in unread if each]

    def _note_missing(self, run: LakeRun, files: Sequence[DataFile]) -> None:
        counts = [file.rows for file in files if file.table == "metrics"]
        sent, _ = covered_rows(run.summaries or "") or (0, 0)
        if None not in counts and (held := sum(filter(None, counts))) < sent:
            self._intake.note(
                f"The lake has {held:,} of the {sent:,} rows that run {run.run.name!r} has sent."
            )

    def _state(self, run: LakeRun) -> _Part:
        source = self._intake.stable_id("lake", self._project, run.run.id, run.version)
        return _Part(
            source, 0, partial(catalog.state_records, self._store, self._project, run.run.id)
        )

    def _files(self, run: LakeRun, files: Iterable[DataFile]) -> Iterator[_Part]:
        """In the order in which the rows were logged."""
        attempts = {attempt.id: place for place, attempt in enumerate(run.run.attempts)}
        places = {writer: attempts.get(attempt, -1) for writer, attempt in run.writers.items()}
        for file in sorted(files, key=lambda each: (places.get(each.stream, -1), each.name)):
            source = self._intake.stable_id("lake", file.name, file.size)
            size = max(file.size, 4 * file.values)  # one that repeats itself is far smaller
            yield _Part(source, size, partial(self._read, file))

    def _read(self, file: DataFile) -> Stream:
        stream = encoding.read_records(self._store, file)
        if file.rows not in (None, count := sum(len(records.ids) for records in stream)):
            raise DamagedFileError(f"The lake's file {file.name} is damaged: it has {count:,} rows")
        return stream

    def _held(self, files: Sequence[DataFile]) -> set[DataFile]:
        """Find the files whose rows are all here, as when they were read before being merged."""
        held = set()
        for table in CURVE_TABLES:
            own = [f for f in files if f.table == table and f.rows and f.stream != "other"]
            spans = [(f"{f.stream}-{f.first:012d}", f"{f.stream}-{f.last:012d}") for f in own]
            counts = self._intake.count_rows(spans, system=table != "metrics")
            held |= {file for file, count in zip(own, counts, strict=True) if count == file.rows}
        return held


def _ahead(pool: ThreadPoolExecutor, parts: Sequence[_Part]) -> Iterator[Future[Stream]]:
    """Yield each part's reading, and keep some of the next ones going."""
    started: deque[tuple[int, Future[Stream]]] = deque()
    for part in parts:
        while started and (
            len(started) >= 2 * _THREADS or sum(size for size, _ in started) > _AHEAD_BYTES
        ):
            yield started.popleft()[1]
        started.append((part.size, pool.submit(part.read)))
    while started:
        yield started.popleft()[1]
