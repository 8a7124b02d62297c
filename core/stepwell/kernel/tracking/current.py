"""Which run `stepwell.log` writes to, and which runs a program has left behind.

A thread keeps to the runs that it has started. A thread that has started none uses the latest.
"""

import weakref
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.model import Status

if TYPE_CHECKING:
    from stepwell.kernel.tracking.live_run import LiveRun


class _Started:
    """A run among those of its thread."""

    def __init__(self, run: "LiveRun", below: "_Started | None") -> None:
        self.run = run._inner
        self.log = run._inner.log  # bound once, for `stepwell.log`
        self.below = below
        self.handle = weakref.ref(run)  # what the program was given
        self.step_when_covered: int | None = None  # by the thread's next run

    @property
    def is_open(self) -> bool:
        return self.run.status is Status.RUNNING

    def public(self) -> "LiveRun":
        """The program's own handle, or if it has dropped that, one for it to hold."""
        if (run := self.handle()) is None:
            self.handle = weakref.ref(run := self.run._twin())
        return run


own: ContextVar[_Started | None] = ContextVar("stepwell_run", default=None)
_started: list[_Started] = []


def make_current(run: "LiveRun") -> None:
    """Make it the thread's run, and end those that nothing can reach any more.

    The run just below stays, since `stepwell.log` returns to it when this one ends.
    """
    below = _open_from(own.get())
    own.set(started := _Started(run, below))
    _started.append(started)
    if below:
        below.step_when_covered = below.run.step
    above = below
    while above and (deeper := _open_from(above.below)):
        if deeper.handle() is None:
            deeper.run.finish(exit_code=0)
        else:
            above = deeper
        above.below = _open_from(above.below)
    for ended in [each for each in _started if not each.is_open]:
        if ended in _started:
            _started.remove(ended)


def was_left_behind(run: "LiveRun") -> bool:
    """Whether the program was done with it, and had moved on to a run that is still open."""
    for above in filter(lambda each: each.is_open, list(_started)):
        if (left := _open_from(above.below)) and left.run == run:
            was_used = bool(left.step_when_covered) or left.handle() is None
            return was_used and left.step_when_covered == run.step
    return False


def _open_from(started: _Started | None) -> _Started | None:
    while started and not started.is_open:
        started = started.below
    return started


def current_run() -> Any:
    """The run that this thread logs to, if any."""
    found = _open_from(own.get())
    if own.get() is None:
        found = next((each for each in _started[::-1] if each.is_open), None)
    return found and found.public()


def required_run() -> Any:
    if (run := current_run()) is not None:
        return run
    if last := own.get() or next(reversed(_started), None):  # as after a Trainer's own run
        raise UsageError(
            f"No run is open: {last.run.name!r} has ended. To log after training, call "
            "stepwell.init() before it, or continue that run with "
            f"stepwell.init({last.run.project!r}, id={last.run.id!r}, resume='must')."
        )
    raise UsageError("No run is open. Call stepwell.init(project=...) first.")
