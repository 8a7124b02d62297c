"""Lists, searches and fetches traces, in the shape of Trackio's JSON."""

import sqlite3
from typing import Any

from stepwell.features.traces.spans import summarize
from stepwell.features.traces.storing import INDEX, indexed_up_to
from stepwell.features.traces.trace import folded
from stepwell.kernel.errors import NotFoundError, UsageError, not_found
from stepwell.kernel.records.decoding import decode
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.storage.dict_rows import named_rows
from stepwell.kernel.storage.schema import quoted

ORDERS = {
    "request_time_desc": "timestamp DESC, id DESC",
    "request_time_asc": "timestamp, id",
    "step_desc": "step DESC, timestamp DESC, id DESC",
    "step_asc": "step, timestamp, id",
}
_ID_MATCHES = (
    "id = ?",
    "id IN (SELECT id FROM traces WHERE instr(id, ?))",
    "log_id || ':' || trace_index = ?",  # as Trackio shortens it
)
_MAX_TRIGRAMS = 24  # more would take longer to look up than they save
_COMMON = 1000  # hits

Fields = dict[str, Any]


def list_traces(
    db: sqlite3.Connection,
    run_id: str | None,
    search: str | None = None,
    step: int | None = None,
    sort: str = "request_time_desc",
    limit: int | None = None,
    offset: int = 0,
) -> list[Fields]:
    if sort not in ORDERS:
        raise not_found("order", sort, ORDERS)
    if min(limit or 0, offset) < 0:
        raise UsageError("A limit or an offset cannot be negative.")
    values: Fields = {"run_id": run_id, "step": step}
    conditions = [f"{name} = :{name}" for name, value in values.items() if value is not None]
    if text := folded(storable_text(search or "")).strip():
        values.update(text=text, covered=indexed_up_to(db))
        if values["covered"] and (trigrams := _index_query(db, text)):
            values["trigrams"] = trigrams
            # The plus makes SQLite walk an index in the order asked, and stop at the limit.
            hits = f"SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH :trigrams"
            conditions.append(f"(+rowid > :covered OR +rowid IN ({hits}))")
        conditions.append("instr(search_text, :text)")
    query = f"""SELECT * FROM traces WHERE {" AND ".join(conditions) or 1}
        ORDER BY {ORDERS[sort]} LIMIT :limit OFFSET :offset"""
    values.update(limit=-1 if limit is None else limit, offset=offset)
    return list(map(_trace, named_rows(db, query, values)))


def _index_query(db: sqlite3.Connection, text: str) -> str | None:
    """Matches at least the traces that have the text. None if the index would not help."""
    if len(text) < 3:
        return _any_trigram_from(db, text)
    trigrams = list(dict.fromkeys(text[at : at + 3] for at in range(len(text) - 2)))
    # In a phrase of common words, only the trigrams that span two of them are rare.
    joints = [trigram for trigram in trigrams if trigram[1] == " "][:_MAX_TRIGRAMS]
    spread = trigrams[:: len(trigrams) // _MAX_TRIGRAMS + 1]
    return " ".join(map(quoted, dict.fromkeys([*joints, *spread])))


def _any_trigram_from(db: sqlite3.Connection, start: str) -> str | None:
    """For text as short as a Chinese word. If it is common, reading soon fills a page anyway."""
    db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.terms USING fts5vocab(main, {INDEX}, row)")
    query = "SELECT term, doc FROM temp.terms WHERE term >= ? AND term <= ?"
    trigrams, hits = [start.ljust(3)], 0  # a query cannot be empty
    for trigram, count in db.execute(query, [start, start.ljust(3, "\U0010ffff")]):
        trigrams.append(trigram)
        if (hits := hits + count) > _COMMON:
            return None
    return " OR ".join(map(quoted, trigrams))


def find_trace(db: sqlite3.Connection, trace_id: str, run_id: str | None) -> Fields:
    """The trace with this id, or the only one whose id contains it."""
    problem = "No trace has"
    for condition in _ID_MATCHES:
        query = f"SELECT * FROM traces WHERE {condition} AND run_id = coalesce(?, run_id) LIMIT 2"
        found = named_rows(db, query, [storable_text(trace_id), run_id])
        if len(found) == 1:
            return _trace(found[0])
        if found:
            problem = "Several traces have"
    raise NotFoundError(f"{problem} {trace_id!r} in the id. See `stepwell list traces`.")


def _trace(row: Fields) -> Fields:
    parts = {part: decode(row.get(part, "[]")) for part in ("messages", "metadata", "spans")}
    return {
        "id": row["id"],
        "key": row["key"],
        "index": row["trace_index"],
        "run": row["run_name"],
        **{column: row[column] for column in ("run_id", "step", "timestamp")},
        **parts,
        "summary": summarize(parts["spans"], parts["metadata"]),
    }
