"""The one reader: every curve, summary and export of metrics starts here.

It imports neither numpy nor Arrow until values are read, so cached summaries come quickly.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import orjson

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.model import Status
from stepwell.kernel.state import sections
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.absent import RowsAbsentError, absent_runs
from stepwell.reading.cache.manifest import Entry
from stepwell.reading.cache.table import CachedTable
from stepwell.reading.definitions import Definitions, project_definitions
from stepwell.reading.expressions import is_expression, parse
from stepwell.reading.forks import ORIGIN, Layer, layers_of
from stepwell.reading.key_lists import KeyList

if TYPE_CHECKING:
    from stepwell.reading.curves import Curves
    from stepwell.reading.source import Reading

# Runs are read together until they have this many rows or values.
_BATCH_ROWS = 200_000
_BATCH_VALUES = 4_000_000


class Reader:
    """Reads `metrics` or `system_metrics` as they stand in one snapshot of the database."""

    def __init__(self, reading: "Reading", table: CachedTable) -> None:
        self.reading = reading
        self.table = table
        self.has_steps = table.name == "metrics"
        self._layers: dict[str, list[Layer]] = {}

    @cached_property
    def definitions(self) -> Definitions:
        return project_definitions(self.reading) if self.has_steps else Definitions()

    @cached_property
    def absent(self) -> set[str]:
        """The runs whose rows are elsewhere."""
        return absent_runs(self.reading.db)

    def require_rows(self, runs: Sequence[StoredRun]) -> None:
        lines = (layer.run.id for run in runs for layer in self.layers(run))
        if self.absent and (missing := self.absent.intersection(lines)):
            raise RowsAbsentError(missing)

    def layers(self, run: StoredRun) -> list[Layer]:
        """List what the run's curves are made of: what it inherits, then its own rows."""
        if run.fork_step is None or not self.has_steps:
            return [Layer(run)]
        if run.id not in self._layers:
            self._layers[run.id] = layers_of(run, self.reading.by_id)
        return self._layers[run.id]

    def began(self, run: StoredRun) -> str:
        """When the first run of its line began, even if that one has been deleted."""
        root = self.layers(run)[0].run
        origin, _ = sections.load(self.reading.db, root.id, ORIGIN)
        return str(origin.get("began_at", root.created_at))

    def curves(self, runs: Sequence[StoredRun]) -> "Curves":
        from stepwell.reading.curves import Curves

        self.require_rows(runs)
        return Curves(self, runs)

    def batches(self, runs: Sequence[StoredRun]) -> Iterator["Curves"]:
        """Read runs a few at a time, so that memory follows the largest and not their sum."""
        self.require_rows(runs)
        for places in self.grouped(map(self.layers, runs)):
            yield self.curves([runs[place] for place in places])

    def grouped(self, each: Iterable[Sequence[Layer]]) -> Iterator[list[int]]:
        """Group the places of lists of layers. Those whose rows are mingled stay together."""
        places: list[int] = []
        held: set[str] = set()
        rows = values = 0
        for place, layers in enumerate(each):
            entries = [entry for layer in layers for entry in self.entries(layer.run)]
            is_full = rows > _BATCH_ROWS or values > _BATCH_VALUES
            if is_full and 2 * sum(entry.name in held for entry in entries) < len(entries):
                yield places
                places, held, rows, values = [], set(), 0, 0
            for entry in entries:
                if entry.name not in held:
                    held.add(entry.name)
                    rows, values = rows + entry.rows, values + entry.values
            places.append(place)
        if places:
            yield places

    def entries(self, run: StoredRun) -> Sequence[Entry]:
        """List the segments that hold a run's own rows."""
        return self.table.entries_by_run.get(run.id, ())

    def has_rows(self, run: StoredRun) -> bool:
        return run.id in self.absent or any(self.entries(each.run) for each in self.layers(run))

    def keys(self, runs: Sequence[StoredRun]) -> list[str]:
        """List the keys that have a value, in order of first use, and then derived metrics."""
        from stepwell.reading.summaries import summaries_of

        found = {summary.keys: summary for summary in summaries_of(self, runs).values()}
        derived = (summary.derived_keys for summary in found.values())
        return list(dict.fromkeys(chain(*found, *derived)))

    def may_derive(self, key: str) -> bool:
        """Tell whether a key is an expression or a derived metric's name.

        Text that only looks like an expression raises a `UsageError`, unless a run has logged it.
        """
        if key in self._expressions or not is_expression(key):
            return key in self._expressions
        try:
            parse(key)
        except UsageError:
            if key in self._logged_anywhere:
                return False
            raise
        return True

    @cached_property
    def _logged_anywhere(self) -> KeyList:
        runs = self.reading.runs
        return KeyList(self.keys(runs)) if self.absent else self.curves(runs).keys

    @cached_property
    def meaning(self) -> int:
        """A number that changes when any derived metric does."""
        return zlib.crc32(ascii(self._expressions).encode())

    @cached_property
    def _expressions(self) -> dict[str, str | None]:
        return {name: self.definitions.of(name).expr for name in self.definitions.derived}

    def version(self, run: StoredRun) -> str:
        """Return a text that changes whenever the run's curves may have."""
        return "+".join(self.versions(layer)[0] + layer.name for layer in self.layers(run))

    def versions(self, layer: Layer) -> tuple[str, int]:
        """Return a version of a layer, and one that ignores its rows."""
        rules, names = self.rules(layer), [entry.name for entry in self.entries(layer.run)]
        return f"{len(names)}-{zlib.crc32(orjson.dumps(names), rules):08x}", rules

    def rules(self, layer: Layer) -> int:
        """Return a number that changes with whatever decides which of a run's rows are shown."""
        facts: list[Any] = [
            [a.id, a.started_at, a.from_step, a.clock_shift, a.resumed_from, a.replaces]
            for a in layer.run.attempts
        ]
        facts += [attempt.status is Status.FINISHED for attempt in layer.run.attempts[:-1]]
        return zlib.crc32(orjson.dumps(facts))
