"""Logging from Optuna: a run for each trial, and a group for each study."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar

import stepwell
from stepwell_integrations.adapters import guarded

__all__ = ["tracked"]

Result = TypeVar("Result")

_SUGGESTIONS = ("suggest_categorical", "suggest_float", "suggest_int")


def tracked(
    objective: Callable[[Any], Result],
    project: str | None = None,
    *,
    metric: str | Sequence[str] | None = None,
    **options: Any,
) -> Callable[[Any], Result]:
    """Wrap an objective, so that each trial has a run that is current while it goes on.

    `metric` names what the objective returns. The other options are those of `stepwell.init`.
    """

    @wraps(objective)
    def run_trial(trial: Any) -> Result:
        study = trial.study
        goals = _goals(study, metric)
        labels = {"name": f"{study.study_name}-{trial.number}", "group": study.study_name}
        with stepwell.init(project, **labels | options) as run:
            for key, goal in goals.items():
                run.define_metric(key, goal=goal)
            # Stored as they come, so that a trial which is killed has them too.
            for name in _SUGGESTIONS:
                setattr(trial, name, partial(_suggest, run, trial, name))
            trial.report = partial(_report, run, trial, next(iter(goals)))
            result = objective(trial)
            _store_result(run, trial, list(goals), result)
            return result

    return run_trial


def _goals(study: Any, metric: str | Sequence[str] | None) -> dict[str, str]:
    goals = ["min" if each.name == "MINIMIZE" else "max" for each in study.directions]
    numbered = [f"value_{index}" for index in range(len(goals))] if goals[1:] else ["value"]
    keys = [metric] if isinstance(metric, str) else metric or study.metric_names or numbered
    if len(keys) != len(goals):
        raise stepwell.UsageError(f"metric needs a name for each of the {len(goals)} directions.")
    return dict(zip(keys, goals, strict=True))


def _suggest(
    run: stepwell.Run, trial: Any, method: str, /, name: str, *more: Any, **options: Any
) -> Any:
    run.config[name] = value = getattr(type(trial), method)(trial, name, *more, **options)
    return value


def _report(run: stepwell.Run, trial: Any, key: str, value: float, step: int) -> None:
    type(trial).report(trial, value, step)
    run.log({key: value}, step)


@guarded
def _store_result(run: stepwell.Run, trial: Any, keys: list[str], result: Any) -> None:
    run.summary.update(trial.user_attrs)
    values = result if isinstance(result, Sequence) else [result]
    run.summary.update(zip(keys, values, strict=False))
    # By `!=`, NaN is found in a number of any library.
    if len(values) != len(keys) or any(value is None or value != value for value in values):
        run.finish(error=f"The objective returned {result!r}, so Optuna fails the trial.")
