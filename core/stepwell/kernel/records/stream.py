"""Records: every change to a project is one, whoever makes it."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple, NotRequired, Required, TypedDict

from stepwell.kernel.records.decoding import dump
from stepwell.kernel.records.model import timestamp

# The kernel's kinds. Features register theirs.
METRICS = "metrics"
SYSTEM_METRICS = "system_metrics"
ALERTS = "alerts"
ATTEMPT = "attempt"
CHANGE = "change"

SEQUENCE_FORMAT = "%012d"


class Records(NamedTuple):
    """Records of one kind and one run, as columns. A payload is the text of a JSON object."""

    kind: str
    ids: Sequence[Any]  # texts or None; with a `writer`, its sequence numbers
    steps: Sequence[Any]
    timestamps: Sequence[str]
    payloads: Sequence[str]
    writer: str = ""  # SQLite then makes the ids, which spares Python a loop over the rows

    @classmethod
    def one(
        cls, kind: str, payload: Mapping[str, Any], id: str | None = None, time: str | None = None
    ) -> "Records":
        return cls(kind, [id], [0], [time or timestamp()], [dump(payload)])

    @property
    def log_ids(self) -> Sequence[Any]:
        template = f"{self.writer}-{SEQUENCE_FORMAT}"
        return list(map(template.__mod__, self.ids)) if self.writer else self.ids

    @property
    def columns(self) -> tuple[Sequence[Any], ...]:
        return self.ids, self.steps, self.timestamps, self.payloads

    def part(self, places: slice) -> "Records":
        return Records._make([self.kind, *(column[places] for column in self.columns), self.writer])

    def where(self, keep: Sequence[bool]) -> "Records":
        kept = (list(compress(column, keep)) for column in self.columns)
        return Records._make([self.kind, *kept, self.writer])

    def mention(self, text: str) -> bool:
        """Whether any payload holds `text`. `rfind` skips through digits twice as fast as `in`."""
        return "".join(self.payloads).rfind(text) >= 0


class Change(TypedDict):
    """Sets and removes keys in one section of a run's state, such as its config."""

    section: str
    set: Mapping[str, Any]
    unset: NotRequired[Sequence[str]]
    clock: int | None  # on the run's clock; None for "after all that is stored"
    whole: NotRequired[bool]  # it removes every key that it does not set
    project_wide: NotRequired[bool]  # the section is the project's, and outlives the run


class AttemptNews(TypedDict, total=False):
    """What is known of an attempt. A record's own time is a sign of life, unless it names one."""

    id: Required[str]
    status: str
    started_at: str
    heartbeat_at: str
    finished_at: str | None
    from_step: int | None
    error: str | None
    provenance: Mapping[str, Any]
    resumed_from: Sequence[str] | None
    beside: Sequence[str] | None
    keeps_points: bool
    clock_shift: int
    writers: Mapping[str, Sequence[int]]  # each with its journal position
