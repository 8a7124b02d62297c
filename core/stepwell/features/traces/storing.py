"""Moves traces from their rows into `traces`, and keeps their search index.

The index only narrows a search, so entries for deleted traces do no harm. It has no triggers, which
would bind other programs that write this file. Instead a mark names the last trace that it covers.
"""

import json
import sqlite3
from typing import Any

from stepwell.features.traces.trace import TRACE_TYPE, search_text, split_traces
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.labels import fingerprint
from stepwell.kernel.records.stream import METRICS, Records
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage.bulk import insert_columns

INDEX = "stepwell_trace_search"
_MARK_KEY = "stepwell_traces_indexed"
_STALE_KEY = "stepwell_traces_deleted"
_COLUMNS = """run_id, run_name, space_id, timestamp, step, log_id, id, key, trace_index,
    messages, metadata, spans, search_text"""


def move_out(target: Target, rows: Records) -> Records:
    """Store the traces that these rows carry, and return the rows without them."""
    if rows.kind != METRICS or not rows.mention(TRACE_TYPE):
        return rows
    payloads, found = list(rows.payloads), []
    columns = zip(rows.log_ids, rows.steps, rows.timestamps, rows.payloads, strict=True)
    for at, (log_id, step, time, payload) in enumerate(columns):
        rest, traces = split_traces(parse(payload)) if TRACE_TYPE in payload else ({}, [])
        for key, index, trace in traces:
            prefix = f"{target.run_id}:{log_id or fingerprint(time, step, payload)}"
            found.append(
                [time, step, log_id, *_fields(trace_id(prefix, key, index), key, index, trace)]
            )
        if traces:
            payloads[at] = dump(rest)
    _insert(target, found)
    return rows._replace(payloads=payloads)


def store(target: Target, records: Records) -> None:
    """Store traces that have left their rows elsewhere. A record's id is its trace's."""
    found = []
    for own_id, step, time, payload in zip(*records.columns, strict=True):
        trace = parse(payload)
        found.append(
            [time, step, trace["log_id"], *_fields(own_id, trace["key"], trace["index"], trace)]
        )
    _insert(target, found)


def trace_id(prefix: str, key: str, index: int | None) -> str:
    # Unescaped, the key "a:0" would take the id of the first trace in the list "a".
    name = key.replace("%", "%25").replace(":", "%3A") if ":" in key or "%3A" in key else key
    return f"{prefix}:{name}" if index is None else f"{prefix}:{name}:{index}"


def _fields(own_id: str, key: str, index: int | None, trace: dict[str, Any]) -> list[Any]:
    parts = (trace.get("messages", []), trace.get("metadata", {}), trace.get("spans", []))
    return [own_id, key, index, *map(dump, parts), search_text(own_id, key, trace)]


def _insert(target: Target, traces: list[list[Any]]) -> None:
    if traces:
        values = ", ".join(f"column{number + 1}" for number in range(len(traces[0])))
        head = f"INSERT OR IGNORE INTO traces ({_COLUMNS}) SELECT ?, ?, ?, {values}"
        shared, columns = (
            [target.run_id, target.run_name, target.destination],
            [*zip(*traces, strict=True)],
        )
        target.receipt.added["traces"] += insert_columns(target.db, head, shared, columns, 1024)
        extend_index(target.db)


def indexed_up_to(db: sqlite3.Connection) -> int:
    """The last rowid that the index covers: 0 if there is none, or it cannot be trusted."""
    mark = db.execute("SELECT value FROM project_metadata WHERE key = ?", [_MARK_KEY]).fetchone()
    if not (mark and _can_index(db)):
        return 0
    query = "SELECT max(rowid) FROM traces WHERE rowid = ? AND id = ?"
    return db.execute(query, json.loads(mark[0])).fetchone()[0] or 0


def extend_index(db: sqlite3.Connection) -> None:
    if not _can_index(db):
        return
    if not (covered := indexed_up_to(db)):
        db.execute(f"DROP TABLE IF EXISTS {INDEX}")
        db.execute(
            f"""CREATE VIRTUAL TABLE {INDEX} USING fts5(search_text, content='', detail=none,
            columnsize=0, tokenize='trigram case_sensitive 1')"""
        )
        db.execute("CREATE INDEX IF NOT EXISTS idx_stepwell_traces_time ON traces (timestamp, id)")
        db.execute("CREATE INDEX IF NOT EXISTS idx_stepwell_traces_step ON traces (step)")
    # Padded, so that a trigram starts at each character.
    db.execute(
        f"""INSERT INTO {INDEX} (rowid, search_text)
        SELECT rowid, search_text || '  ' FROM traces WHERE rowid > ?""",
        [covered],
    )
    _move_mark(db, (1 << 63) - 1)


def delete_of_run(target: Target) -> None:
    db, run_id = target.db, target.run_id
    covered = indexed_up_to(db)
    deleted = db.execute("DELETE FROM traces WHERE run_id = ?", [run_id]).rowcount
    if deleted and covered:
        count = _deleted_count(db) + deleted
        db.execute("REPLACE INTO project_metadata VALUES (?, ?)", [_STALE_KEY, count])
        _move_mark(db, covered)


def _deleted_count(db: sqlite3.Connection) -> int:
    row = db.execute("SELECT value FROM project_metadata WHERE key = ?", [_STALE_KEY]).fetchone()
    return int(row[0]) if row else 0


def index_is_stale(db: sqlite3.Connection) -> bool:
    """Whether a tenth of the index is for deleted traces, which makes it worth building again."""
    deleted = _deleted_count(db)
    return deleted > 0 and deleted * 9 >= db.execute("SELECT count(*) FROM traces").fetchone()[0]


def drop_deleted_from_index(db: sqlite3.Connection) -> None:
    if index_is_stale(db):
        db.execute("DELETE FROM project_metadata WHERE key IN (?, ?)", [_STALE_KEY, _MARK_KEY])
        extend_index(db)


def _move_mark(db: sqlite3.Connection, rowid: int) -> None:
    db.execute(
        """REPLACE INTO project_metadata SELECT ?, json_array(rowid, id) FROM traces
        WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1""",
        [_MARK_KEY, rowid],
    )


def _can_index(db: sqlite3.Connection) -> bool:
    has_fts5 = db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]
    return bool(has_fts5) and sqlite3.sqlite_version_info >= (3, 34)
