"""The small tables that change in place: each run's state, and the artifacts it made or used."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

import stepwell
from stepwell_integrations.exporters.partitioned import parts
from stepwell_integrations.exporters.partitioned.bucket import Bucket, Stamp

_TEXT, _TIME = pa.string(), pa.timestamp("us", "UTC")
SCHEMAS = {
    "runs": pa.schema(
        {
            **dict.fromkeys(("run_name", "status", "run_group", "parent_id", "error"), _TEXT),
            "tags": pa.list_(_TEXT),
            "created_at": _TIME,
            "attempts": pa.int64(),
            **dict.fromkeys(("config", "summary"), _TEXT),
        }
    ),
    "artifacts": pa.schema(
        {
            **dict.fromkeys(("direction", "name", "type", "manifest_digest"), _TEXT),
            **dict.fromkeys(("version", "size_bytes"), pa.int64()),
            "aliases": pa.list_(_TEXT),
            **dict.fromkeys(("manifest", "metadata"), _TEXT),
        }
    ),
}

Row = dict[str, Any]


def send(snapshot: "stepwell.ProjectSnapshot", bucket: Bucket, scratch: Path) -> None:
    """One file per run, so that machines that share a project never write the same file."""
    links = _links(snapshot)
    for index, (run_id, heard, state) in enumerate(_states(snapshot)):
        for table, rows in (("runs", [state]), ("artifacts", links.get(run_id))):
            path = f"{parts.folder_of(table, snapshot.name, run_id)}/{table}.parquet"
            stamp = Stamp(heard, hashlib.sha256(repr(rows).encode()).hexdigest()[:16])
            if rows and bucket.lacks(path, stamp):
                with parts.writer(file := scratch / f"{table}-{index}", SCHEMAS[table]) as writer:
                    writer.write_table(pa.Table.from_pylist(rows, SCHEMAS[table]))
                bucket.put(path, file, stamp)
        snapshot.on_progress("runs", index / len(snapshot.runs))


def _states(snapshot: "stepwell.ProjectSnapshot") -> Iterator[tuple[str, int, Row]]:
    configs = {row["run_id"]: row["config"] for row in snapshot.rows("configs")}
    summaries = {row["run_id"]: row["summary"] for row in snapshot.rows("stepwell_runs")}
    for run in snapshot.runs:
        state = {
            "run_name": run.name,
            "status": str(run.status),
            "run_group": run.group,
            "parent_id": run.parent_id,
            "error": run.error,
            "tags": run.tags,
            "created_at": datetime.fromisoformat(run.created_at),
            "attempts": len(run.attempts),
            "config": _json({key: configs[run.id][key] for key in run.config}),
            "summary": _json(summaries.get(run.id, {})),
        }
        heard = max([run.created_at, *(each.heartbeat_at for each in run.attempts)])
        yield run.id, int(datetime.fromisoformat(heard).timestamp() * 1e6), state


def _links(snapshot: "stepwell.ProjectSnapshot") -> dict[str, list[Row]]:
    artifacts = {row["id"]: row for row in snapshot.rows("artifacts")}
    versions = {row["id"]: row for row in snapshot.rows("artifact_versions")}
    aliases, links = defaultdict(list), defaultdict(list)
    for row in snapshot.rows("artifact_aliases"):
        aliases[row["artifact_version_id"]].append(row["alias"])
    for link in snapshot.rows("run_artifact_links"):
        if version := versions.get(link["artifact_version_id"]):
            links[link["run_id"] or link["run_name"]].append(
                {
                    **artifacts[version["artifact_id"]],
                    **version,
                    "direction": link["direction"],
                    "aliases": sorted(aliases[version["id"]]),
                    "manifest": _json(version["manifest"]),
                    "metadata": _json(version["metadata"] or {}),
                }
            )
    return links


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
