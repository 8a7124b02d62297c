"""Reads a run's waiting rows and its state, in the form in which they travel."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from stepwell.features.traces.trace import TRACE_TYPE
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.state.commit import DELETED
from stepwell.kernel.storage.dict_rows import named_rows

Fields = dict[str, Any]

WAITING = "space_id = :destination AND run_id = :run_id"
_SEPARATOR = "\x1e"  # JSON cannot hold it unescaped
# Each table's id for a row, step and payload.
ROW_TABLES = {
    "alerts": ("alert_id", "step", "json_object('title', title, 'text', text, 'level', level)"),
    "system_metrics": ("log_id", "NULL", "CAST(metrics AS TEXT)"),
    "metrics": ("log_id", "step", "CAST(metrics AS TEXT)"),
}


class Rows(NamedTuple):
    """Waiting rows of one table, as columns. A payload is the text of a JSON object."""

    ids: list[int]
    log_ids: list[str]
    steps: list[int | None]
    timestamps: list[str]
    payloads: list[str]


class Parcel(NamedTuple):
    """From one snapshot, so that `run` knows the writer of every row."""

    tables: dict[str, Rows]
    run: Fields | None  # the run's state, if it has changed or was asked for
    is_last: bool  # no row waits behind these


def waiting_rows(
    db: sqlite3.Connection, table: str, keys: Fields, most: int, size: int
) -> tuple[Rows | None, bool]:
    """Up to `most` rows after `keys["after"]`, of about `size` bytes, and whether that is all.

    One statement reads them all, since each call into SQLite waits for the GIL.
    """
    log_id, step, payload = ROW_TABLES[table]
    chosen = f"""SELECT id, timestamp, {step} AS step, {payload} AS payload,
        coalesce({log_id}, run_id || '#' || id) AS log_id
        FROM {table} WHERE {WAITING} AND id > :after ORDER BY id LIMIT :most"""
    measure = f"SELECT count(*), total(length(CAST(payload AS BLOB))) FROM ({chosen})"
    while True:
        count, found = db.execute(measure, {**keys, "most": most}).fetchone()
        if found <= size or count == 1:
            break
        most = max(int(count * size / found * 0.9), 1)
    if not count:
        return None, True
    *columns, payloads = db.execute(
        f"""SELECT json_group_array(id), json_group_array(log_id), json_group_array(step),
        json_group_array(timestamp), group_concat(payload, '{_SEPARATOR}') FROM ({chosen})""",
        {**keys, "most": most},
    ).fetchone()
    rows = Rows._make([*map(orjson.loads, columns), payloads.split(_SEPARATOR)])
    kept = _with_traces(db, keys, rows, size) if table == "metrics" else rows
    return kept, len(kept.ids) == count < most


def _with_traces(db: sqlite3.Connection, keys: Fields, rows: Rows, size: int) -> Rows:
    """Put traces back into their rows, as they were logged. That may leave room for fewer rows."""
    if not db.execute(f"SELECT 1 FROM traces WHERE {WAITING}", keys).fetchone():
        return rows
    for at, traces in _traces_by_row(db, keys, rows.log_ids):
        if size < 0:
            return Rows._make(column[:at] for column in rows)
        values = parse(rows.payloads[at].encode())
        for key, index, *parts in traces:
            fields = zip(("messages", "metadata", "spans"), map(parse, parts), strict=True)
            trace = {"_type": TRACE_TYPE, **dict(fields)}
            if index is None:
                values[key] = trace
            else:
                values.setdefault(key, []).insert(index, trace)
        rows.payloads[at] = dump(values)
        size -= len(rows.payloads[at])
    return rows


def _traces_by_row(db: sqlite3.Connection, keys: Fields, log_ids: list[str]) -> Iterator[Any]:
    cursor = db.execute(
        f"""SELECT each.key, traces.key, trace_index, CAST(messages AS BLOB),
        CAST(metadata AS BLOB), CAST(spans AS BLOB)
        FROM json_each(:log_ids) each CROSS JOIN traces ON log_id = each.value AND {WAITING}""",
        {**keys, "log_ids": dump(log_ids)},
    )
    for at, found in groupby(cursor, key=itemgetter(0)):
        yield at, sorted((trace[1:] for trace in found), key=lambda trace: trace[1] or 0)


def run_state(db: sqlite3.Connection, run_id: str) -> Fields:
    """All that is known of a run but its rows. Documents stay JSON text, so nothing is rounded."""
    [state] = named_rows(
        db,
        """SELECT created_at, coalesce(CAST(config AS TEXT), '{}') AS config, run_group AS 'group',
        coalesce(tags, '[]') AS tags, parent_id, coalesce(summary, '{}') AS summary
        FROM (SELECT ? AS run_id) LEFT JOIN configs USING (run_id)
        LEFT JOIN stepwell_runs USING (run_id)""",
        [run_id],
    )
    attempts = named_rows(
        db,
        """SELECT attempt_id AS id, status, started_at, heartbeat_at, finished_at, from_step, error,
        provenance FROM stepwell_attempts WHERE run_id = ? AND status != ? ORDER BY started_at""",
        [run_id, DELETED],
    )
    writers = defaultdict(list)
    for writer_id, attempt_id in db.execute(
        """SELECT writer_id, attempt_id FROM stepwell_writers
        JOIN stepwell_attempts USING (attempt_id) WHERE run_id = ?""",
        [run_id],
    ):
        writers[attempt_id].append(writer_id)
    attempts = [{**attempt, "writers": writers[attempt["id"]]} for attempt in attempts]
    return {**state, "tags": orjson.loads(state["tags"]), "attempts": attempts}
