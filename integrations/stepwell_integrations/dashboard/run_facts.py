"""What the page is told about each run: its entry in the catalog, and its results."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

import stepwell
from stepwell.plugin_api import deciding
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


def relabelled(entry: dict[str, Any], run: stepwell.RunView) -> dict[str, Any]:
    """Give an entry the run's present name, tags and notes."""
    kept = {name: value for name, value in entry.items() if name != "notes"}
    notes = {} if run.notes is None else {"notes": run.notes}
    return kept | {"name": run.name, "tags": run.tags} | notes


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
    stored = [run for run in snapshot.runs if run.id in summaries]
    runs = deciding.runs_in(snapshot, summaries)
    declared = cache(partial(deciding.declared_measure, runs[:1]))
    for run, view in zip(stored, runs, strict=True):
        summary, found[run.id] = summaries[run.id], {}
        chosen = snapshot.standing_summary(run, summary)
        for key in (*summary.keys, *summary.derived_keys) if keys is None else keys:
            is_rich = key + TYPE in summary.keys
            if not (stats := summary.stats(key + TYPE if is_rich else key, whole=False)):
                continue
            last = chosen.get(key, stats.last)
            more: dict[str, Any] = {} if type(last) in (int, float) else {"count": stats.values}
            if deciding.ended_non_finite(stats):
                more["diverged"] = True
            if measure := declared(key):
                value = deciding.counted_value(view, measure).value
                more["declared"] = [measure.kind, value if type(value) in (int, float) else None]
            numbers = [None if "count" in more else last, stats.min, stats.max]
            found[run.id][key.removesuffix(TYPE)] = [*numbers, more] if more else numbers
    return found


def causes(snapshot: stepwell.ProjectSnapshot, run: str) -> dict[str, str | None]:
    """Give the line that names the trouble of each of a run's attempts, by their ids."""
    attempts = (each for own in snapshot.runs if own.id == run for each in own.attempts)
    return {each.id: deciding.cause_of(each.error) for each in attempts if each.error}


def resumed(snapshot: stepwell.ProjectSnapshot) -> list[dict[str, str]]:
    return [{"run": run.id} for run in snapshot.runs if len(run.attempts) > 1]


def brief_results(
    found: Mapping[str, Any], runs: Sequence[str], keys: Sequence[str]
) -> list[list[Any]]:
    """List for each key the runs' last values, with `more` where there is any. For many runs."""

    def brief(result: list[Any] | None) -> Any:
        return result and ([result[0], result[3]] if len(result) > 3 else result[0])

    return [[brief(found.get(run, {}).get(key)) for run in runs] for key in keys]
