"""What the page is told about a project, by the server and by an export alike."""

import hashlib
import json
import math
import zlib
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import stepwell

Fields = dict[str, Any]

_COUNTED = ("traces", "artifact_versions", "run_artifact_links")
_TYPE = "/_type"  # a rich value is stored as a dict, and so read as several keys
_RICH_FIELDS = ("_type", "_value", "file_path", "caption", "bins", "values")
_KINDS = {"trackio.histogram": "histogram", "trackio.table": "table", "trackio.markdown": "report"}

_goal_of = lru_cache(1 << 16)(stepwell.goal_of)


def encode(document: Any) -> bytes:
    return json.dumps(_for_javascript(document), separators=(",", ":")).encode()


def _for_javascript(value: Any) -> Any:
    """Spells out the numbers that JSON lacks, and the integers that a double would round."""
    if isinstance(value, dict):
        return {key: _for_javascript(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_javascript(item) for item in value]
    if type(value) is float and not math.isfinite(value):
        return json.dumps(value)
    return str(value) if type(value) is int and abs(value) > 2**53 else value


def catalog(snapshot: stepwell.ProjectSnapshot) -> dict[str, Fields]:
    """Sections of small entries, so that a live page can be sent only those that changed."""
    metrics, system = snapshot.summaries(), snapshot.summaries(system=True)
    kinds, counts = _kinds(metrics), {table: snapshot.count(table) for table in _COUNTED}
    key_set_of, key_sets = _key_sets(metrics, kinds)
    chosen = (key for run in snapshot.runs for key in run.chosen_summary)
    return {
        "runs": {run.id: _run(run, metrics[run.id].diverged) for run in snapshot.runs},
        "progress": {
            run.id: {
                "rows": metrics[run.id].rows,
                "systemRows": system[run.id].rows,
                "step": metrics[run.id].last_step,
                "attempts": len(run.attempts),
                "keySet": key_set_of[run.id],
                "seen": _last_seen(run),
            }
            for run in snapshot.runs
        },
        "keys": kinds,
        "keySets": key_sets,
        "goals": {key: goal for key in (*kinds, *chosen) if (goal := _goal_of(key))},
        "systemKeys": _kinds(system),
        "alerts": {str(row["id"]): _alert(row) for row in snapshot.rows("alerts")},
        "counts": {**counts, "aliasChecksum": _alias_checksum(snapshot)},
    }


def _run(run: Any, diverged: bool) -> Fields:
    names = ("id", "name", "status", "group", "tags", "config")
    facts = {name: getattr(run, name) for name in names}
    return {**facts, "created": run.created_at, "summary": run.chosen_summary, "diverged": diverged}


def _alias_checksum(snapshot: stepwell.ProjectSnapshot) -> int:
    """An alias that moves changes no count."""
    return zlib.crc32(repr(list(snapshot.rows("artifact_aliases"))).encode())


def _last_seen(run: Any) -> str | None:
    return (run.attempts[-1].finished_at or run.attempts[-1].heartbeat_at) if run.attempts else None


def _alert(row: Fields) -> Fields:
    return {name: row[name] for name in ("run_id", "title", "text", "level", "step", "timestamp")}


def _kinds(summaries: Mapping[str, Any]) -> dict[str, str]:
    """How each key is shown. One run with numbers makes it a chart."""
    kinds: dict[str, str] = {}
    numeric: set[str] = set()
    for summary in summaries.values():
        for key in summary.encoded.keys() - numeric:
            parent, _, field = key.rpartition("/")
            if field == "_type":
                kinds[parent] = _KINDS.get(str(summary.stats(key).last), "media")
            elif parent + _TYPE not in summary.encoded:
                stats = summary.stats(key)
                if stats.min is not None or stats.non_finite:
                    numeric.add(key)
                else:
                    kinds[key] = "media"
    return dict(sorted((kinds | dict.fromkeys(numeric, "number")).items()))


def _key_sets(
    summaries: Mapping[str, Any], kinds: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The name of each run's set of keys, and the sets. Most runs share theirs with others."""
    names, sets = {}, {}
    for run_id, summary in summaries.items():
        spelling = "\0".join(sorted(summary.encoded)).encode(errors="replace")
        names[run_id] = name = hashlib.blake2b(spelling, digest_size=6).hexdigest()
        if name not in sets:
            sets[name] = sorted({key.removesuffix(_TYPE) for key in summary.encoded} & kinds.keys())
    return names, sets


def results(snapshot: stepwell.ProjectSnapshot, keys: Collection[str] | None = None) -> Fields:
    """By run and key: the last, lowest and highest number. For other values, nulls and a count."""
    found: Fields = {}
    for run_id, summary in snapshot.summaries().items():
        names = summary.encoded if keys is None else [n for k in keys for n in (k, k + _TYPE)]
        found[run_id] = {
            name.removesuffix(_TYPE): _result(summary.stats(name))
            for name in names
            if name in summary.encoded
        }
    return found


def _result(stats: Any) -> list[Any]:
    if type(stats.last) in (int, float):
        return [stats.last, stats.min, stats.max]
    return [None, stats.min, stats.max, stats.values]


def logged(project: stepwell.Project, run: str, key: str, step: int | None) -> list[Fields]:
    """A key's values that are not numbers. Tables and reports are filled in only for a `step`."""
    fields = {
        f"{key}/{field}": field for field in _RICH_FIELDS if step is not None or field != "_value"
    }
    keys = [each for each in project.keys(run) if each == key or each in fields]
    points = project.points(run, keys, None if step is None else (step, step)) if keys else {}
    rows: dict[tuple[str, int], Any] = {}
    for name in keys:
        for point in points.get(name, ()):
            row = (point["timestamp"], point["step"])
            if name == key:
                rows[row] = point["value"]
            elif isinstance(value := rows.setdefault(row, {}), dict):
                value[fields[name]] = point["value"]
    return [{"step": row[1], "value": rows[row]} for row in sorted(rows)]
