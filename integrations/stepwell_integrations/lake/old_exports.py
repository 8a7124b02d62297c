"""Reads the runs of exports from before lakes could be read back, which have only their rows."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.plugin_api.records import Records
from stepwell_integrations.lake import layout, parquet_files
from stepwell_integrations.lake.pieces import timestamps_of
from stepwell_integrations.lake.store import Store

_FILLS_GAPS = 1 - (1 << 62)  # a clock that any real change is ahead of


def row_of(store: Store, project: str, run_id: str) -> dict[str, Any] | None:
    for folder in layout.folders_of("runs", project, run_id):
        with suppress(FileNotFoundError):
            return row_in(store.get(f"{folder}/runs.parquet"))
    return None


def row_in(content: bytes) -> dict[str, Any] | None:
    """None for a newer file, whose run's state is about to follow."""
    if parquet_files.notes_of(file := parquet_files.opened(content)) is not None:
        return None
    table = file.read(use_threads=False)
    [row], [micros] = (
        table.drop_columns("created_at").to_pylist(),
        table["created_at"].cast(pa.int64()),
    )
    [created_at] = timestamps_of(np.array([micros.as_py()]))
    return {**row, "created_at": created_at, "micros": micros.as_py()}


def changes(row: dict[str, Any]) -> list[Records]:
    labels = {"name": row["run_name"], "created_at": row["created_at"]}
    labels |= {"group": row["run_group"], "parent_id": row["parent_id"]}
    sections = {
        "labels": {label: value for label, value in labels.items() if value is not None},
        "tags": dict.fromkeys(row["tags"], True),
        **{name: json.loads(row[name], parse_constant=str) for name in ("config", "summary")},
    }
    # Of two first values the earlier stays, so a later attempt's labels do not replace these.
    clocks = {"labels": -row["micros"] - 1}
    return [
        Records.one(
            "change",
            {"section": name, "set": values, "clock": clocks.get(name, _FILLS_GAPS)},
            time=row["created_at"],
        )
        for name, values in sections.items()
        if values
    ]


def attempt(run_id: str, row: dict[str, Any]) -> list[Records]:
    """Make up the attempt that gives a run its status. A run without any is finished."""
    if row["status"] == "finished":
        return []
    status = "crashed" if row["status"] == "running" else row["status"]
    times = dict.fromkeys(("started_at", "heartbeat_at"), row["created_at"])
    news = {"id": f"exported:{run_id}", "status": status, "error": row["error"], **times}
    return [Records.one("attempt", news, time=row["created_at"])]
