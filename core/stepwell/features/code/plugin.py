"""The plugin that keeps a run's source."""

import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from stepwell.kernel.hooks.hookspecs import hookimpl
from stepwell.kernel.notices import notify
from stepwell.kernel.tracking.live_run import LiveRun

if TYPE_CHECKING:
    from stepwell.features.code.saving import Saver

_PATIENCE = 10.0  # seconds that the end of a run waits for its snapshot
_HEAD_START = 0.01  # seconds for `init` to return, before this competes for the GIL
_LOOKS = (10.0, 120.0, None)  # seconds between looks for later imports; the last is at the end


class Start:
    """What is noted inside `init`, before the program can change it."""

    def __init__(self) -> None:
        self.time = time.time()
        self.cwd = os.getcwd()
        self.arguments = sys.argv[1:]
        self.modules = sys.modules.copy()
        self.is_ending = threading.Event()
        self.is_saved = threading.Event()


_starts: dict[LiveRun, Start] = {}
_finished: deque["Saver"] = deque(maxlen=1)  # for the next of many short runs


@hookimpl
def stepwell_init_options() -> list[str]:
    return ["save_code"]


@hookimpl
def stepwell_run_opening(run: LiveRun) -> None:
    if run.options.get("save_code", True):
        _starts[run] = Start()


@hookimpl
def stepwell_run_started(run: LiveRun) -> None:
    """Import and ask git now, while forks wait. Reading may take long beside a busy loop."""
    if (start := _starts.get(run)) is None:
        return
    try:
        start.is_ending.wait(_HEAD_START)
        work = [run, start, _saver_for(start)]
        threading.Thread(target=_save, args=work, name="stepwell-code", daemon=True).start()
    except BaseException:
        start.is_saved.set()
        raise


def _saver_for(start: Start) -> "Saver":
    from stepwell.features.code.saving import Saver

    with suppress(IndexError):
        if (earlier := _finished.pop()).holds_for(start):
            earlier.add_imports(start.modules)
            return earlier
    return Saver(start)


def _save(run: LiveRun, start: Start, saver: "Saver") -> None:
    try:
        saver.save(run)
        for seconds in _LOOKS:
            is_last = start.is_ending.wait(seconds)
            if saver.add_imports(sys.modules.copy()):
                saver.save(run)
            if is_last:
                break
        _finished.append(saver)
    except OSError as error:
        notify(f"The run's code was not saved: {error.strerror}.")
    finally:
        start.is_saved.set()


@hookimpl
def stepwell_run_ending(run: LiveRun) -> None:
    if start := _starts.get(run):
        start.is_ending.set()
        if not start.is_saved.wait(_PATIENCE):
            notify(f"The run's code was not saved within {_PATIENCE:g} seconds of its end.")
        del _starts[run]
