"""The kinds of record, and the shapes that users and plugins see."""

from datetime import UTC, datetime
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
    NAME = "n"
    TAGS = "t"
    ARTIFACT = "f"
    SAVED = "w"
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
    webhook_url: str | None = None  # given for this alert alone; a credential, so never stored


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
    destination: str | None = None  # the server that its records wait for; never a credential


def timestamp(seconds: float | None = None) -> str:
    """A UTC time, by default now, in ISO form. Always with six decimals, to sort as text."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="microseconds")


def parse_time(text: str) -> datetime:
    """An ISO date or time. One without a zone is UTC, like every stored time."""
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
