"""For plugins that watch runs from outside their processes, and tell of trouble."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepwell.api.run import Run
from stepwell.features.console.plugin import WATCHED, file_identity
from stepwell.kernel.records.secrets import is_secret, secret_variables

if TYPE_CHECKING:
    from stepwell.api.crash_alerts import FolderWatcher, failure_text
    from stepwell.api.watched import WatchedRun, keep_secret

__all__ = [
    "FolderWatcher",
    "WatchedRun",
    "failure_text",
    "is_secret",
    "keep_secret",
    "secret_variables",
    "ticket_of",
    "watched_output",
]
# A watched job imports this module inside `init`, and needs none of these.
_IMPORTED_ON_USE = {
    **dict.fromkeys(("FolderWatcher", "failure_text"), "crash_alerts"),
    **dict.fromkeys(("WatchedRun", "keep_secret"), "watched"),
}


def ticket_of(run: Run) -> dict[str, Any]:
    """Describe a run for `WatchedRun`, in JSON's types. It may hold a webhook's address."""
    options = {name: v for name, v in run.options.items() if isinstance(v, str | int | float)}
    for name in ("webhook_url", "webhook_min_level"):  # the job may have set these itself
        variables = (os.environ.get(f"{tool}_{name.upper()}") for tool in ("STEPWELL", "TRACKIO"))
        options.setdefault(name, next(filter(None, variables), ""))
    place = {"folder": str(run.data_dir), "project": run.project}
    return {**place, "attempt": run._attempt._asdict(), "options": options}


def watched_output(descriptors: list[int]) -> dict[str, str]:
    """Give the variables that tell a job's own capture to leave these files to this process."""
    return {WATCHED: " ".join([str(os.getpid()), *map(file_identity, descriptors)])}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'stepwell.plugin_api.watching' has no attribute {name!r}")
    return getattr(import_module(f"stepwell.api.{_IMPORTED_ON_USE[name]}"), name)
