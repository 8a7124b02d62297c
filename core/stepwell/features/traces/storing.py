"""Moves traces from their rows into `traces`, and keeps their search index.

The index only narrows a search, so entries for deleted traces do no harm. It has no triggers, which
would bind other programs that write this file. Instead a mark names the last trace that it covers.
"""

import json
import sqlite3
from typing import Any

from stepwell.features.traces.trace import TRACE_TYPE, search_text, split_traces
from stepwell.kernel.journal.format import Header, Records
from stepwell.kernel.records.decoding import dump, parse

INDEX = "stepwell_trace_search"
_MARK_KEY = "stepwell_traces_indexed"
_STALE_KEY = "stepwell_traces_deleted"
_COLUMNS = """run_id, run_name, timestamp, step, log_id, space_id, id, key, trace_index,
    messages, metadata, spans, search_text"""
_PER_STATEMENT = 1000  # not executemany, which would retake the GIL for each


def move_out(db: sqlite3.Connection, header: Header, run_name: str, rows: Records) -> Records:
    """Store the traces that these rows carry, and return the rows without them."""
    if "".join(rows.payloads).rfind(TRACE_TYPE) < 0:
        return rows
    run_id, payloads, found = header.attempt.run_id, list(rows.payloads), []
    for at, (sequence, _, step, time, payload) in enumerate(zip(*rows, strict=True)):
        if TRACE_TYPE in payload:
            rest, traces = split_traces(parse(payload.encode()))
            payloads[at], log_id = dump(rest), header.log_id(sequence)
            shared = [run_id, run_name, time, step, log_id, header.attempt.destination]
            found += [shared + _fields(f"{run_id}:{log_id}", *trace) for trace in traces]
    for start in range(0, len(found), _PER_STATEMENT):
        _insert(db, found[start : start + _PER_STATEMENT])
    if found:
        extend_index(db)
    return rows._replace(payloads=payloads)


def trace_id(prefix: str, key: str, index: int | None) -> str:
    # Unescaped, the key "a:0" would take the id of the first trace in the list "a".
    name = key.replace("%", "%25").replace(":", "%3A") if ":" in key or "%3A" in key else key
    return f"{prefix}:{name}" if index is None else f"{prefix}:{name}:{index}"


def _fields(prefix: str, key: str, index: int | None, trace: dict[str, Any]) -> list[Any]:
    own_id = trace_id(prefix, key, index)
    parts = (trace.get("messages", []), trace.get("metadata", {}), trace.get("spans", []))
    return [own_id, key, index, *map(dump, parts), search_text(own_id, key, trace)]


def _insert(db: sqlite3.Connection, traces: list[list[Any]]) -> None:
    slots = ",".join([f"({','.join('?' * len(traces[0]))})"] * len(traces))
    values = [value for trace in traces for value in trace]
    db.execute(f"INSERT OR IGNORE INTO traces ({_COLUMNS}) VALUES {slots}", values)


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
        db.execute("CREATE INDEX IF NOT EXISTS idx_stepwell_traces_time ON traces (timestamp)")
        db.execute("CREATE INDEX IF NOT EXISTS idx_stepwell_traces_step ON traces (step)")
    # Padded, so that a trigram starts at each character.
    db.execute(
        f"""INSERT INTO {INDEX} (rowid, search_text)
        SELECT rowid, search_text || '  ' FROM traces WHERE rowid > ?""",
        [covered],
    )
    _move_mark(db, (1 << 63) - 1)


def delete_of_run(db: sqlite3.Connection, run_id: str) -> None:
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
