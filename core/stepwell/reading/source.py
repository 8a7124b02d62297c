"""Opens a project for one piece of reading."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stepwell.kernel.errors import FormatError, NotFoundError, StoreError
from stepwell.kernel.journal.found import live_writers
from stepwell.kernel.notices import Warnings
from stepwell.kernel.state import replay
from stepwell.kernel.state.runs import (
    BINNED,
    StoredRun,
    configured_runs,
    find_run,
    run_condition,
    stored_runs,
)
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.reading.forks import can_hide_rows, layers_of
from stepwell.reading.gc_pause import gc_paused

if TYPE_CHECKING:
    from stepwell.reading.reader import Reader


class Reading:
    """One snapshot of the database, and the cache as it must be for that snapshot."""

    def __init__(self, source: "Source", stack: ExitStack, as_stored: bool) -> None:
        self.source = source
        self.location = location = source.location
        self.is_open = True
        stack.callback(setattr, self, "is_open", False)
        self._stack = stack
        self._opened_at = time.time()
        self._live_before = live_writers(location)
        self._readers: dict[str, Reader] = {}
        self._by_id: dict[str, StoredRun | None] = {}
        self.db: sqlite3.Connection = stack.enter_context(
            database.reading(location, as_stored=as_stored)
        )

    @cached_property
    @gc_paused()
    def all_runs(self) -> list[StoredRun]:
        """Oldest first, with those in the bin."""
        return stored_runs(self.db, self._live_writers)

    @cached_property
    def runs(self) -> list[StoredRun]:
        """Oldest first, without those in the bin."""
        return [run for run in self.all_runs if run.binned_at is None]

    @cached_property
    def binned(self) -> list[StoredRun]:
        ids = [run_id for (run_id,) in self.db.execute(BINNED)]
        found = configured_runs(self.db, self._live_writers, ids).values()
        return sorted(found, key=lambda run: run.created_at)

    def unexported(self) -> frozenset[str]:
        """Give the ids of the runs in the bin, less the ancestors of forks outside it."""
        binned = frozenset(run.id for run in self.all_runs if run.binned_at)
        forks = (run for run in self.runs if binned and run.fork_step is not None)
        return binned - {layer.run.id for run in forks for layer in layers_of(run, self.by_id)}

    @cached_property
    def _live_writers(self) -> set[str]:
        # Before and after, so that a run that ends or starts just now does not look crashed.
        return self._live_before | live_writers(self.location)

    def reader(self, name: str, report: Callable[[float], None] = lambda share: None) -> "Reader":
        """Open `metrics` or `system_metrics`. `report` gets the share that has been decoded."""
        from stepwell.reading.cache.manifest import revision_of
        from stepwell.reading.cache.table import CachedTable
        from stepwell.reading.reader import Reader

        if name not in self._readers:
            revision = revision_of(self.db, self.location.database, self._opened_at)
            table = CachedTable(self.db, name, self.location.cache, revision, report)
            self._readers[name] = Reader(self, self._stack.enter_context(closing(table)))
        return self._readers[name]

    def by_id(self, run_id: str) -> StoredRun | None:
        return next(iter(self.by_ids([run_id])), None)

    def by_ids(self, ids: Sequence[str]) -> list[StoredRun]:
        """Find those that exist, even in the bin, if possible without listing all runs."""
        if missing := [each for each in ids if each not in self._by_id]:
            if "all_runs" not in vars(self):
                self._by_id |= configured_runs(self.db, self._live_writers, missing)
            if not all(each in self._by_id for each in missing):
                self._by_id |= dict.fromkeys(missing) | {run.id: run for run in self.all_runs}
        return [run for each in ids if (run := self._by_id[each])]

    def find(self, run: Any) -> StoredRun:
        """By id, by name, or as anything with an `id`."""
        return self.find_all([run])[0]

    def find_all(self, runs: Any) -> list[StoredRun]:
        """One run, several, or with None all."""
        if runs is None:
            return self.runs
        several = [runs] if isinstance(runs, str) or hasattr(runs, "id") else runs
        wanted = [str(getattr(run, "id", run)) for run in several]
        # Ids are found without listing what may be thousands of runs.
        by_id = configured_runs(self.db, self._live_writers, wanted)
        by_id = {run_id: run for run_id, run in by_id.items() if run.binned_at is None}
        found = (by_id.get(each) or self._find_listed(each) for each in wanted)
        return list({run.id: run for run in found}.values())

    def _find_listed(self, wanted: str) -> StoredRun:
        try:
            return find_run(self.runs, wanted, self.location.project)
        except NotFoundError:
            if names := [run.name for run in self.binned if wanted in (run.id, run.name)]:
                hint = "`stepwell undelete` brings it back."
                raise NotFoundError(f"The run {names[-1]!r} is in the bin. {hint}") from None
            raise

    def metrics(self, system: bool = False) -> "Reader":
        return self.reader("system_metrics" if system else "metrics")

    def numeric_curves(self, run: StoredRun, keys: Sequence[str]) -> Iterator[tuple[str, Any, Any]]:
        """Yield `(key, steps, values)` for each of the keys of which the run shows numbers.

        Both are numpy arrays, int64 and float64, in the order logged, and must not be changed.
        Thousands of keys are read together, a batch at a time, so memory stays bounded.
        """
        return self.metrics().curves([run]).numbers(run.id, keys)

    def hidden_values(self) -> tuple[list[int], list[tuple[int, str]]]:
        """Return what curves leave out of `metrics`.

        First the ids of the rows that `from_step` or the bin hides whole, then the `(id, key)` of
        each value that a later attempt replaced. Nothing is decoded unless a run has been resumed.
        """
        resumed = [run._replace(fork_step=None) for run in self.runs if can_hide_rows(run)]
        found = [curves.hidden() for curves in self.metrics().batches(resumed)] if resumed else []
        rows = [i for ids, _ in found for i in ids]
        for condition, arguments in map(run_condition, self.binned):
            query = f"SELECT id FROM metrics WHERE {condition}"
            rows += (row_id for (row_id,) in self.db.execute(query, arguments))
        return rows, [v for _, values in found for v in values]


class Source:
    def __init__(self, location: Location) -> None:
        self.location = location
        self._warnings = Warnings()

    def replay(self) -> None:
        try:
            replay.replay(self.location)
        except FormatError:
            raise
        except (StoreError, OSError) as error:
            self._warnings.once(
                "replay", f"Rows that are still in {self.location.journals} are not shown. {error}"
            )

    @contextmanager
    def open(self, as_stored: bool = False) -> Iterator[Reading]:
        """Stores abandoned journals first."""
        self.replay()
        with ExitStack() as stack:
            yield Reading(self, stack, as_stored)
