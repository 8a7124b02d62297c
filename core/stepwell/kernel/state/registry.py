"""What features tell the kernel: their kinds of record, and their part in each change."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from stepwell.kernel.records.stream import Records
from stepwell.kernel.storage.location import Location

Row = dict[str, Any]
Hook = TypeVar("Hook")
NO_RUN = ""  # the run id of what belongs to the project itself
WAITING = "space_id = :destination AND run_id = :run_id"  # takes `Target.waiting`


@dataclass
class Receipt:
    """What an import did."""

    runs: list[str] = field(default_factory=list)  # the ids of the runs that it holds
    added: Counter[str] = field(default_factory=Counter)  # by table, and "runs" and "files"
    notes: list[str] = field(default_factory=list)  # what was skipped or changed, and why


class Target:
    """The run that records are applied to, in an open transaction."""

    def __init__(
        self,
        db: sqlite3.Connection,
        location: Location,
        run_id: str,
        run_name: str,
        destination: str | None = None,
        is_live: bool = False,
        receipt: Receipt | None = None,
    ) -> None:
        self.db, self.location, self.run_id, self.run_name = db, location, run_id, run_name
        self.destination = destination  # the server that they must go on to
        self.is_live = is_live  # the run has sent them itself, just now, from elsewhere
        self.receipt = receipt or Receipt()
        self.seen: Counter[int] = Counter()  # rows without an id, by their hash

    @property
    def waiting(self) -> dict[str, str | None]:
        return {"destination": self.destination, "run_id": self.run_id}


class Kind(NamedTuple):
    """A kind of record. Unless it has a `store` of its own, its records are kept as they are,
    and are sent, exported, imported and deleted with their run."""

    name: str
    public: bool = False  # whether a published export, such as a static site, holds them
    store: Callable[[Target, Records], None] | None = None
    queued: bool = True  # False if `store` sees to it that they reach the run's server


class Feature(NamedTuple):
    """A feature's kinds, and what it does when the kernel acts on a run."""

    kinds: Sequence[Kind] = ()
    before_store: Callable[[Target, Records], Records] | None = None  # sees every kind
    from_row: Callable[[Row], Row] | None = None  # takes out what it stores apart from its row
    before_commit: Callable[[], None] | None = None
    before_send: Callable[[Target, Records, int], Records] | None = None  # may cut them, to a size
    on_arrival: Callable[[Target, str, int, int], None] | None = None  # of a table's span of ids
    on_replay: Callable[[Location], None] | None = None  # before abandoned journals are stored
    on_rename: Callable[[Target], None] | None = None
    on_delete: Callable[[Target], None] | None = None
    on_resend: Callable[[Target], None] | None = None  # marks all that the run holds as unsent


kinds: dict[str, Kind] = {}
_features: list[Feature] = []


def register(feature: Feature) -> None:
    """Add a feature. Call it when the feature's module is imported."""
    _features.append(feature)
    kinds.update({kind.name: kind for kind in feature.kinds})


def hooks(choose: Callable[[Feature], Hook | None]) -> Iterator[Hook]:
    return filter(None, map(choose, _features))


def as_stored(row: Row) -> Row:
    for hook in hooks(lambda feature: feature.from_row):
        row = hook(row)
    return row


def before_commit() -> None:
    for hook in hooks(lambda feature: feature.before_commit):
        hook()
