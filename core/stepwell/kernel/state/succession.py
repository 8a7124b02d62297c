"""The rules on a run's attempts: their order, who took over from whom, and the run's status.

Times are compared on the run's clock only, which each attempt takes up from those before it.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from stepwell.kernel.records.model import Status, microseconds

_WORST_FIRST = (Status.RUNNING, Status.FAILED, Status.CRASHED, Status.STOPPED, Status.FINISHED)
# Microseconds that a heartbeat may have taken to arrive. A clock that is set by it is that slow.
_LONGEST_DELAY = 5_000_000


class StoredAttempt(NamedTuple):
    id: str
    status: Status
    started_at: str
    heartbeat_at: str
    finished_at: str | None
    from_step: int | None
    error: str | None
    clock_shift: int = 0  # microseconds from its machine's clock to the run's
    resumed_from: tuple[str, ...] = ()  # the attempts that it directly took over from
    replaces: bool = True  # whether its points replace those that they have at the same step

    def clock(self, time: str) -> int:
        """One of its own times, on the run's clock."""
        return microseconds(time) + self.clock_shift


class Outlook(NamedTuple):
    """What an attempt saw of the run as it began. None if it could not look, or did not say."""

    known: Collection[str] | None
    alive: Collection[str] | None


def in_succession(found: Sequence[tuple[StoredAttempt, Outlook]]) -> list[StoredAttempt]:
    """Put a run's attempts in order, and fill in whom each one took over from."""
    if len(found) < 2:
        return [attempt for attempt, _ in found]
    ordered: list[StoredAttempt] = []
    latest: dict[str, StoredAttempt] = {}
    joiners: set[str] = set()
    for *_, attempt, outlook in sorted((a.clock(a.started_at), a.id, a, o) for a, o in found):
        taken = [i for i, each in latest.items() if not _ran_beside(each, attempt, outlook)]
        if len(taken) < len(latest):  # beside a live process, it can only revive a lost trainer
            taken = [i for i in taken if i not in joiners and latest[i].status != Status.FINISHED]
            joiners.update([] if taken else [attempt.id])
        if taken:
            saw_them = outlook.known is None or set(taken).issubset(outlook.known)
            attempt = StoredAttempt(*attempt[:8], tuple(taken), attempt.replaces and saw_them)
        for each in taken:
            del latest[each]
        ordered.append(latest.setdefault(attempt.id, attempt))
    return ordered


def _ran_beside(earlier: StoredAttempt, later: StoredAttempt, outlook: Outlook) -> bool:
    """A process on another machine may only have seemed alive. What it did next shows."""
    if outlook.alive is None:
        return False
    last_sign = earlier.clock(earlier.finished_at or earlier.heartbeat_at)
    is_estimate = later.clock_shift != earlier.clock_shift
    doubt = _LONGEST_DELAY if is_estimate and not earlier.finished_at else 0
    return earlier.id in outlook.alive or last_sign > later.clock(later.started_at) + doubt


def has_gaps(found: Sequence[tuple[StoredAttempt, Outlook]]) -> bool:
    """Whether an attempt went on from one that is not among these."""
    known = {each for _, outlook in found for each in outlook.known or ()}
    return bool(known and known - {attempt.id for attempt, _ in found})


def latest_of(attempts: Sequence[StoredAttempt]) -> list[StoredAttempt]:
    """The attempts that none has taken over from."""
    taken = {earlier for attempt in attempts for earlier in attempt.resumed_from}
    return [attempt for attempt in attempts if attempt.id not in taken]


def deciding(attempts: Sequence[StoredAttempt]) -> StoredAttempt | None:
    """The attempt whose status is the run's: any that lives, or else the worst of the latest."""
    if len(attempts) < 2:
        return attempts[0] if attempts else None
    found = [each for each in attempts if each.status is Status.RUNNING] or latest_of(attempts)
    return min(found[::-1], key=lambda a: _WORST_FIRST.index(a.status)) if found[1:] else found[0]


def hidden_from(attempts: Sequence[StoredAttempt]) -> dict[str | None, int]:
    """For each attempt, the step from which a later `from_step` hides its rows.

    None stands for rows from before the first attempt, which another program has logged.
    """
    cuts: dict[str | None, int] = {}
    for attempt in reversed(attempts):
        steps = [step for step in (attempt.from_step, cuts.get(attempt.id)) if step is not None]
        earlier: Iterable[str | None] = [None] if attempt is attempts[0] else attempt.resumed_from
        for each in earlier if steps else ():
            cuts[each] = min([*steps, cuts.get(each, steps[0])])
    return cuts
