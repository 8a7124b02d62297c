"""Ends the runs that are still open when the process exits, and detaches them in a forked child.

No signal handler is installed: after a death by signal, replay does this work.
"""

import atexit
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from stepwell.kernel.records.labels import bounded
from stepwell.kernel.records.model import Status
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.tracking import current, exits

if TYPE_CHECKING:
    from stepwell.kernel.tracking.live_run import LiveRun

# Exceptions by which frameworks end a training on purpose, by their package and name.
_STOPS = {
    ("optuna", "TrialPruned"): "pruned",
    ("lightning", "SIGTERMException"): "pre-empted",
    ("pytorch_lightning", "SIGTERMException"): "pre-empted",
}

_open_runs: "dict[LiveRun, object]" = {}  # with the uncaught exception from before each began
_finalizer_pid = 0
# The last run to finish inside an `except`, when, and the exception's id.
_ended_in_handler: "tuple[LiveRun, str, int] | None" = None


class Ending(NamedTuple):
    status: Status
    reason: str | None = None


def stop_reason(error: object) -> str | None:
    """Tell why a training was stopped, if this exception is a framework's way of doing that."""
    classes = ((c.__module__.partition(".")[0], c.__name__) for c in type(error).__mro__)
    return next(filter(None, map(_STOPS.get, classes)), None)


def ending_for(error: BaseException | str | None, stopped: str | None = None) -> Ending:
    """How a run ends that met this error, if any, or was stopped for this reason."""
    if reason := stopped or stop_reason(error):
        return Ending(Status.STOPPED, bounded(redact_text(str(reason))))
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return Ending(Status.FINISHED)
    import traceback

    text = error if isinstance(error, str) else "".join(traceback.format_exception(error))
    return Ending(Status.FAILED, bounded(redact_text(text)))


def watch(run: "LiveRun") -> None:
    global _finalizer_pid
    _open_runs[run] = exits.uncaught_exception()
    exits.watch_exit()
    if _finalizer_pid != os.getpid():
        _finalizer_pid = os.getpid()
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and (multiprocessing.parent_process() or is_reimporting()):
            from multiprocessing.util import Finalize  # its workers skip atexit

            Finalize(None, _finish_open_runs, exitpriority=0)


def is_reimporting() -> bool:
    """Whether this is a spawned worker that is running its parent's script to find a function."""
    process = sys.modules.get("multiprocessing.process")
    return bool(process and getattr(process.current_process(), "_inheriting", False))


def forget(run: "LiveRun") -> None:
    _open_runs.pop(run, None)


def note_ended(run: "LiveRun", finished_at: str) -> None:
    """A handler that finishes the run may go on to exit with an error."""
    global _ended_in_handler
    handled = sys.exception() if run.status is Status.FINISHED else None
    _ended_in_handler = None if handled is None else (run, finished_at, id(handled))


def _finish_open_runs() -> None:
    cause = exits.cause_of_exit(None)
    if cause and _ended_in_handler and id(cause.__context__) == _ended_in_handler[2]:
        run, finished_at, _ = _ended_in_handler
        run._report_ending(ending_for(cause), finished_at)
    causes = {
        run: None if current.was_left_behind(run) else exits.cause_of_exit(earlier)
        for run, earlier in list(_open_runs.items())
    }
    for run, cause in causes.items():
        run._end(ending_for(cause))
    for run in list(_open_runs):  # a plugin has logged to it since
        run._end(ending_for(None))
    if any(type(cause) is KeyboardInterrupt for cause in causes.values()):
        # Before 3.13, CPython forgets that it is to exit by SIGINT whenever a string is evaluated,
        # as some imports do. It remembers when such a string raises KeyboardInterrupt.
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _in_child() -> None:
    global _ended_in_handler
    _ended_in_handler = None
    while _open_runs:
        _open_runs.popitem()[0]._after_fork()


# At import, so that it runs after the exit handlers that the program registers later.
atexit.register(_finish_open_runs)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
