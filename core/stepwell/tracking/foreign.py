"""Options and calls of Trackio and W&B that scripts make and that mean nothing here."""

from collections.abc import Mapping
from typing import Any

from stepwell.errors import UsageError, not_found
from stepwell.notices import Warnings

# Passed on to plugins as `run.options`.
_PLUGIN_OPTIONS = """auto_log_cpu auto_log_gpu cpu_log_interval gpu_log_interval webhook_min_level
webhook_url"""
_IGNORED_OPTIONS = """allow_val_change anonymous bucket_id capture_console config_exclude_keys
config_include_keys dataset_id embed entity force job_type magic mode monitor_gym notes private
save_code settings sync_tensorboard tensorboard"""

_warnings = Warnings()


def plugin_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `init`'s extra options that plugins use. A misspelt option is an error."""
    used, ignored = _PLUGIN_OPTIONS.split(), _IGNORED_OPTIONS.split()
    for name in options:
        if name not in used + ignored:
            own = ["project", "name", "config", "group", "tags", "resume", "from_step", "plugins"]
            own += ["server_url", "space_id"]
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
