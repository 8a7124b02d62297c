"""Stores what is heard of a run's attempts. News that is late or repeated changes nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, cast

from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.model import Attempt, Status, timestamp
from stepwell.kernel.records.stream import AttemptNews, Records
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage.dict_rows import named_rows

DELETED = "deleted"  # the status that a deleted run's attempts keep, so that replays skip them
ENDINGS = (Status.FINISHED, Status.STOPPED, Status.FAILED)  # of two at one time, the later wins
_SET_AT_START = ("from_step", "resumed_from", "beside", "keeps_points", "clock_shift")
_JSON_COLUMNS = ("provenance", "resumed_from", "beside")
_COLUMNS = (
    *("status", "started_at", "heartbeat_at", "finished_at", "error", "provenance"),
    *_SET_AT_START,
)


def start_of(attempt: Attempt) -> AttemptNews:
    fields = {name: getattr(attempt, name) for name in ("id", "started_at", *_SET_AT_START)}
    return cast(AttemptNews, fields)


def store(target: Target, records: Records) -> None:
    db = target.db
    for time, payload in zip(records.timestamps, records.payloads, strict=True):
        news = {"heartbeat_at": time, **parse(payload)}
        query = "SELECT * FROM stepwell_attempts WHERE attempt_id = ?"
        [known] = named_rows(db, query, [news["id"]]) or [{"status": DELETED}]
        if known.get("run_id", target.run_id) != target.run_id:
            continue
        row = _merged(_first_row(news) if known["status"] == DELETED else known, news)
        row |= {"attempt_id": news["id"], "run_id": target.run_id}
        if target.is_live and news["heartbeat_at"] == row["heartbeat_at"]:
            row["heard_at"] = timestamp()
        slots = ", ".join(f":{name}" for name in row)
        db.execute(f"REPLACE INTO stepwell_attempts ({', '.join(row)}) VALUES ({slots})", row)
        for writer_id, mark in news.get("writers", {}).items():
            db.execute(
                """INSERT INTO stepwell_writers VALUES (?, ?, ?, ?, ?)
                ON CONFLICT (writer_id) DO UPDATE
                SET segment = excluded.segment, line = excluded.line, byte = excluded.byte
                WHERE (excluded.segment, excluded.line) > (segment, line)""",
                [writer_id, news["id"], *mark],
            )


def _first_row(news: Mapping[str, Any]) -> dict[str, Any]:
    times = dict.fromkeys(("started_at", "heartbeat_at"), news["heartbeat_at"])
    return {**dict.fromkeys(_COLUMNS), **times, "status": "running", "provenance": "{}"}


def _merged(known: Mapping[str, Any], news: Mapping[str, Any]) -> dict[str, Any]:
    row = {**known, "heartbeat_at": max(known["heartbeat_at"], news["heartbeat_at"])}
    row["started_at"] = news.get("started_at", known["started_at"])
    for name in _SET_AT_START:
        if (value := news.get(name)) is not None:
            row[name] = dump(value) if name in _JSON_COLUMNS else value
    if "status" in news and _progress(news) > _progress(known):
        row |= {name: news.get(name) for name in ("status", "finished_at", "error")}
    if given := news.get("provenance"):
        stored = parse(known["provenance"])
        is_late = news["heartbeat_at"] < known["heartbeat_at"]
        row["provenance"] = dump({**stored, **given, **(stored if is_late else {})})
    return row


def _progress(state: Mapping[str, Any]) -> tuple[int, str, int]:
    """Orders an attempt's states. One that was taken for crashed may be heard from again."""
    if state["status"] in ENDINGS:
        return 1, state.get("finished_at") or "", ENDINGS.index(state["status"])
    return 0, state["heartbeat_at"], state["status"] == Status.CRASHED


def news_of(db: sqlite3.Connection, run_id: str) -> list[AttemptNews]:
    """All that is stored of a run's attempts."""
    writers: dict[str, dict[str, list[int]]] = defaultdict(dict)
    query = """SELECT attempt_id, writer_id FROM stepwell_attempts
        CROSS JOIN stepwell_writers USING (attempt_id) WHERE run_id = ?"""
    for attempt_id, writer_id in db.execute(query, [run_id]):
        writers[attempt_id][writer_id] = [0, 0, 0]  # a position means nothing without its rows
    query = f"""SELECT attempt_id AS id, {", ".join(_COLUMNS)} FROM stepwell_attempts
        WHERE run_id = ? AND status != ?"""
    found = named_rows(db, query, [run_id, DELETED])
    for row in found:
        row |= {name: row[name] and parse(row[name]) for name in _JSON_COLUMNS}
        row["writers"] = writers[row["id"]]
    return cast(list[AttemptNews], found)


def status_of(db: sqlite3.Connection, attempt_id: str) -> str | None:
    query = "SELECT status FROM stepwell_attempts WHERE attempt_id = ?"
    row = db.execute(query, [attempt_id]).fetchone()
    return row[0] if row else None
