"""Options and calls of Trackio and W&B that scripts make and that mean nothing here."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.notices import Warnings
from stepwell.kernel.tracking.names import new_run_id

# Passed on to plugins as `run.options`.
_PLUGIN_OPTIONS = """auto_log_cpu auto_log_gpu cpu_log_interval gpu_log_interval webhook_min_level
webhook_url"""
_IGNORED_OPTIONS = """allow_val_change anonymous bucket_id capture_console config_exclude_keys
config_include_keys dataset_id embed entity force job_type magic monitor_gym notes private
save_code settings sync_tensorboard tensorboard"""

# What to say when a script asks for a name that has no stand-in.
ADVICE = {
    **dict.fromkeys(("plot", "Plotly"), "Log a matplotlib or Plotly figure as it is."),
    **dict.fromkeys(("sweep", "agent"), "Start one run for each trial, with the same group=."),
    "Api": "Read runs with stepwell.Project(name).",
}

util = SimpleNamespace(generate_id=lambda length=None: new_run_id())
_warnings = Warnings()


def plugin_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `init`'s extra options that plugins use. A misspelt option is an error."""
    used, ignored = _PLUGIN_OPTIONS.split(), _IGNORED_OPTIONS.split()
    for name in options:
        if name not in used + ignored:
            own = ["project", "name", "config", "group", "tags", "resume", "from_step", "plugins"]
            own += ["server_url", "space_id", "mode"]
            raise UsageError(str(not_found("option", name, own + used, "init()")))
    given = {name: value for name, value in options.items() if value is not None}
    if unused := [name for name in given if name in ignored]:
        _ignore(", ".join(f"{name}=" for name in unused))
    return {name: value for name, value in given.items() if name in used}


def _ignore(what: str) -> None:
    _warnings.once(what, f"Ignoring {what}: Stepwell has no use for it.")


def login(*arguments: Any, **keywords: Any) -> bool:
    _ignore("login()")
    return True


def watch(*arguments: Any, **keywords: Any) -> None:
    _ignore("watch()")


def define_metric(*arguments: Any, **keywords: Any) -> None:
    _ignore("define_metric()")


def unwatch(*arguments: Any, **keywords: Any) -> None:
    """`watch` has given the warning."""


class Settings(SimpleNamespace):
    """For `init(settings=...)`, which is ignored."""


class RunCalls:
    """What W&B's runs have besides ours."""

    url = entity = None
    watch = staticmethod(watch)
    unwatch = staticmethod(unwatch)
    define_metric = staticmethod(define_metric)

    def get_url(self) -> None:
        return None

    def log_code(self, *arguments: Any, **keywords: Any) -> None:
        _ignore("log_code()")

    @property
    def notes(self) -> None:
        return None

    @notes.setter
    def notes(self, notes: object) -> None:
        _ignore("run.notes")
