"""Reads the completions that a TRL trainer holds. It hands them only to trackers that it knows."""

from itertools import zip_longest
from typing import Any

import stepwell


def completions_table(trainer: Any) -> stepwell.Table | None:
    """Make a table of the latest prompts, completions, rewards and advantages, if asked to."""
    logs = getattr(trainer, "_logs", None)
    if not getattr(trainer, "log_completions", False) or not logs or not logs.get("prompt"):
        return None
    columns = {
        "step": [trainer.state.global_step] * len(logs["prompt"]),
        "prompt": map(_without_images, logs["prompt"]),
        "completion": map(_without_images, logs["completion"]),
        **logs.get("rewards", {}),
        **logs.get("extra", {}),
    }
    if logs.get("advantages"):
        columns["advantage"] = logs["advantages"]
    if logs.get("images"):
        columns["image"] = [list(map(stepwell.Image, each or ())) for each in logs["images"]]
    cells = [list(column) for column in columns.values()]
    rows = [dict(zip(columns, row, strict=True)) for row in zip_longest(*cells)]
    if getattr(trainer, "log_unique_prompts", False):
        firsts: dict[str, Any] = {}
        for row in rows:
            firsts.setdefault(str(row["prompt"]), row)
        rows = list(firsts.values())
    return stepwell.Table(list(columns), rows)


def _without_images(value: Any) -> Any:
    """Leave a message's pictures to the `image` column."""
    if isinstance(value, list):
        return list(map(_without_images, value))
    if isinstance(value, dict):
        return {key: _without_images(part) for key, part in value.items() if key != "image"}
    return value
