"""Turns the arguments of `define_metric`, in W&B's spellings too, into stored fields."""

from collections.abc import Callable
from typing import get_args

from stepwell.kernel.errors import UsageError
from stepwell.reading.definitions import Summary
from stepwell.reading.expressions import is_expression
from stepwell.reading.globs import is_glob

MAX_NAME_LENGTH = 1000

Warn = Callable[[str], None]

_GOALS = {"min": "min", "minimize": "min", "minimise": "min"}
_GOALS |= {"max": "max", "maximize": "max", "maximise": "max"}
_SUMMARIES = {name: name for name in get_args(Summary)} | {"copy": "last"}


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UsageError(
            f"define_metric needs a key or a glob, as text of 1 to {MAX_NAME_LENGTH:,} characters."
        )
    return str(name)


def declared_fields(
    name: str, step_metric: object, summary: object, goal: object, expr: object, warn: Warn
) -> dict[str, str]:
    """Give the fields that were given. One that makes no sense is left out, with a warning."""
    if expr is not None and not isinstance(expr, str):
        raise UsageError("expr is text, such as 'exp({train/loss})'.")
    if expr is not None and (is_glob(name) or is_expression(name) or not expr):
        raise UsageError(f"A derived metric needs a plain name and an expression: {name!r}.")
    fields = {
        "step_metric": _axis(step_metric, warn),
        "summary": _summary(summary, warn),
        "goal": None if goal is None else _spelled("goal", goal, _GOALS, warn),
        "expr": expr,
    }
    return {field: value for field, value in fields.items() if value is not None}


def _axis(step_metric: object, warn: Warn) -> str | None:
    key = getattr(step_metric, "name", step_metric)  # what an earlier call returned
    if isinstance(key, str) and key:
        return str(key)
    if key is not None:
        warn(f"step_metric={step_metric!r} is left out: it must be a key.")
    return None


def _summary(summary: object, warn: Warn) -> str | None:
    if summary is None:
        return None
    parts = summary if isinstance(summary, list | tuple) else str(summary).split(",")
    kinds = [kind for part in parts if (kind := _spelled("summary", part, _SUMMARIES, warn))]
    if len(set(kinds)) > 1:
        warn(f"a summary has one value a key, so it is {kinds[0]!r}. `top --value` gives the rest.")
    return kinds[0] if kinds else None


def _spelled(field: str, value: object, spellings: dict[str, str], warn: Warn) -> str | None:
    if (found := spellings.get(str(value).strip().lower())) is None:
        choices = ", ".join(dict.fromkeys(spellings.values()))
        warn(f"{field}={value!r} is left out: choose from {choices}.")
    return found
