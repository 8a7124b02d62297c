"""Turns what `wandb.init` is given, and the `WANDB_` variables, into Stepwell's options."""

import os
import re
from collections.abc import Mapping
from typing import Any

import stepwell
from stepwell_integrations.redirects import FALLBACK_MODE
from stepwell_integrations.redirects.stand_ins import warn_once

# Each option's name in `Settings`. In capitals after `WANDB_`, most are also its variable.
_SETTINGS = {
    **{name: name for name in ("entity", "project", "resume", "mode", "fork_from", "resume_from")},
    **{name: f"run_{name}" for name in ("id", "name", "group", "tags", "notes", "job_type")},
    **{name: name for name in ("reinit", "save_code", "sync_tensorboard")},
}
_VARIABLES = {
    **{
        name: name.upper()
        for name in ("entity", "project", "name", "tags", "notes", "job_type", "resume")
    },
    **{name: name.upper() for name in ("mode", "fork_from", "resume_from")},
    **{"id": "RUN_ID", "group": "RUN_GROUP"},
}
_AS_THEY_ARE = ("project", "name", "id", "group", "notes", "fork_from", "sync_tensorboard")
# These concern W&B's accounts and scratch files, or make no difference here.
_SILENT = ("allow_val_change", "anonymous", "dir", "force", "settings", "tensorboard")
_HANDLED = ("config", "config_exclude_keys", "config_include_keys", *_SETTINGS)
_RESUMES = (None, False, True, "allow", "auto", "must", "never")
_DEFAULTS_FILE = "config-defaults.yaml"

defaults: dict[str, Any] = {}


def gathered(given: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in what the call leaves out: from its `settings`, then from the environment."""
    settings = given.get("settings") or {}
    settings = settings if isinstance(settings, Mapping) else vars(settings)
    layers = (
        defaults,
        {name: os.environ.get(f"WANDB_{key}") or None for name, key in _VARIABLES.items()},
        {name: settings.get(key) for name, key in _SETTINGS.items()},
        {"sync_tensorboard": given.get("tensorboard")},
        given,
    )
    options = {name: value for each in layers for name, value in each.items() if value is not None}
    if settings.get("console", os.environ.get("WANDB_CONSOLE")) == "off":
        options["capture_console"] = False
    if _is_true("WANDB_DISABLE_CODE") or os.environ.get("WANDB_SAVE_CODE", "").lower() == "false":
        options.setdefault("save_code", False)
    for name in sorted(given.keys() - {*_SILENT, *_HANDLED}):
        if given[name]:
            warn_once(f"Ignoring init({name}=), which Stepwell does not support.")
    return options


def for_trial(options: Mapping[str, Any], sweep_id: str, project: str | None) -> dict[str, Any]:
    """Give a sweep's trial a new run, in the sweep's project and by default in its group."""
    own = {"id": None, "resume": None, "project": project or options.get("project")}
    return {"group": sweep_id, **options, **own, "reinit": True}


def for_stepwell(options: Mapping[str, Any]) -> dict[str, Any]:
    chosen = {name: options[name] for name in _AS_THEY_ARE if options.get(name)}
    chosen |= {
        name: False for name in ("capture_console", "save_code") if options.get(name) is False
    }
    if tags := options.get("tags"):
        chosen["tags"] = [*filter(None, tags.split(","))] if isinstance(tags, str) else tags
    if (mode := options.get("mode")) not in (None, FALLBACK_MODE, "run"):
        chosen["mode"] = mode
    if _is_true("WANDB_DISABLED"):
        chosen["mode"] = "disabled"
    return chosen | _resuming(options)


def _is_true(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("true", "1")


def _resuming(options: Mapping[str, Any]) -> dict[str, Any]:
    """W&B resumes by id alone. Stepwell would also take the latest run of the same name."""
    resume, run_id = options.get("resume"), options.get("id")
    if point := re.fullmatch(r"(.+)\?_step=(\d+)", str(options.get("resume_from"))):
        return {"id": point[1], "resume": "must", "from_step": int(point[2]) + 1}
    if resume not in _RESUMES:  # early releases took the id here
        return {"id": run_id or resume, "resume": "allow"}
    if not run_id:
        if resume in (True, "auto", "must"):
            warn_once(f"resume={resume!r} needs a run's id here, so a new run starts.")
        return {}
    return {"resume": resume if resume in ("must", "never") else "allow"}


def config_of(options: Mapping[str, Any], early: Mapping[str, Any]) -> dict[str, Any]:
    from_file = _read(_DEFAULTS_FILE) if os.path.isfile(_DEFAULTS_FILE) else {}
    config = stepwell.Config({**from_file, **early}, lambda changed, removed: None)
    given = options.get("config")
    config.update(_read(given) if isinstance(given, str) else given)
    included, excluded = options.get("config_include_keys"), options.get("config_exclude_keys", ())
    kept = [key for key in config if key not in excluded and (not included or key in included)]
    return {key: config[key] for key in kept}


def _read(path: str) -> dict[str, Any]:
    import yaml

    with open(path, "rb") as file:
        settings = yaml.safe_load(file) or {}
    return {key: _plain(value) for key, value in settings.items() if key != "wandb_version"}


def _plain(setting: Any) -> Any:
    """W&B's own config files describe each setting as `{desc, value}`."""
    is_described = isinstance(setting, dict) and setting.keys() - {"desc"} == {"value"}
    return setting["value"] if is_described else setting
