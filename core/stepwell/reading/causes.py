"""The rules on trouble: the one line that says why a run ended, and when a run has stalled."""

import re
import sqlite3
import time
from contextlib import suppress
from typing import NamedTuple

from stepwell.kernel.records.model import Status, parse_time
from stepwell.kernel.state.runs import StoredRun, run_condition

SHORTEST_STALL = 900.0  # seconds
_PAUSES = 3  # times the longest pause so far
_PRINTING = 4  # times as long for a run that still prints, as an evaluation's progress bar does
_LONGEST_CAUSE = 300
_NO_WORD = "unknown (`stepwell run` would tell)"


def cause_of(error: str | None, status: str | None = None) -> str | None:
    """Pick the line that names the trouble: of a traceback, the first after its last frame."""
    if not (error and error.strip()):
        return _NO_WORD if status == Status.CRASHED else None
    lines = [line for line in error.splitlines() if line.strip()]
    frames = [n for n, line in enumerate(lines) if line.startswith(('  File "', "  <no Python"))]
    after = lines[frames[-1] :] if frames else lines
    group = re.search(r"(?m)^  \| (\w*ExceptionGroup: .*)", error)
    plain = next((line for line in after if not line[0].isspace()), lines[-1])
    return (group[1] if group else plain).strip()[:_LONGEST_CAUSE]


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def ago(moment: str | None) -> str | None:
    with suppress(ValueError):  # another program stored it
        return moment and f"{duration(time.time() - parse_time(moment).timestamp())} ago"
    return moment


class Stall(NamedTuple):
    since: str  # the time of the last row, or else of the attempt's start
    silence: float
    reason: str


class Rhythms:
    """Judges runs by their own pauses, which it reads once for each silence."""

    def __init__(self) -> None:
        self._pauses: dict[str, tuple[str, float]] = {}

    def stall(
        self,
        db: sqlite3.Connection,
        run: StoredRun,
        now: float,
        printed_at: str | None,
        limit: float | None = None,
    ) -> Stall | None:
        """`now` is on the clock of the run's machine. Without rows, only a `limit` can tell."""
        alive = [each.started_at for each in run.attempts if each.status is Status.RUNNING]
        if not alive:
            return None
        condition, arguments = run_condition(run)
        rows = f"FROM metrics WHERE {condition} AND timestamp >= ?"
        arguments = [*arguments, min(alive)]
        (last,) = db.execute(f"SELECT max(timestamp) {rows}", arguments).fetchone()
        silence = now - parse_time(since := last or min(alive)).timestamp()
        if limit is not None:
            return Stall(since, silence, f"The limit is {limit:g} s.") if silence > limit else None
        if last is None or silence < SHORTEST_STALL:
            return None
        if self._pauses.get(run.id, ("",))[0] != last:
            query = f"""SELECT coalesce(max(pause), 0) * 86400 FROM (SELECT julianday(timestamp)
                - julianday(lag(timestamp, 1, ?) OVER (ORDER BY timestamp)) AS pause {rows})"""
            self._pauses[run.id] = last, db.execute(query, [min(alive), *arguments]).fetchone()[0]
        pause = self._pauses[run.id][1]
        limit = max(SHORTEST_STALL, _PAUSES * pause)
        if printed_at and now - parse_time(printed_at).timestamp() < limit:
            limit *= _PRINTING
        reason = f"Its longest pause before was {duration(pause)}."
        return Stall(since, silence, reason) if silence > limit else None
