"""Each run's metrics in brief. Once cached, they are read without importing Arrow."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from stepwell.reading.cache import files
from stepwell.reading.cache.table import SUMMARIES, CachedTable
from stepwell.reading.runs import StoredRun
from stepwell.records.decoding import decode


class MetricStats(NamedTuple):
    """One key of one run. `min` and `max` are of its finite numbers, and None if it has none."""

    last: Any
    last_step: int
    values: int  # how many there are
    min: float | None
    min_step: int | None
    max: float | None
    max_step: int | None
    non_finite: int
    trend: str  # a sparkline, with × where a value was not finite


class RunSummary(NamedTuple):
    """Each key's stats are JSON of their own, so that reading one of thousands stays cheap."""

    rows: int
    last_step: int | None
    encoded: dict[str, str]  # in order of first use

    def stats(self, key: str) -> MetricStats | None:
        return MetricStats(*decode(self.encoded[key])) if key in self.encoded else None


def version_of(table: CachedTable, run: StoredRun) -> str:
    """Changes whenever the run's curves may have."""
    names = [entry.name for entry in table.entries_by_run.get(run.id, ())]
    attempts = [(a.id, a.started_at, a.from_step) for a in run.attempts]
    return f"{len(names)}-{zlib.crc32(orjson.dumps([names, attempts])):08x}"


def summaries_of(table: CachedTable, runs: Sequence[StoredRun]) -> dict[str, RunSummary]:
    path = table.folder / SUMMARIES
    cached = files.load(path) or {}
    versions = {run.id: version_of(table, run) for run in runs if run.id in table.entries_by_run}
    stale = [r for r in runs if r.id in versions and cached.get(r.id, [""])[0] != versions[r.id]]
    if stale:
        from stepwell.reading.summarising import summarise

        cached = {run_id: each for run_id, each in cached.items() if run_id in table.entries_by_run}
        for run_id, summary in summarise(table, stale).items():
            cached[run_id] = [versions[run_id], *summary]
        files.publish(path, [files.sealed(cached)])
    empty = RunSummary(0, None, {})
    return {r.id: RunSummary(*cached[r.id][1:]) if r.id in versions else empty for r in runs}
