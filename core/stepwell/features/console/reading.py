"""Reads a run's output back, as text that is safe to show."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from stepwell.features.console.records import (
    CUT,
    HEAD,
    LINES,
    OF_WRITER,
    UNFINISHED,
    text_of,
    writer_of,
)
from stepwell.features.console.screen import harmless
from stepwell.features.console.trackio_files import console_files
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.model import Status
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage.location import Location

LEFT_OUT = "[stepwell: the middle of this output was too long to keep]"


class ConsolePage(NamedTuple):
    lines: list[str]
    unfinished: list[str]  # such as a progress bar. It replaces that of the page before
    after: int  # pass it on to read only what comes later
    skipped: int  # lines before these, which `last` left out
    is_live: bool  # more may come

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in (*self.lines, *self.unfinished))


def read_page(
    db: sqlite3.Connection,
    location: Location,
    run: StoredRun,
    after: int = 0,
    search: str | None = None,
    last: int | None = None,
) -> ConsolePage:
    if type(after) is not int or not (last is None or (type(last) is int and last >= 0)):
        raise UsageError("`after` and `last` are whole numbers, and `last` is not negative.")
    # With Trackio's files, which only grow, a place is minus the number of their lines.
    rows = _rows(db, run, LINES, max(after, 0))
    lines = _lines("".join(_texts(db, run, rows)))
    place = max([after, *(row.id for row in rows)])
    if after <= 0 and (foreign := _trackios_lines(location, run)):
        lines, place = foreign[-after:] + lines, place if rows else -len(foreign)
    states = (text_of(row.payload) for row in _rows(db, run, UNFINISHED, 0))
    unfinished = [line for text in states if text.strip() for line in _lines(f"{text}\n")]
    if search:
        wanted = str(search).casefold()
        lines, unfinished = (
            [x for x in xs if wanted in x.casefold()] for xs in (lines, unfinished)
        )
    skipped = 0 if last is None else max(len(lines) - last, 0)
    return ConsolePage(lines[skipped:], unfinished, place, skipped, run.status is Status.RUNNING)


def last_printed(db: sqlite3.Connection, run: StoredRun) -> str | None:
    query = "SELECT timestamp FROM stepwell_records WHERE run_id = ? AND kind = ? ORDER BY id DESC"
    rows = (db.execute(f"{query} LIMIT 1", [run.id, kind]) for kind in (LINES, UNFINISHED))
    return max((str(time) for found in rows for (time,) in found), default=None)


class _Row(NamedTuple):
    id: int
    log_id: str
    printed: int
    payload: str
    attempt_id: str | None


def _rows(db: sqlite3.Connection, run: StoredRun, kind: str, after: int) -> list[_Row]:
    query = """SELECT r.id, log_id, step, payload, attempt_id FROM stepwell_records r
        LEFT JOIN stepwell_writers ON writer_id = substr(log_id, 1, 16)
        WHERE run_id = ? AND kind = ? AND r.id > ? ORDER BY timestamp, log_id"""
    rows = list(map(_Row._make, db.execute(query, [run.id, kind, after])))
    if len(run.attempts) > 1:
        order: dict[str | None, int] = {each.id: n for n, each in enumerate(run.attempts)}
        rows.sort(key=lambda row: order.get(row.attempt_id, -1))
    return rows


def _texts(db: sqlite3.Connection, run: StoredRun, rows: list[_Row]) -> Iterator[str]:
    printed: dict[str, int] = {}
    for row in rows:
        writer = writer_of(row.log_id)
        if row.printed > HEAD:
            before = printed[writer] if writer in printed else _printed_before(db, run, row)
            if row.printed - before > CUT // 2:
                yield f"{LEFT_OUT}\n"
        printed[writer] = row.printed
        yield text_of(row.payload)


def _printed_before(db: sqlite3.Connection, run: StoredRun, row: _Row) -> int:
    query = f"""SELECT step FROM stepwell_records WHERE log_id < :id AND {OF_WRITER}
        ORDER BY log_id DESC LIMIT 1"""
    keys = {"id": row.log_id, "writer": writer_of(row.log_id), "kind": LINES, "run": run.id}
    return int((db.execute(query, keys).fetchone() or [0])[0])


def _trackios_lines(location: Location, run: StoredRun) -> list[str]:
    files = console_files(location, [run.id])
    text = "".join(path.read_text("utf-8", "replace") for path in files)
    return _lines(redact_text(harmless(text)))


def _lines(text: str) -> list[str]:
    return harmless(text).removesuffix("\n").split("\n") if text else []
