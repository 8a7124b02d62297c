"""`wandb.sweep` and `wandb.agent`, for searches that run in one process."""

import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import stepwell
from stepwell_integrations.redirects.stand_ins import warn_once
from stepwell_integrations.redirects.wandb import search_space

_HOPELESS = 3  # an agent gives up if this many trials fail before any has ended well


class Sweep(NamedTuple):
    id: str
    project: str | None
    metric: Mapping[str, Any]
    settings: Iterator[dict[str, Any]]  # of the trials that are still to come
    pid: int


class Trial(NamedTuple):
    sweep: Sweep
    settings: dict[str, Any]
    runs: list[Any]


_sweeps: dict[str, Sweep] = {}
_trials: list[Trial] = []


def current_trial() -> Trial | None:
    return _trials[-1] if _trials else None


def sweep(sweep: Any, entity: object = None, project: str | None = None, **options: Any) -> str:
    described = sweep() if callable(sweep) else sweep
    if (method := described.get("method")) not in ("grid", "random", "bayes"):
        raise stepwell.UsageError(f"A sweep's method is grid, random or bayes, not {method!r}.")
    if method == "bayes":
        warn_once("Stepwell has no Bayesian search, so this sweep is random. Optuna has one.")
    if described.get("early_terminate"):
        warn_once("Ignoring early_terminate: each trial of this sweep runs to its end.")
    search = search_space.grid if method == "grid" else search_space.samples
    settings = islice(search(described.get("parameters") or {}), described.get("run_cap"))
    id, project = stepwell.new_run_id()[:8], project or described.get("project")
    _sweeps[id] = Sweep(id, project, described.get("metric") or {}, settings, os.getpid())
    return id


def agent(
    sweep_id: str,
    function: Callable[[], object] | None = None,
    entity: object = None,
    project: str | None = None,
    count: int | None = None,
    **options: Any,
) -> None:
    found = _sweeps.get(sweep_id.rpartition("/")[2])
    if found is None or found.pid != os.getpid() or function is None or _trials:
        raise stepwell.UsageError(
            "wandb.agent() needs a function, and the id of a wandb.sweep() of this process, "
            "and runs one trial at a time. For more, use Optuna, Hydra or Ray Tune."
        )
    found = found._replace(project=found.project or project)
    errors = []
    for settings in islice(found.settings, count or None):
        errors.append(_run_trial(function, Trial(found, settings, [])))
        if len(errors) == _HOPELESS and all(errors):
            break
    if errors and all(errors):
        raise stepwell.StepwellError(f"Each trial of the sweep failed, the last with {errors[-1]}")


def _run_trial(function: Callable[[], object], trial: Trial) -> str | None:
    """Call the function and end its run. Return what went wrong, if anything did."""
    _trials.append(trial)
    try:
        function()
    except Exception as error:  # noqa: BLE001 - the next settings may work
        for run in trial.runs:
            run.finish(error=error)
        traceback.print_exc()
        return stepwell.describe_error(error)
    finally:
        _trials.pop()
    for run in trial.runs:
        run.finish(exit_code=0)
    return None
