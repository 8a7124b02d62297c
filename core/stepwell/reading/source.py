"""Opens a project for one piece of reading."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stepwell.kernel.errors import FormatError, StoreError
from stepwell.kernel.journal.found import live_writers
from stepwell.kernel.notices import Warnings
from stepwell.kernel.state import replay
from stepwell.kernel.state.runs import StoredRun, configured_runs, find_run, stored_runs
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location

if TYPE_CHECKING:
    from stepwell.reading.cache.table import CachedTable


class Reading:
    """One snapshot of the database, and the cache as it must be for that snapshot."""

    def __init__(self, location: Location, stack: ExitStack, as_stored: bool) -> None:
        self.location = location
        self._stack = stack
        self._opened_at = time.time()
        self._live_before = live_writers(location)
        self._tables: dict[str, CachedTable] = {}
        self.db: sqlite3.Connection = stack.enter_context(
            database.reading(location, as_stored=as_stored)
        )

    @cached_property
    def runs(self) -> list[StoredRun]:
        return stored_runs(self.db, self._live_writers)

    @cached_property
    def _live_writers(self) -> set[str]:
        # Before and after, so that a run that ends or starts just now does not look crashed.
        return self._live_before | live_writers(self.location)

    def table(
        self, name: str, report: Callable[[float], None] = lambda share: None
    ) -> "CachedTable":
        """`metrics` or `system_metrics`. `report` gets the share that has been decoded."""
        from stepwell.reading.cache.manifest import revision_of
        from stepwell.reading.cache.table import CachedTable

        if name not in self._tables:
            revision = revision_of(self.db, self.location.database, self._opened_at)
            table = CachedTable(self.db, name, self.location.cache, revision, report)
            self._tables[name] = self._stack.enter_context(closing(table))
        return self._tables[name]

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
        found = (by_id.get(w) or find_run(self.runs, w, self.location.project) for w in wanted)
        return list({run.id: run for run in found}.values())

    def metrics(self, system: bool = False) -> "CachedTable":
        return self.table("system_metrics" if system else "metrics")

    def numeric_curves(self, run: StoredRun, keys: Sequence[str]) -> Iterator[tuple[str, Any, Any]]:
        """Yield `(key, steps, values)` for each of the keys of which the run shows numbers.

        Both are read-only numpy arrays, int64 and float64, in the order logged. Thousands of keys
        are read together, a batch at a time, so memory stays bounded.
        """
        from stepwell.reading.columns.arrays import to_numpy
        from stepwell.reading.curves import Curves, numbers_in

        curves = Curves(self.metrics(), [run])
        for key in keys:
            for curve in filter(None, map(numbers_in, curves.of(key).values())):
                yield key, curves.steps[curve.positions()], to_numpy(curve.values).astype(float)

    def hidden_values(self) -> tuple[list[int], list[tuple[int, str]]]:
        """Return what curves leave out of `metrics`.

        First the ids of the rows that `from_step` hides whole, then the `(id, key)` of each value
        that a later attempt replaced. Nothing is decoded unless a run has been resumed.
        """
        from stepwell.reading.attempts import can_hide_rows

        if not (resumed := list(filter(can_hide_rows, self.runs))):
            return [], []
        from stepwell.reading.curves import Curves

        curves = Curves(self.metrics(), resumed)
        every = Curves(self.metrics(), [run._replace(attempts=[]) for run in resumed])
        ids, values = every.own("id").to_pylist(), []
        for key in every.keys:
            shown = {row for curve in curves.of(key).values() for row in curve.positions()}
            rows = (row for curve in every.of(key).values() for row in curve.positions())
            values += [(ids[row], key) for row in rows if row not in shown]
        return [], values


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
            yield Reading(self.location, stack, as_stored)
