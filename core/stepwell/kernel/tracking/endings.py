"""Ends the runs that are still open when the process exits, and detaches them in a forked child.

No signal handler is installed: after a death by signal, replay does this work.
"""

import atexit
import builtins
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from opcode import opname
from types import FrameType
from typing import NoReturn, Protocol


class OpenRun(Protocol):
    def finish(self, *, error: BaseException | str | None = None) -> None: ...

    def _detach_from_parent(self) -> None: ...


_open_runs: dict[OpenRun, object] = {}  # with the uncaught exception from before each began
_finalizer_pid = 0
_last_exit: tuple[object, FrameType] | None = None


def watch(run: OpenRun) -> None:
    global _finalizer_pid
    _open_runs[run] = _uncaught_exception()
    if _finalizer_pid == 0 and not hasattr(sys, "ps1"):
        for module, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
            if original := getattr(module, name, None):
                setattr(module, name, partial(_recording_exit, original))
    if _finalizer_pid != os.getpid():
        _finalizer_pid = os.getpid()
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():  # these skip atexit
            from multiprocessing.util import Finalize

            Finalize(None, _finish_open_runs, exitpriority=0)


def forget(run: OpenRun) -> None:
    _open_runs.pop(run, None)


def failure_of(error: BaseException | None) -> BaseException | None:
    """`error`, unless it is an exit with status 0."""
    return None if isinstance(error, SystemExit) and not error.code else error


def _recording_exit(exit: Callable[[object], NoReturn], code: object = None) -> NoReturn:
    """Exit handlers are not told the status, and launchers such as Hydra turn every exception
    into `sys.exit(1)`. Without this, those runs would count as finished."""
    global _last_exit
    if threading.current_thread() is threading.main_thread():
        frame = sys._getframe()
        while frame.f_back:
            frame = frame.f_back
        _last_exit = (code, frame)
    exit(code)


def _uncaught_exception() -> BaseException | None:
    interactive = hasattr(sys, "ps1")  # there, an exception ends a statement and not the run
    return None if interactive else getattr(sys, "last_value", None)


def _cause_of_exit(earlier: object) -> BaseException | None:
    if in_flight := sys.exception():
        return failure_of(in_flight)
    if (uncaught := _uncaught_exception()) and uncaught is not earlier:
        return uncaught
    if _last_exit:
        status, outermost = _last_exit
        was_caught = opname[outermost.f_code.co_code[outermost.f_lasti]].startswith("RETURN")
        return None if was_caught else failure_of(SystemExit(status))
    return None


def _finish_open_runs() -> None:
    causes = {run: _cause_of_exit(earlier) for run, earlier in list(_open_runs.items())}
    for run, cause in causes.items():
        run.finish(error=cause)
    for run in list(_open_runs):  # a plugin has logged to it since
        run.finish()
    if any(type(cause) is KeyboardInterrupt for cause in causes.values()):
        # Before 3.13, CPython forgets that it is to exit by SIGINT whenever a string is evaluated,
        # as some imports do. It remembers when such a string raises KeyboardInterrupt.
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _in_child() -> None:
    global _last_exit
    _last_exit = None
    while _open_runs:
        _open_runs.popitem()[0]._detach_from_parent()


# At import, so that it runs after the exit handlers that the program registers later.
atexit.register(_finish_open_runs)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
