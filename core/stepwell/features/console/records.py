"""How output is stored: without credentials, within a size, and a progress bar only once.

A record's step is how much its process had printed before it.
"""

from collections.abc import Iterator
from itertools import groupby

import orjson

from stepwell.kernel.records.secrets import holds_secret, redact_text
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state.registry import Feature, Kind, Target

LINES = "console"  # whole lines, as `text`
UNFINISHED = "console.unfinished"  # the `text` that a `stream` has after its last whole line
HEAD, TAIL = 1_000_000, 4_000_000  # characters of each process's output that are kept
RECORD_COST = 50  # characters that each record counts for, beside its own
CUT = 500_000  # characters that go at a time
LAST_OUTPUT = "\n\nLast output:\n"  # in an alert, ahead of lines that count as output
OF_WRITER = "log_id BETWEEN :writer AND :writer || '~' AND +kind = :kind AND +run_id = :run"


def writer_of(log_id: str) -> str:
    return log_id[:16]


def text_of(payload: str) -> str:
    text = orjson.loads(payload).get("text")
    return text if type(text) is str else ""


def _before_store(target: Target, records: Records) -> Records:
    if records.kind not in (LINES, UNFINISHED):
        return records
    choose = _outside_the_middle if records.kind == LINES else _latest
    keep = [flag for part in _by_writer(records) for flag in choose(target, part)]
    return _redacted(records if all(keep) else records.where(keep))


def _by_writer(records: Records) -> Iterator[Records]:
    if records.writer:
        yield records
        return
    start = 0
    for _, ids in groupby(records.ids, writer_of):
        yield records.part(slice(start, start := start + len(list(ids))))


def _keys(target: Target, records: Records) -> dict[str, str | int]:
    writer = records.writer or writer_of(records.ids[0])
    return {"writer": writer, "kind": records.kind, "run": target.run_id}


def _outside_the_middle(target: Target, records: Records) -> list[bool]:
    """Delete the middle of a flood, and tell which of these records lie outside it."""
    keys = _keys(target, records)
    query = f"SELECT step FROM stepwell_records WHERE {OF_WRITER} ORDER BY log_id DESC LIMIT 1"
    (stored,) = target.db.execute(query, keys).fetchone() or [0]
    end = _end_of_middle(max(stored, int(records.steps[-1])))
    if end <= HEAD:
        return [True] * len(records.ids)
    if end > _end_of_middle(stored):
        for table in ("stepwell_records", "stepwell_outbox"):
            query = f"DELETE FROM {table} WHERE {OF_WRITER} AND step >= {HEAD} AND step < {end}"
            target.db.execute(query, keys)
    return [not HEAD <= step < end for step in map(int, records.steps)]


def _end_of_middle(printed: int) -> int:
    return (printed - TAIL) // CUT * CUT


def _latest(target: Target, records: Records) -> list[bool]:
    """Delete all but each stream's last state, and tell which of these records are such."""
    query = "SELECT log_id, payload FROM stepwell_records WHERE run_id = :run AND kind = :kind"
    query += " AND substr(log_id, 1, 16) = :writer"
    stored = target.db.execute(query, _keys(target, records)).fetchall()
    states = sorted([*stored, *zip(ids := records.log_ids, records.payloads, strict=True)])
    latest = {str(orjson.loads(payload).get("stream")): id for id, payload in states}.values()
    replaced = [[id] for id, _ in stored if id not in latest]
    target.db.executemany("DELETE FROM stepwell_records WHERE log_id = ?", replaced)
    return [id in latest for id in ids]


def _redacted(records: Records) -> Records:
    """A live run has redacted its own lines, but an importer or a client may not have."""
    fields = orjson.loads(f"[{','.join(records.payloads)}]")
    texts = [str(each.get("text", "")) for each in fields]
    if not holds_secret("\n".join(texts)):
        return records
    clean = (each | {"text": redact_text(text)} for each, text in zip(fields, texts, strict=True))
    return records._replace(payloads=[orjson.dumps(each).decode() for each in clean])


FEATURE = Feature([Kind(LINES), Kind(UNFINISHED)], before_store=_before_store)
