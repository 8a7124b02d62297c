"""Sends the calls that a program makes to W&B, Trackio or TensorBoard to Stepwell.

Every Python process below a redirected one imports this as it starts, so it imports little.
"""

import os
from collections.abc import Sequence

__all__ = ["NAMES", "environment"]

NAMES = ("wandb", "trackio", "tensorboard")
VARIABLE = "STEPWELL_REDIRECT"
# W&B's other word for "offline". The stand-in can tell it from a mode that the user chose.
FALLBACK_MODE = "dryrun"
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
        variables["WANDB_ERROR_REPORTING"] = "false"
        if os.environ.get("WANDB_MODE") not in ("offline", "disabled"):
            variables["WANDB_MODE"] = FALLBACK_MODE
    return variables
