"""Lists, searches and fetches traces, in the shape of Trackio's JSON."""

import json
import re
import sqlite3
from typing import Any

from stepwell.features.traces.spans import summarize
from stepwell.features.traces.storing import INDEX, indexed_up_to
from stepwell.features.traces.trace import folded
from stepwell.kernel.errors import NotFoundError
from stepwell.kernel.records.decoding import decode, parse
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.state.runs import BINNED, configured_runs
from stepwell.kernel.state.succession import hidden_from
from stepwell.kernel.storage.dict_rows import named_rows
from stepwell.kernel.storage.schema import quoted
from stepwell.reading.filters import page_of, parse_filter, parse_order

NEWEST = "request_time_desc"
ORDERS = {
    NEWEST: "timestamp DESC, id DESC",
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
_ESCAPE = "\\u"  # tool arguments are JSON inside text, and mostly spell ü as \u00fc
_ESCAPES = re.compile(r"(?:\\u[0-9a-f]{4})+")

Fields = dict[str, Any]


def list_traces(
    db: sqlite3.Connection,
    run_id: str | None,
    search: str | None = None,
    step: int | None = None,
    sort: str = NEWEST,
    limit: int | None = None,
    offset: int = 0,
    where: str | None = None,
) -> list[Fields]:
    wanted, part = parse_filter(where, search), page_of(limit, offset)
    order = parse_order(sort) if str(sort) not in ORDERS else None
    values: Fields = {"run_id": run_id, "step": step}
    conditions = [f"{name} = :{name}" for name, value in values.items() if value is not None]
    conditions.append(f"+run_id NOT IN ({BINNED})")
    for number, text in enumerate(wanted.texts):
        conditions += _having(db, folded(text), f"text{number}", values)
    tail = f"""FROM traces WHERE {" AND ".join(conditions)}
        ORDER BY {ORDERS.get(sort, ORDERS[NEWEST])}"""
    if wanted.conditions or order:
        from stepwell.features.traces.fields import chosen_rowids

        rowids = chosen_rowids(db, tail, values, wanted.conditions, order, part)
        query = """SELECT traces.* FROM json_each(?) each
            CROSS JOIN traces ON traces.rowid = each.value ORDER BY each.key"""
        return _traces(db, named_rows(db, query, [json.dumps(rowids)]))
    values.update(limit=-1 if limit is None else limit, offset=offset)
    return _traces(db, named_rows(db, f"SELECT * {tail} LIMIT :limit OFFSET :offset", values))


def _having(db: sqlite3.Connection, text: str, name: str, values: Fields) -> list[str]:
    """Give the conditions that find a text, and add their arguments to `values`."""
    conditions = []
    values.update({name: text}, covered=indexed_up_to(db), escape=_ESCAPE)
    starts = [text] if text.isascii() else [text, _ESCAPE]
    if values["covered"] and all(found := [_index_query(db, each) for each in starts]):
        values[f"{name}_trigrams"] = " OR ".join(f"({trigrams})" for trigrams in found)
        # The plus makes SQLite walk an index in the order asked, and stop at the limit.
        hits = f"SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH :{name}_trigrams"
        conditions.append(f"(+rowid > :covered OR +rowid IN ({hits}))")
    db.create_function("unescaped", 1, _unescaped)
    escaped = f"instr(search_text, :escape) AND instr(unescaped(search_text), :{name})"
    return [*conditions, f"(instr(search_text, :{name}) OR {0 if text.isascii() else escaped})"]


def _unescaped(text: str) -> str:
    return folded(storable_text(_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)))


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
            return _traces(db, found)[0]
        if found:
            problem = "Several traces have"
    raise NotFoundError(f"{problem} {trace_id!r} in the id. See `stepwell list traces`.")


def _traces(db: sqlite3.Connection, rows: list[Fields]) -> list[Fields]:
    """Describe traces. Those that a later `from_step` went back over are marked as `hidden`."""
    runs = configured_runs(db, set(), list({row["run_id"] for row in rows}))
    cuts = {run.id: hidden_from(run.attempts) for run in runs.values()}

    def is_hidden(row: Fields) -> bool:
        if not (by_attempt := cuts.get(row["run_id"])):
            return False
        query = "SELECT max(attempt_id) FROM stepwell_writers WHERE writer_id = substr(?, 1, 16)"
        (attempt,) = db.execute(query, [row.get("log_id")]).fetchone()
        return attempt in by_attempt and row["step"] >= by_attempt[attempt]

    return [_trace(row) | {"hidden": is_hidden(row)} for row in rows]


def _trace(row: Fields) -> Fields:
    parts = {"messages": parse(row["messages"])}
    parts |= {part: decode(row.get(part, "[]")) for part in ("metadata", "spans")}
    return {
        "id": row["id"],
        "key": row["key"],
        "index": row["trace_index"],
        "run": row["run_name"],
        **{column: row[column] for column in ("run_id", "step", "timestamp")},
        **parts,
        "summary": summarize(parts["spans"], parts["metadata"]),
    }
