"""Sends the calls that a program makes to W&B, Trackio or TensorBoard to Stepwell.

Every Python process below a redirected one imports this as it starts, so it imports little.
"""

import os
from collections.abc import Sequence
from typing import Any

__all__ = ["NAMES", "environment"]

NAMES = ("wandb", "trackio", "tensorboard")
VARIABLE = "STEPWELL_REDIRECT"
# W&B's other word for "offline". The stand-in can tell it from a mode that the user chose.
FALLBACK_MODE = "dryrun"
RAY_HOOK = "RAY_RUNTIME_ENV_HOOK"
_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


def environment(names: Sequence[str]) -> dict[str, str]:
    """Return the variables to add to this process's, so that a child and its children redirect."""
    for name in names:
        if name not in NAMES:
            import stepwell

            raise stepwell.UsageError(f"Cannot redirect {name!r}. Choose from {', '.join(NAMES)}.")
    if not names:
        return {}
    wanted = {*names, *os.environ.get(VARIABLE, "").split(",")}
    path = os.environ.get("PYTHONPATH")
    others = [entry for entry in path.split(os.pathsep) if entry != _STARTUP] if path else []
    variables = {
        VARIABLE: ",".join(name for name in NAMES if name in wanted),
        "PYTHONPATH": os.pathsep.join([_STARTUP, *others]),
    }
    if "wandb" in names:  # a child that drops PYTHONPATH gets the real client, which must not send
        variables |= _silencing()
        variables[RAY_HOOK] = os.environ.get(RAY_HOOK, f"{__name__}.ray_runtime_env")
    return variables


def ray_runtime_env(runtime_env: dict[str, Any] | None) -> dict[str, Any]:
    """Keep W&B's client from sending on a Ray cluster, whose workers inherit no variables."""
    given = runtime_env or {}
    return {**given, "env_vars": {**(given.get("env_vars") or {}), **_silencing()}}


def _silencing() -> dict[str, str]:
    mode = os.environ.get("WANDB_MODE", "")
    return {  # nothing can listen on port 0
        "WANDB_BASE_URL": "http://127.0.0.1:0",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_MODE": mode if mode in ("offline", "disabled") else FALLBACK_MODE,
    }
