"""What the page is told about each run: its entry in the catalog, and its results."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import stepwell
from stepwell_integrations.dashboard.key_catalog import TYPE


def entry(snapshot: stepwell.ProjectSnapshot, run: Any, summary: Any) -> dict[str, Any]:
    """Describe a run for the catalog. Keep it small: a page loads every run's before it draws."""
    names = ("id", "name", "status", "group", "tags", "config")
    seldom = {"notes": run.notes, "parent": run.parent_id, "forkStep": run.fork_step}
    if len(run.attempts) > 1:
        seldom |= {"attempts": [each.id for each in run.attempts], "idle": _idle(run)}
    return {
        **{name: getattr(run, name) for name in names},
        "created": run.created_at,
        "summary": snapshot.standing_summary(run, summary),
        "diverged": summary.diverged,
        **{name: value for name, value in seldom.items() if value is not None},
    }


def _idle(run: Any) -> float:
    """Count the seconds, from a run's start to its last attempt's end, in which nothing ran."""
    last = run.attempts[-1]
    whole: int = last.clock(last.finished_at or last.heartbeat_at) - last.clock(run.created_at)
    return round((whole - _running(run.attempts)) / 1e6, 3)


def _running(attempts: Sequence[Any]) -> float:
    """Add up microseconds on the run's clock. Attempts that ran side by side count once."""
    total, reached = 0.0, -math.inf
    for attempt in attempts:
        start = max(attempt.clock(attempt.started_at), reached)
        reached = max(attempt.clock(attempt.finished_at or attempt.heartbeat_at), start)
        total += reached - start
    return total


def results(
    snapshot: stepwell.ProjectSnapshot,
    keys: Collection[str] | None = None,
    summaries: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Give, by run and key, what `Result` in run.ts describes.

    With `summaries`, it answers for those runs only, and the snapshot may be closed.
    """
    found: dict[str, Any] = {}
    summaries = snapshot.summaries() if summaries is None else summaries
    declared = _Declared(snapshot, list(summaries))
    for run in (run for run in snapshot.runs if run.id in summaries):
        summary, found[run.id] = summaries[run.id], {}
        chosen = snapshot.standing_summary(run, summary)
        for key in (*summary.keys, *summary.derived_keys) if keys is None else keys:
            is_rich = key + TYPE in summary.keys
            if not (stats := summary.stats(key + TYPE if is_rich else key)):
                continue
            last = chosen.get(key, stats.last)
            more: dict[str, Any] = {} if type(last) in (int, float) else {"count": stats.values}
            if type(stats.last) is float and not math.isfinite(stats.last):
                more["diverged"] = True
            if kind := declared.kind(key):
                is_logged = stats.min is not None and key not in chosen
                more["declared"] = [kind, declared.value(run.id, key, stats) if is_logged else None]
            numbers = [None if "count" in more else last, stats.min, stats.max]
            found[run.id][key.removesuffix(TYPE)] = [*numbers, more] if more else numbers
    return found


def brief_results(
    found: Mapping[str, Any], runs: Sequence[str], keys: Sequence[str]
) -> list[list[Any]]:
    """List for each key the runs' last values, with `more` where there is any. For many runs."""

    def brief(result: list[Any] | None) -> Any:
        return result and ([result[0], result[3]] if len(result) > 3 else result[0])

    return [[brief(found.get(run, {}).get(key)) for run in runs] for key in keys]


class _Declared:
    """The summaries that `define_metric` chose in place of the last value."""

    def __init__(self, snapshot: stepwell.ProjectSnapshot, run_ids: list[str]) -> None:
        self._snapshot = snapshot
        self._run_ids = run_ids
        self.kind = cache(self._kind)
        self._ranked = cache(self._rank)

    def _kind(self, key: str) -> str | None:
        kind = self._snapshot.definitions.of(key).summary
        if kind == "best":
            return self._snapshot.goal(key)
        return None if kind in ("last", "none") else kind

    def value(self, run_id: str, key: str, stats: Any) -> Any:
        kind = self.kind(key)
        return getattr(stats, str(kind)) if kind in ("min", "max") else self._ranked(key)[run_id]

    def _rank(self, key: str) -> dict[str, float | None]:
        """Ask the reader for what takes a whole curve: its first value, or its mean."""
        project = stepwell.Project(self._snapshot.name, self._snapshot.dir)
        standings = project.top(key, self._run_ids, goal="min")
        return {each.runs[0].id: each.value for each in standings}
