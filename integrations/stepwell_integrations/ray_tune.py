"""Logging from Ray Tune: a run for each trial, and a group for each experiment."""

from functools import cache, wraps
from typing import Any

from ray.tune import Callback  # type: ignore[import-not-found,unused-ignore]
from ray.tune.result import AUTO_RESULT_KEYS  # type: ignore[import-not-found,unused-ignore]

import stepwell
from stepwell_integrations.adapters import guarded
from stepwell_integrations.frameworks.callers import caller
from stepwell_integrations.frameworks.side_runs import start_side_run

__all__ = ["StepwellCallback"]

_BOOKKEEPING = {*AUTO_RESULT_KEYS, "checkpoint_dir_name", "config", "should_checkpoint"} - {
    "time_this_iter_s",
    "time_total_s",
    "timesteps_total",
}
_stopped_by_scheduler: set[str] = set()  # trials' ids


class StepwellCallback(Callback):  # type: ignore[misc,unused-ignore]
    """Stores what trials report, from the driver. The options are those of `stepwell.init`."""

    def __init__(self, project: str | None = None, **options: Any) -> None:
        self._options = {**options, "project": project}
        self._runs: dict[str, stepwell.Run] = {}

    @guarded
    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if scheduler := _scheduler():
            _watch(scheduler.__class__)
        self._run_of(trial).config.update(trial.config)  # a scheduler may have changed it

    @guarded
    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        row = {key: value for key, value in result.items() if key not in _BOOKKEEPING}
        self._run_of(trial).log(row, result.get("training_iteration"))

    @guarded
    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        # HyperBand also stops trials that are paused, or about to be, on another's result.
        is_waiting = trial.status == trial.PAUSED or caller("on_trial_result", within=10)
        was_cut = trial.trial_id in _stopped_by_scheduler or is_waiting
        _stopped_by_scheduler.discard(trial.trial_id)
        is_early = was_cut and not _is_last_round(_scheduler(), trial.last_result)
        self._finish(trial.trial_id, stopped="pruned" if is_early else None)

    @guarded
    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        frame = caller("_process_trial_failure", within=8)  # the trial has yet to be told
        error = frame.f_locals.get("exception") if frame else None
        self._finish(trial.trial_id, error=str(error or "The trial failed."))

    # A retry is another attempt, so what it reports again replaces the earlier points.
    on_trial_recover = on_trial_error

    @guarded
    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        for trial_id in list(self._runs):
            self._finish(trial_id, stopped="the experiment ended")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_runs": {}}

    def _run_of(self, trial: Any) -> stepwell.Run:
        if (run := self._runs.get(trial.trial_id)) is None:
            labels = {"name": str(trial), "group": trial.storage.experiment_dir_name}
            own = {"id": trial.trial_id, "resume": "allow"}
            run = self._runs[trial.trial_id] = start_side_run(**labels | self._options | own)
        return run

    def _finish(self, trial_id: str, **ending: Any) -> None:
        if run := self._runs.pop(trial_id, None):
            run.finish(0, **ending)


def _scheduler() -> Any:
    """Find the scheduler, which callbacks are not given."""
    frame = caller("step", within=25)
    return frame and getattr(frame.f_locals.get("self"), "_scheduler_alg", None)


@cache
def _watch(scheduler_class: Any) -> None:
    """Note which trials it stops. To a callback they look like those that met `stop=`."""
    decide = scheduler_class.on_trial_result

    @wraps(decide)
    def decide_and_note(self: Any, tune_controller: Any, trial: Any, result: Any) -> Any:
        if (decision := decide(self, tune_controller, trial, result)) == self.STOP:
            _stopped_by_scheduler.add(trial.trial_id)
        return decision

    scheduler_class.on_trial_result = decide_and_note


def _is_last_round(scheduler: Any, result: dict[str, Any]) -> bool:
    """Schedulers also stop the trials that have reached `max_t`, or HyperBand's last round."""
    limit = getattr(scheduler, "_max_t", None) or getattr(scheduler, "_max_t_attr", None)
    progress = result.get(getattr(scheduler, "_time_attr", ""), 0)
    return bool(limit and (progress >= limit or progress * getattr(scheduler, "_eta", 1) > limit))
