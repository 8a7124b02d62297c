"""What the page is told about each run: its entry in the catalog, and its results."""

from collections.abc import Collection
from typing import Any

import stepwell
from stepwell_integrations.dashboard.key_catalog import TYPE


def entry(snapshot: stepwell.ProjectSnapshot, run: Any, summary: Any) -> dict[str, Any]:
    """Describe a run for the catalog. Keep it small: a page loads every run's before it draws."""
    names = ("id", "name", "status", "group", "tags", "config")
    return {
        **{name: getattr(run, name) for name in names},
        "created": run.created_at,
        "summary": snapshot.standing_summary(run, summary),
        "diverged": summary.diverged,
    }


def results(
    snapshot: stepwell.ProjectSnapshot, keys: Collection[str] | None = None
) -> dict[str, Any]:
    """By run and key: the last, lowest and highest number. For other values, nulls and a count."""
    found: dict[str, Any] = {}
    summaries = snapshot.summaries()
    for run in snapshot.runs:
        summary, found[run.id] = summaries[run.id], {}
        chosen = snapshot.standing_summary(run, summary)
        for key in (*summary.keys, *summary.derived_keys) if keys is None else keys:
            is_rich = key + TYPE in summary.keys
            if stats := summary.stats(key + TYPE if is_rich else key):
                stats = stats._replace(last=chosen[key]) if key in chosen else stats
                found[run.id][key.removesuffix(TYPE)] = _result(stats)
    return found


def _result(stats: Any) -> list[Any]:
    if type(stats.last) in (int, float):
        return [stats.last, stats.min, stats.max]
    return [None, stats.min, stats.max, stats.values]
