"""Each run's metrics in brief. Once cached, they are read without importing Arrow."""

import math
import re
import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson

from stepwell.kernel.records.decoding import decode
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.cache.notes import Notes
from stepwell.reading.cache.table import CachedTable

Stamp = tuple[int, str]  # when something was done: the run's clock in microseconds, and a log id


def is_non_finite(value: Any) -> bool:
    return type(value) is float and not math.isfinite(value)


def is_loss(key: str) -> bool:
    """Mixed precision's `loss_scale` is not one."""
    return "loss" in (name := key.lower()) and not re.search(r"loss.?scal", name)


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


class RunSummary(NamedTuple):
    """Each key's stats are JSON of their own, so that reading one of thousands stays cheap."""

    rows: int
    last_step: int | None
    encoded: dict[str, str]  # in order of first use
    contested: int | None = None  # the highest step at which an earlier attempt may still show

    @property
    def keys(self) -> Collection[str]:
        """The logged keys, in order of first use. Use this: `encoded` is about to go."""
        return self.encoded.keys()

    def stamp(self, key: str) -> Stamp | None:
        """Return when the key's last value was logged, if that is known."""
        return None

    def stats(self, key: str) -> MetricStats | None:
        return MetricStats(*decode(self.encoded[key])) if key in self.encoded else None

    @property
    def diverged(self) -> bool:
        losses = map(self.stats, filter(is_loss, self.encoded))
        return any(stats and is_non_finite(stats.last) for stats in losses)


def version_of(table: CachedTable, run: StoredRun) -> str:
    """Changes whenever the run's curves may have."""
    names = [entry.name for entry in table.entries_by_run.get(run.id, ())]
    return f"{len(names)}-{zlib.crc32(orjson.dumps([names, _attempts(run)])):08x}"


def _attempts(run: StoredRun) -> list[list[Any]]:
    return [[attempt.id, attempt.started_at, attempt.from_step] for attempt in run.attempts]


def summaries_of(table: CachedTable, runs: Sequence[StoredRun]) -> dict[str, RunSummary]:
    notes = Notes(table, "summaries")
    found = dict.fromkeys((run.id for run in runs), RunSummary(0, None, {}))
    # Runs to summarise, by the last row that their summary already covers.
    stale: dict[int | None, list[StoredRun]] = {}
    for run in (run for run in runs if run.id in table.entries_by_run):
        if (note := notes.get(run.id)) is None:
            stale.setdefault(None, []).append(run)
            continue
        version, attempts, mark, *summary = note
        found[run.id] = RunSummary(*summary)
        if version != version_of(table, run):
            only_grew = attempts == _attempts(run) and table.continues(mark)
            stale.setdefault(mark[0] if only_grew else None, []).append(run)
    for after, group in stale.items():
        from stepwell.reading.summarising import extended, summarise

        found |= summarise(table, group) if after is None else extended(table, group, after, found)
        for run in group:
            notes.put(run.id, [version_of(table, run), _attempts(run), table.mark, *found[run.id]])
    notes.save()
    return found


def trends_of(table: CachedTable, runs: Sequence[StoredRun], key: str) -> dict[str, str]:
    notes = Notes(table, "trends")
    known: dict[str, dict[str, str]] = {}
    for run in runs:
        version, trends = notes.get(run.id) or (None, {})
        known[run.id] = trends if version == version_of(table, run) else {}
    if stale := [r for r in runs if key not in known[r.id] and r.id in table.entries_by_run]:
        from stepwell.reading.summarising import sparklines

        drawn = sparklines(table, stale, key)
        for run in stale:
            known[run.id][key] = drawn.get(run.id, "")
            notes.put(run.id, [version_of(table, run), known[run.id]])
        notes.save()
    return {run_id: trends.get(key, "") for run_id, trends in known.items()}
