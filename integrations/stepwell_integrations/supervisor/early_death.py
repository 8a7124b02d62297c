"""Makes a run for a job that has died before it could start one."""

import os
import signal
from collections.abc import Iterable

import stepwell
from stepwell.plugin_api.watching import WatchedRun, ticket_of
from stepwell_integrations.supervisor.causes import Cause

_TRACEBACK = "Traceback (most recent call last):\n"
_INTERRUPTED = (-signal.SIGINT, 128 + signal.SIGINT)


def is_news(status: int) -> bool:
    """Tell whether it failed, other than by Ctrl-C. Of a job's many tasks, the first speaks."""
    is_first = all(os.environ.get(name, "0") == "0" for name in ("SLURM_PROCID", "RANK"))
    return is_first and status not in (0, *_INTERRUPTED)


def record(cause: Cause, output: Iterable[tuple[int, str]], printed: str) -> None:
    run = stepwell.init(tags=["died-before-init"], auto_log_cpu=False, auto_log_gpu=False)
    watched = WatchedRun(ticket_of(run))
    for piece in output:
        watched.write(*piece)
    watched.close()
    _, is_python, rest = printed.rpartition(_TRACEBACK)
    if cause.is_stopped:
        run.finish(stopped=cause.text)
    else:
        is_uncaught = is_python and cause.text == "Exit status 1"
        run.finish(error=_TRACEBACK + rest if is_uncaught else cause.text)
