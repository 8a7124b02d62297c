"""Files of alerts, traces and other records: a row for each, with its fields as columns."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.plugin_api.remotes.columns import from_numpy, from_texts
from stepwell_integrations.lake import parquet_files, pieces
from stepwell_integrations.lake.layout import SCHEMAS
from stepwell_integrations.lake.pieces import Piece, dump

ID_COLUMNS = {"alerts": "alert_id", "traces": "id"}  # elsewhere it is `log_id`
_ALERT = ("title", "text", "level", "step")
_TRACE = ("messages", "metadata", "spans")
_LOG_ID = re.compile(r":([0-9a-f]{16}-\d{12}):")


def encode(table: str, run_name: str, piece: Piece) -> bytes:
    schema, rows = SCHEMAS[table], piece.rows
    if table == "records":
        times = piece.column("time").view(schema.field("timestamp").type)
        names = from_texts([run_name]).take(from_numpy(np.zeros(len(piece), np.int32)))
        arrays = [names, rows["step"], times, rows["id"], rows["kind"], rows["payload"]]
        return parquet_files.written([pa.table(arrays, schema=schema)], schema, {}, ["kind"])
    listed, log_ids = [], {}
    for row in rows.to_pylist():
        fields = json.loads(row["payload"], parse_constant=str)
        if table == "traces":
            if fields["log_id"] != _log_id_in(row["id"]):
                log_ids[row["id"]] = fields["log_id"]
            fields |= {name: dump(fields[name]) for name in _TRACE}
            fields["trace_index"] = fields["index"]
        own = {"run_name": run_name, "timestamp": row["time"], ID_COLUMNS[table]: row["id"]}
        listed.append({"step": row["step"], **fields, **own})
    return parquet_files.from_rows(table, listed, {"log_ids": log_ids})


def decode(table: str, content: bytes) -> Piece:
    file = parquet_files.opened(content)
    found, notes = file.read(use_threads=False), parquet_files.notes_of(file) or {}
    times = pieces.filled(found["timestamp"].combine_chunks().cast(pa.int64()))
    steps = pieces.filled(found["step"].combine_chunks())
    if table == "alerts":  # its step, which may be None, is among its fields
        steps = from_numpy(np.zeros(len(found), np.int64))
    ids = found[ID_COLUMNS.get(table, "log_id")].to_pylist()
    keys = pa.table({"step": steps, "time": times})
    missing = [place for place, id in enumerate(ids) if id is None]
    for place, id in zip(missing, pieces.made_up_ids(keys, missing, {}), strict=True):
        ids[place] = id
    if table == "records":
        kinds, payloads = found["kind"], found["payload"]
    else:
        listed = found.drop_columns("timestamp").to_pylist()
        texts = [_payload(table, row, notes.get("log_ids", {})) for row in listed]
        kinds, payloads = from_texts([table] * len(listed)), from_texts(texts)
    rows = {"id": from_texts(ids), "step": steps, "time": times, "kind": kinds, "payload": payloads}
    return Piece(pa.table(rows))


def _payload(table: str, row: dict[str, Any], log_ids: dict[str, str | None]) -> str:
    if table == "alerts":
        return dump({name: row[name] for name in _ALERT})
    log_id = log_ids.get(row["id"], _log_id_in(row["id"]))
    parts = {name: json.loads(row[name], parse_constant=str) for name in _TRACE if row[name]}
    blank: dict[str, Any] = {"messages": [], "metadata": {}, "spans": []}
    return dump({"key": row["key"], "index": row["trace_index"], "log_id": log_id} | blank | parts)


def _log_id_in(trace_id: str) -> str | None:
    found = _LOG_ID.search(trace_id)
    return found and found[1]
