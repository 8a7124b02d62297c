"""`wandb.integration.xgboost`."""

import json
from typing import Any

from xgboost.callback import TrainingCallback  # type: ignore[import-not-found,unused-ignore]

import stepwell
from stepwell_integrations.redirects.wandb import LIBRARY, boosting, current_run, log, update_config

__all__ = ["WandbCallback"]


class WandbCallback(TrainingCallback):  # type: ignore[misc]
    def __init__(
        self,
        log_model: bool = False,
        log_feature_importance: bool = True,
        importance_type: str = "gain",
        define_metric: bool = True,
    ) -> None:
        self._logs_model, self._defines = log_model, define_metric
        self._importance = importance_type if log_feature_importance else None

    def before_training(self, model: Any) -> Any:
        if hasattr(model, "save_config"):  # cross-validation's stand-in has none
            update_config(json.loads(model.save_config()))
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        row = {}
        for data, metrics in evals_log.items():
            for metric, history in metrics.items():
                row[key := f"{data}-{metric}"] = history[-1]
                if self._defines and len(history) == 1 and (goal := stepwell.goal_of(metric)):
                    LIBRARY.names["define_metric"](key, summary=goal)
        log({**row, "epoch": epoch})
        return False

    def after_training(self, model: Any) -> Any:
        if (run := current_run()) and hasattr(model, "save_model"):
            if self._importance:
                boosting.log_importances(model.get_score(importance_type=self._importance).items())
            if self._logs_model:
                name = f"{run.id}_model.json"
                boosting.log_model(model.save_model, name, name, [])
            if (score := model.attr("best_score")) is not None:
                best = int(model.attr("best_iteration"))
                run.summary.update(best_score=float(score), best_iteration=best)
        return model
