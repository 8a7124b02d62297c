"""A run's clock, which orders its changes and attempts although machines' clocks disagree.

It counts microseconds. Whoever takes a run up continues it from where it stands.
"""

import os
import sqlite3
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from stepwell.kernel.journal.format import Header
from stepwell.kernel.records.model import Status, microseconds
from stepwell.kernel.state import sections
from stepwell.kernel.storage.location import Location

if TYPE_CHECKING:
    from stepwell.kernel.state.runs import StoredRun

_COARSENESS = 2_000_000  # of a file's time
_STALENESS = 40_000_000  # of the last heartbeat that a server has had


class ClockReading(NamedTuple):
    """What is known of a run's clock, relative to this machine's."""

    least_shift: int | None = None  # with less, a new change would not follow the stored ones
    live_shift: int | None = None  # what its live processes go by

    @property
    def shift(self) -> int:
        shift = self.live_shift or 0
        return shift if self.least_shift is None else max(shift, self.least_shift)


def now() -> int:
    return time.time_ns() // 1000


def folder_lag(location: Location) -> int:
    """How far this machine's clock is behind that of the folder, which other machines see too."""
    with suppress(OSError):
        os.utime(location.journals)
        if abs(lag := location.journals.stat().st_mtime_ns // 1000 - now()) > _COARSENESS:
            return lag
    return 0


def read_clock(
    db: sqlite3.Connection, location: Location, run: "StoredRun", live: Iterable[Header]
) -> ClockReading:
    """Read a stored run's clock. `live` are the headers of its live journals."""
    query = "SELECT stamps FROM stepwell_sections WHERE run_id IN (?, '')"
    stamped = (sections.read_stamps(text) for (text,) in db.execute(query, [run.id]))
    clocks = [
        *map(sections.latest_clock, stamped),
        *(a.clock(a.heartbeat_at) for a in run.attempts),
    ]
    least = [max(clocks, default=0) + 1 - now()]
    shifts = [header.attempt.folder_lead + folder_lag(location) for header in live]
    query = "SELECT attempt_id, heard_at FROM stepwell_attempts WHERE run_id = ? AND heard_at > ''"
    heard = dict(db.execute(query, [run.id]))
    for attempt in (each for each in run.attempts if each.id in heard):
        # It has ticked on since, and its machine may hold rows that have yet to arrive.
        least.append(attempt.clock(attempt.heartbeat_at) - microseconds(heard[attempt.id]))
        if attempt.status is Status.RUNNING:
            shifts.append(least[-1])
    return ClockReading(max(least), max(shifts, default=None))


def from_server(reading: ClockReading, server_time: int) -> ClockReading:
    """A server's reading, relative to this machine's clock."""
    lag = server_time - now()
    least, live = (None if shift is None else shift + lag for shift in reading)
    return ClockReading(least, None if live is None or abs(live) < _STALENESS else live)


def combined(readings: Collection[ClockReading]) -> ClockReading:
    shifts = (
        [each for each in column if each is not None] for column in zip(*readings, strict=True)
    )
    return ClockReading(*(max(each, default=None) for each in shifts))
