"""The kinds of record, and the shapes that users and plugins see."""

import time
from enum import StrEnum
from typing import Any, NamedTuple


class Kind:
    """The tag of a journal record."""

    HEADER = "h"
    ROW = "m"
    SYSTEM = "s"
    ALERT = "a"
    CONFIG = "c"
    SUMMARY = "u"
    PROVENANCE = "p"
    END = "e"


class Status(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CRASHED = "crashed"


class AlertLevel(StrEnum):
    INFO = "info"
    WARN = "warn"
    ERROR = "error"


class Row(NamedTuple):
    """One `log()` or `log_system()` call, as stored."""

    step: int | None
    timestamp: str
    metrics: dict[str, Any]
    log_id: str


class Alert(NamedTuple):
    title: str
    text: str | None
    level: AlertLevel
    step: int | None
    timestamp: str


class Attempt(NamedTuple):
    """One `init()` of a run. Resuming the run starts another."""

    id: str
    run_id: str
    run_name: str
    started_at: str
    group: str | None = None
    tags: tuple[str, ...] = ()
    parent_id: str | None = None
    from_step: int | None = None


_clock = (0, b"")


def now() -> bytes:
    """The UTC time in ISO form, always with six decimals so that stamps sort as text."""
    global _clock
    second, micros = divmod(time.time_ns() // 1000, 1_000_000)
    clock = _clock
    if clock[0] != second:  # formatting the date is most of the cost, so do it once a second
        date = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second)).encode()
        clock = _clock = (second, date + b".%06d+00:00")
    return clock[1] % micros
