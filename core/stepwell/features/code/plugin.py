"""The plugin that keeps a run's source."""

import os
import sys
import threading
import time
from typing import TYPE_CHECKING

from stepwell.kernel.hooks.hookspecs import hookimpl
from stepwell.kernel.notices import notify
from stepwell.kernel.tracking.live_run import LiveRun

if TYPE_CHECKING:
    from stepwell.features.code.saving import Saver

_PATIENCE = 10.0  # seconds that the end of a run waits for its snapshot


class _Start:
    """What is noted inside `init`, before the program can change it."""

    def __init__(self) -> None:
        self.time = time.time()
        self.cwd = os.getcwd()
        self.arguments = sys.argv[1:]
        self.saver: Saver | None = None
        self.saved = threading.Event()


_starts: dict[LiveRun, _Start] = {}


@hookimpl
def stepwell_init_options() -> list[str]:
    return ["save_code"]


@hookimpl
def stepwell_run_opening(run: LiveRun) -> None:
    if run.options.get("save_code", True):
        _starts[run] = _Start()


@hookimpl
def stepwell_run_started(run: LiveRun) -> None:
    """Import and ask git now, while forks wait. Reading may take long beside a busy loop."""
    if (start := _starts.get(run)) is None:
        return
    try:
        from stepwell.features.code.saving import Saver

        start.saver = Saver(run, start.time, start.cwd, start.arguments)
        threading.Thread(target=_save, args=[start], name="stepwell-code", daemon=True).start()
    except BaseException:
        start.saved.set()
        raise


def _save(start: _Start) -> None:
    try:
        if start.saver:
            start.saver.save()
    except OSError as error:
        start.saver = None
        notify(f"The run's code was not saved: {error.strerror}.")
    finally:
        start.saved.set()


@hookimpl
def stepwell_run_ending(run: LiveRun) -> None:
    if start := _starts.get(run):
        try:
            if not start.saved.wait(_PATIENCE):
                notify(f"The run's code was not saved within {_PATIENCE:g} seconds of its end.")
            elif start.saver and start.saver.add_later_imports():
                _save(start)
        finally:
            del _starts[run]
