"""The shapes that users and plugins see, and how times are written."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class Status(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"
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
    fork_step: int | None = None  # the last step that the run inherits from its parent
    resumed_from: Sequence[str] | None = None  # the run's latest attempts, as far as it knew
    beside: Sequence[str] | None = None  # those that were alive; None if it could not look
    keeps_points: bool = False  # it replaces none of their points
    clock_shift: int = 0  # microseconds from its machine's clock to the run's
    folder_lead: int = 0  # and from the data folder's clock to the run's


def timestamp(seconds: float | None = None) -> str:
    """A UTC time, by default now, in ISO form. Always with six decimals, to sort as text."""
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC)
    return moment.isoformat(timespec="microseconds")


def parse_time(text: str) -> datetime:
    """An ISO date or time. One without a zone is UTC, like every stored time."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def microseconds(text: str) -> int:
    """A stored time as a reading of its machine's clock."""
    return (parse_time(text) - _EPOCH) // _MICROSECOND
