"""What the page is told about a project, by the server and by an export alike."""

import json
import math
import zlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

import stepwell
from stepwell.plugin_api import editing
from stepwell_integrations.dashboard import run_facts
from stepwell_integrations.dashboard.key_catalog import KeyCatalog

TABLES = (
    "artifacts",
    "artifact_versions",
    "artifact_aliases",
    "run_artifact_links",
    "stepwell_attempts",
)
SECTIONS = ("views",)  # of the project: the catalog holds each, and the page may edit it
_COUNTED = ("traces", "artifact_versions", "run_artifact_links")
_RICH_FIELDS = ("_type", "_value", "file_path", "caption", "bins", "values")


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


def catalog(
    snapshot: stepwell.ProjectSnapshot, metrics: Mapping[str, Any], keys: KeyCatalog
) -> dict[str, dict[str, Any]]:
    """Make sections of small entries, so that a live page can be sent only those that changed."""
    system = snapshot.summaries(system=True)
    counts = {table: snapshot.count(table) for table in _COUNTED}
    key_sections, key_set_of = keys.read(snapshot, metrics, system)
    numbers = snapshot.run_numbers()
    runs = [run for run in snapshot.runs if run.binned_at is None]  # it may hold a fork's ancestor
    return {
        "runs": {run.id: run_facts.entry(snapshot, run, metrics[run.id]) for run in runs},
        "progress": {
            run.id: {
                "rows": metrics[run.id].rows + metrics[run.id].inherited_rows,
                "systemRows": system[run.id].rows,
                "step": metrics[run.id].last_step,
                "attempts": len(run.attempts),
                "keySet": key_set_of[run.id],
                "seen": _last_seen(run),
                **({"ownRows": metrics[run.id].rows} if metrics[run.id].inherited_rows else {}),
            }
            for run in runs
        },
        "numbers": {run.id: numbers.get(run.id, at) for at, run in enumerate(runs)},
        **key_sections,
        **{name: editing.section_of(snapshot, name) for name in SECTIONS},
        "alerts": {str(row["id"]): _alert(row) for row in snapshot.rows("alerts")},
        "counts": {
            **counts,
            "aliasChecksum": _alias_checksum(snapshot),
            "binChecksum": bin_checksum(snapshot),
        },
    }


def bin_of(project: stepwell.Project | stepwell.ProjectSnapshot) -> list[dict[str, str | None]]:
    return [{"id": r.id, "name": r.name, "at": r.binned_at} for r in editing.bin_of(project)]


def bin_checksum(project: stepwell.Project | stepwell.ProjectSnapshot) -> int:
    return zlib.crc32(encode(binned)) if (binned := bin_of(project)) else 0


def _alias_checksum(snapshot: stepwell.ProjectSnapshot) -> int:
    """An alias that moves changes no count."""
    return zlib.crc32(repr(list(snapshot.rows("artifact_aliases"))).encode())


def _last_seen(run: Any) -> str | None:
    return (run.attempts[-1].finished_at or run.attempts[-1].heartbeat_at) if run.attempts else None


def _alert(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in ("run_id", "title", "text", "level", "step", "timestamp")}


def logged(
    key: str, known: Collection[str], read: Callable[[list[str]], dict[str, Any]], whole: bool
) -> list[dict[str, Any]]:
    """List a key's values that are not numbers. Tables and reports are filled in only if `whole`.

    `read` gives the points of some of the run's `known` keys.
    """
    fields = {f"{key}/{field}": field for field in _RICH_FIELDS if whole or field != "_value"}
    keys = [each for each in (key, *fields) if each in known]
    points = read(keys) if keys else {}
    rows: dict[tuple[str, int], Any] = {}
    for name in keys:
        for point in points.get(name, ()):
            row = (point["timestamp"], point["step"])
            if name == key:
                rows[row] = point["value"]
            elif isinstance(value := rows.setdefault(row, {}), dict):
                value[fields[name]] = point["value"]
    return [{"step": row[1], "value": rows[row]} for row in sorted(rows)]
